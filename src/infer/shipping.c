/* Which statistics a run scores, and which of them its checkpoints hand on to other commands. */
#include "infer/evaluate.h"

#include <math.h>

static const double MOST_INITIAL_SHARE = 0.01;

StatsAge stats_age(const Job *job, int step) {
    const Registry *registry = &job->model.registry;
    StatsAge age = {.step = step};
    for (int i = 0; i < registry->count; i++) {
        const Tensor *tensor = registry->tensors[i];
        age.are_fresh |= tensor->role == ROLE_MEAN && !tensor->frozen && !tensor->pretrained;
    }
    /* Earlier releases did not record it, and scored the running statistics from the start. */
    age.are_fresh &= !job->config->earlier.trusts_running_stats;
    return age;
}

double stats_initial_share(const Config *config, StatsAge age) {
    double updates = (double)age.step * config->batch.accumulate;
    return age.are_fresh ? pow(1 - model_momentum(&config->model, &config->norm), updates) : 0;
}

bool stats_are_unsettled(const Config *config, StatsAge age) {
    return stats_initial_share(config, age) > MOST_INITIAL_SHARE;
}

EvalStatsList stats_scored(const Config *config, StatsAge age) {
    EvalStatsList asked = config->eval.stats, scored = {0};
    for (int i = 0; i < asked.count; i++)
        if (stats_check(&config->norm, asked.kinds[i], &(Error){0}) == STATUS_OK)
            scored.kinds[scored.count++] = asked.kinds[i];
    bool measures = !asked.count && stats_are_unsettled(config, age);
    return scored.count ? scored : (EvalStatsList){{measures ? STATS_PRECISE : STATS_RUNNING}, 1};
}

EvalStats stats_shipped(const Config *config, StatsAge age) {
    EvalStatsList scored = stats_scored(config, age);
    for (int i = 0; i < scored.count; i++)
        if (scored.kinds[i] == STATS_RUNNING || scored.kinds[i] == STATS_PRECISE)
            return scored.kinds[i];
    return STATS_RUNNING;
}
