/* What `cohort eval` and `cohort predict` compute. */
#include "infer/trained.h"

#include "base/arena.h"
#include "exchange/state.h"
#include "infer/evaluate.h"
#include "tasks/predictor.h"

#include <math.h>

/* Left to the checkpoint, they are the job's buffers, as for predict and export. */
static Status choose_stats(EvalStats *stats, const Config *config, Error *error) {
    *stats = STATS_RUNNING;
    if (!config->eval.stats.count || !config_is_override(config, "eval.stats"))
        return STATUS_OK;
    *stats = config->eval.stats.kinds[0];
    if (config->eval.stats.count > 1)
        return BAD_INPUT(error,
                         "eval takes one kind of eval.stats; `cohort diagnose` compares them");
    return stats_check(&config->norm, *stats, error);
}

Status score_trained(Scores *scores, Scores *average, Trained *trained, Error *error) {
    Job *job = &trained->job;
    const char *path = trained->path;
    Evaluation how = {.confusion = true};
    TRY(choose_stats(&how.stats, job->config, error));
    TRY(trained_open_to_score(trained, how.stats == STATS_PRECISE, error));
    if (!job->data.val.count)
        return BAD_INPUT(error, "%s has no data.val to score; add data.val=PATH", path);
    TRY(evaluate(scores, job, &job->data.val, how, error));
    if (how.stats == STATS_RUNNING)
        scores->stats = trained->stats;
    if (!isfinite(scores->loss))
        return BAD_INPUT(error,
                         "%s gives logits that are not finite on data.val, so it has no score; if "
                         "its run diverged, use an earlier checkpoint, or else check data.mean and "
                         "data.std",
                         path);
    if (!trained->checkpoint.sections[SECTION_EMA_PARAMETERS].count)
        return STATUS_OK;
    SCOPED(weights_free) Weights weights = weights_create(&job->model.registry);
    TRY(state_load_average(&job->model.registry, weights, &trained->checkpoint, path, error));
    return evaluate_weights(average, job, weights, &job->data.val, how, error);
}

static Status build_net(void *job, Net *net, Shape input, Error *error) {
    return job_build_net_for(job, net, input, NET_INFER, 0, error);
}

static int max_resident(void *job, Net *net) {
    return job_max_resident(job, net);
}

Status predict(Trained *trained, const struct PredictRequest *request, Error *error) {
    Job *job = &trained->job;
    Predictor predictor = {*request,    trained->path, &trained->checkpoint.info,
                           job->config, &job->model,   job->threads,
                           job,         build_net,     max_resident};
    return task_of(job->config)->predict(&predictor, error);
}
