#include "train/score_trained.h"

#include "exchange/state.h"
#include "train/evaluate.h"

/* Left to the checkpoint, it is the kind that chose best.h5. */
static Status choose_stats(EvalStats *stats, const Config *config, Error *error) {
    EvalStats kinds[EVAL_STATS_COUNT];
    stats_available(kinds, config);
    *stats = kinds[0];
    if (config_origin(config, "eval.stats") != ORIGIN_OVERRIDE)
        return STATUS_OK;
    if (config->eval.stats.count > 1)
        return BAD_INPUT(error,
                         "eval takes one kind of eval.stats; `cohort diagnose` compares them");
    return stats_check(&config->norm, config->eval.stats.kinds[0], error);
}

Status score_trained(Scores *scores, Scores *average, Trained *trained, Error *error) {
    Job *job = &trained->job;
    const char *path = trained->path;
    Evaluation how = {.confusion = true};
    TRY(choose_stats(&how.stats, job->config, error));
    TRY(trained_open_data(trained, how.stats == STATS_PRECISE, true, error));
    if (!job->data.val.count)
        return BAD_INPUT(error, "%s has no data.val to score; add data.val=PATH", path);
    TRY(evaluate(scores, job, &job->data.val, how, error));
    if (!trained->checkpoint.sections[SECTION_EMA_PARAMETERS].count)
        return STATUS_OK;
    Weights weights = weights_create(&job->model.registry);
    Status status =
        state_load_average(&job->model.registry, weights, &trained->checkpoint, path, error);
    if (status == STATUS_OK)
        status = evaluate_weights(average, job, weights, &job->data.val, how, error);
    weights_free(&weights);
    return status;
}
