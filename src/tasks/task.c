#include "tasks/task.h"

#include "base/arena.h"
#include "base/text.h"

#include <string.h>

static const Task *const TASKS[] = {&CLASSIFY, &MULTILABEL, &REGRESS, &SEGMENT}; /* as TaskKind */

const Task *task_at(int index) {
    return index < COUNT_OF(TASKS) ? TASKS[index] : NULL;
}

const Task *task_of(const Config *config) {
    return TASKS[model_task(&config->model) - TASK_CLASSIFY];
}

const Task *task_of_scores(const json_t *fields) {
    int index = COUNT_OF(TASKS) - 1;
    while (index > 0 && !json_object_get(fields, TASKS[index]->headline->field))
        index--;
    return TASKS[index];
}

const ScoreColumn *task_score(const Task *task, const char *field) {
    for (const ScoreColumn *column = task->scores; field && column->field; column++)
        if (strcmp(column->field, field) == 0)
            return column;
    return NULL;
}

ShortText score_text(const ScoreColumn *column, double value) {
    ShortText score;
    bool is_small = column->has_any_size && value < 0.1 && value > 0;
    snprintf(score.text, sizeof score.text, is_small ? "%.*g%s" : "%.*f%s", column->decimals, value,
             column->unit);
    return score;
}

const char *outputs_text(const Config *config, int count) {
    const char *noun = task_of(config)->noun;
    return arena_text("%d %s%s", count, noun,
                      count != 1 && text_ends_with(noun, "s") ? "es" : plural(count));
}
