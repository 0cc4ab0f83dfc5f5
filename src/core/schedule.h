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
} ScheduleConfig;

/* The share of the base rate that update `step` takes, counting from 0. */
double schedule_factor(const ScheduleConfig *config, int step, int steps, int steps_per_epoch);
