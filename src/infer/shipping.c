#include "infer/evaluate.h"

#include "base/memory.h"
#include "exchange/state.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double MOST_INITIAL_SHARE = 0.01;

StatsAge stats_age(const Job *job, int step) {
    const Registry *registry = &job->model.registry;
    StatsAge age = {.step = step};
    for (int i = 0; i < registry->count; i++) {
        const Tensor *tensor = registry->tensors[i];
        age.are_fresh |= tensor->role == ROLE_MEAN && !tensor->frozen && !tensor->pretrained;
    }
    /* Earlier releases did not record it, and scored the running statistics from the start. */
    age.are_fresh &= !legacy(job->config->began_with)->scores_running_stats;
    return age;
}

double stats_initial_share(const Config *config, StatsAge age) {
    double updates = (double)age.step * config->batch.accumulate;
    return age.are_fresh ? pow(1 - config->norm.momentum, updates) : 0;
}

bool stats_are_unsettled(const Config *config, StatsAge age) {
    return stats_initial_share(config, age) > MOST_INITIAL_SHARE;
}

int stats_scored(EvalStats kinds[EVAL_STATS_COUNT], const Config *config, StatsAge age) {
    const EvalStatsList *asked = &config->eval.stats;
    int count = 0;
    kinds[0] = !asked->count && stats_are_unsettled(config, age) ? STATS_PRECISE : STATS_RUNNING;
    for (int i = 0; i < asked->count; i++)
        if (stats_check(&config->norm, asked->kinds[i], &(Error){0}) == STATUS_OK)
            kinds[count++] = asked->kinds[i];
    return max_int(count, 1);
}

EvalStats stats_shipped(const Config *config, StatsAge age) {
    EvalStats kinds[EVAL_STATS_COUNT];
    int count = stats_scored(kinds, config, age);
    for (int i = 0; i < count; i++)
        if (kinds[i] == STATS_RUNNING || kinds[i] == STATS_PRECISE)
            return kinds[i];
    return STATS_RUNNING;
}

static Status measure(double **buffers, Job *job, Weights weights, Error *error) {
    Registry *registry = &job->model.registry;
    Weights own = registry->weights;
    *buffers = allocate(registry->buffer_size, sizeof(double));
    memcpy(*buffers, weights.buffers, registry->buffer_size * sizeof(double));
    registry->weights = (Weights){weights.parameters, *buffers};
    Status status = stats_replace(job, STATS_PRECISE, NULL, error);
    registry->weights = own;
    return status;
}

Status precise_measure(Precise *precise, Job *job, Weights average, int step, Error *error) {
    TRY(measure(&precise->own, job, job->model.registry.weights, error));
    if (average.buffers)
        TRY(measure(&precise->average, job, average, error));
    precise->step = step;
    return STATUS_OK;
}

void precise_put(CheckpointWriter *writer, const Precise *precise, const Registry *registry,
                 int step) {
    if (precise->step != step)
        return;
    state_put_buffers(writer, SECTION_PRECISE_BUFFERS, registry, precise->own);
    state_put_buffers(writer, SECTION_EMA_PRECISE_BUFFERS, registry, precise->average);
}

void precise_free(Precise *precise) {
    free(precise->own);
    free(precise->average);
    *precise = (Precise){0};
}
