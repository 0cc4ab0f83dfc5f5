#include "core/schedule.h"

#include <math.h>

const char *schedule_type_names(int index) {
    static const char *const NAMES[] = {"constant", "cosine cos", "step multistep", "linear", NULL};
    return NAMES[index];
}

double schedule_rate(const ScheduleConfig *config, double peak, int step, int steps,
                     int steps_per_epoch) {
    double warmup = round(config->warmup_epochs * steps_per_epoch), factor = 1;
    if (step < warmup) /* no update is wasted on a rate of 0 */
        factor = (step + (config->warmup_start == 0)) / warmup;
    else if (config->type == SCHEDULE_COSINE)
        factor = (1 + cos(M_PI * (step - warmup) / (steps - warmup))) / 2;
    else if (config->type == SCHEDULE_LINEAR)
        factor = (steps - step) / (steps - warmup);
    double rest = (1 - factor) * (step < warmup ? config->warmup_start : config->min_lr);
    if (config->type == SCHEDULE_STEP)
        for (int i = 0; i < config->milestones.count; i++)
            if (step >= round(config->milestones.values[i] * steps_per_epoch)) {
                factor *= config->gamma;
                rest *= config->gamma;
            }
    return peak * factor + rest;
}
