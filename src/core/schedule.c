#include "core/schedule.h"

#include <math.h>

const char *schedule_type_names(int index) {
    static const char *const NAMES[] = {"constant", "cosine cos", "step multistep", NULL};
    return NAMES[index];
}

double schedule_factor(const ScheduleConfig *config, int step, int steps, int steps_per_epoch) {
    double warmup = round(config->warmup_epochs * steps_per_epoch), factor = 1;
    if (step < warmup)
        factor = (step + 1) / warmup;
    else if (config->type == SCHEDULE_COSINE)
        factor = (1 + cos(M_PI * (step - warmup) / (steps - warmup))) / 2;
    if (config->type == SCHEDULE_STEP)
        for (int i = 0; i < config->milestones.count; i++)
            if (step >= round(config->milestones.values[i] * steps_per_epoch))
                factor *= config->gamma;
    return factor;
}
