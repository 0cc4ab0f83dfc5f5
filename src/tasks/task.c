#include "tasks/task.h"

#include <string.h>

static const Task *const TASKS[] = {&CLASSIFY, &SEGMENT};

const Task *task_at(int index) {
    return index < COUNT_OF(TASKS) ? TASKS[index] : NULL;
}

const Task *task_of(const Config *config) {
    return config->data.segments ? &SEGMENT : &CLASSIFY;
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

double class_score_of(const Scores *scores, int label, const ScoreColumn *column) {
    ClassScores own = class_scores(scores->per_class[label]);
    return *(const double *)((const char *)&own + column->offset);
}

ScoreText score_text(const ScoreColumn *column, double value) {
    ScoreText score;
    snprintf(score.text, sizeof score.text, "%.*f%s", column->decimals, value, column->unit);
    return score;
}
