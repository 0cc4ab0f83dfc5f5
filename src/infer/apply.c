/* What `cohort eval` and `cohort predict` compute. */
#include "infer/trained.h"

#include "base/arena.h"
#include "exchange/state.h"
#include "infer/evaluate.h"
#include "tasks/predictor.h"

#include <math.h>

Status score_trained(Scores *scores, Scores *average, Trained *trained, Error *error) {
    Job *job = &trained->job;
    const char *path = trained->path;
    /* Left to the checkpoint, the statistics are the job's buffers, as for predict and export. */
    EvalStatsList chosen = trained_chosen_stats(trained, STATS_RUNNING);
    Evaluation how = {chosen.kinds[0], .confusion = true};
    if (chosen.count > 1)
        return BAD_INPUT(error,
                         "eval takes one kind of eval.stats; `cohort diagnose` compares them");
    TRY(stats_check(&job->config->norm, how.stats, error));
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
    Job averaged = job_with_weights(*job, weights);
    return evaluate(average, &averaged, &job->data.val, how, error);
}

Status predict(Trained *trained, const struct PredictRequest *request, Error *error) {
    Job *job = &trained->job;
    Predictor predictor = {*request,    trained->path,     &trained->checkpoint.info,
                           job->config, &job->model,       job->threads,
                           job,         job_build_net_for, job_max_resident};
    return task_of(job->config)->predict(&predictor, error);
}
