/* The learning rate over a run. */
#pragma once

#include "base/types.h"

typedef enum { SCHEDULE_CONSTANT, SCHEDULE_COSINE, SCHEDULE_STEP, SCHEDULE_LINEAR } ScheduleType;
ChoiceNames schedule_type_names;

typedef struct {
    ScheduleType type;
    double warmup_epochs;
    Numbers milestones; /* in epochs */
    double gamma;
    double warmup_start, min_lr; /* rates */
} ScheduleConfig;

/* Whether the rate falls to `min_lr` over the run, and so depends on its length. */
static inline bool schedule_spans_run(const ScheduleConfig *config) {
    return config->type == SCHEDULE_COSINE || config->type == SCHEDULE_LINEAR;
}

/* The rate of update `step`, counting from 0. */
double schedule_rate(const ScheduleConfig *config, double peak, int step, int steps,
                     int steps_per_epoch);
