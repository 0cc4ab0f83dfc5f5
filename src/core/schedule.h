/* The learning rate over a run. */
#pragma once

#include "base/types.h"

typedef enum { SCHEDULE_CONSTANT, SCHEDULE_COSINE, SCHEDULE_STEP } ScheduleType;
ChoiceNames schedule_type_names;

typedef struct {
    ScheduleType type;
    double warmup_epochs;
    Numbers milestones; /* in epochs */
    double gamma;
    double warmup_start, min_lr; /* rates */
} ScheduleConfig;

/* The rate of update `step`, counting from 0. */
double schedule_rate(const ScheduleConfig *config, double peak, int step, int steps,
                     int steps_per_epoch);
