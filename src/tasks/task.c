#include "tasks/task.h"

#include <string.h>

static const Task *const TASKS[] = {&CLASSIFY, &SEGMENT};

const Task *task_at(int index) {
    return index < COUNT_OF(TASKS) ? TASKS[index] : NULL;
}

const Task *task_of(const Config *config) {
    int index = COUNT_OF(TASKS) - 1;
    while (index > 0 && !TASKS[index]->is_chosen(config))
        index--;
    return TASKS[index];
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
    snprintf(score.text, sizeof score.text, "%.*f%s", column->decimals, value, column->unit);
    return score;
}
