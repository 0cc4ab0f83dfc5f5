/* Giving a checkpoint other statistics, with the same weights. */
#include "infer/trained.h"

#include "base/arena.h"
#include "base/log.h"
#include "base/memory.h"
#include "config/values.h"
#include "exchange/state.h"
#include "infer/evaluate.h"
#include "io/outputs.h"

#include <math.h>
#include <stdlib.h>

Status instance_norm_check(const Job *job, Error *error) {
    const Registry *registry = &job->model.registry;
    for (int i = 0; i < registry->count; i++)
        if (registry->tensors[i]->role == ROLE_MEAN && registry->tensors[i]->frozen)
            return BAD_INPUT(error,
                             "model.freeze fixes %s, so InstanceNorm cannot replace that layer; "
                             "train again with norm.type=frozen",
                             registry->tensors[i]->name);
    return STATUS_OK;
}

static Status choose_stats(EvalStats *stats, const Trained *trained, Error *error) {
    const Config *config = &trained->config;
    EvalStatsList chosen = trained_chosen_stats(trained, STATS_PRECISE);
    *stats = chosen.kinds[0];
    bool per_example = *stats == STATS_BATCH && evaluation_norm_batch(config) == 1;
    if (chosen.count > 1 || (*stats != STATS_PRECISE && *stats != STATS_ADAPT && !per_example))
        return BAD_INPUT(error, "recalibrate stores statistics that it measures; set eval.stats to "
                                "precise, for data.train, or adapt, for data.val; or to batch with "
                                "eval.norm_batch=1, for InstanceNorm");
    TRY(stats_check(&config->norm, *stats, error));
    return per_example ? instance_norm_check(&trained->job, error) : STATUS_OK;
}

/* Only the scores need labelled validation data, so without it the repair still goes ahead. */
static Status open_data(Recalibration *result, Trained *trained, Error *error) {
    Job *job = &trained->job;
    const DataConfig *data = &trained->config.data;
    bool adapts = result->stats == STATS_ADAPT;
    bool train = result->stats == STATS_PRECISE || (!adapts && !data->val);
    if (train && !data->train)
        return BAD_INPUT(error,
                         "data.train is not set; add data.train=PATH to measure the training "
                         "images, or eval.stats=adapt data.val=PATH for any others");
    Attempt *attempt = arena_allocate(1, sizeof *attempt); /* the data keeps its peers */
    TRY(attempt_begin(attempt, job, error));
    Status status = attempt_end(attempt, trained_open_data(trained, train, true, error), error);
    if (status == STATUS_OK && adapts && !job->data.val.count)
        return BAD_INPUT(error, "%s has no data.val to adapt to; add data.val=PATH", trained->path);
    result->scored_set = job->data.val.count ? "data.val" : "data.train";
    if (status != STATUS_BAD_INPUT || (adapts && !data->val) || (!adapts && !train))
        return status;

    Error reason = *error;
    data_close(&job->data);
    result->scored_set = adapts ? NULL : "data.train";
    TRY(trained_open_as(trained, train, adapts, adapts ? UNLABELLED : AS_STORED, error));
    notice(adapts ? "adapting without labels, so no scores are shown. For scores: %s"
                  : "the scores are on data.train, since data.val cannot be used: %s",
           reason.message);
    return STATUS_OK;
}

static Status score(Scores *scores, const Recalibration *result, Job *job, EvalStats stats,
                    Error *error) {
    if (!result->scored_set)
        return STATUS_OK;
    int limit = job->data.val.count ? 0 : job->config->eval.precise_examples;
    return evaluate(scores, job, limit ? &job->data.train : &job->data.val,
                    (Evaluation){stats, .limit = limit}, error);
}

/* Measures with the job's weights, and puts the result into the checkpoint's own arrays. */
static Status measure(Job *job, EvalStats stats, const Arrays *buffers, Error *error) {
    TRY(stats_replace(job, stats, &job->data.val, error));
    const Registry *registry = &job->model.registry;
    for (int i = 0; i < registry->count; i++) {
        const Tensor *tensor = registry->tensors[i];
        Array *array = is_tracked(tensor) ? arrays_find(buffers, tensor->name) : NULL;
        if (is_tracked(tensor) && !tensor_is_finite(tensor, registry->weights))
            return FAILED(error, "the measured %s is not finite; use an earlier checkpoint",
                          tensor->name);
        for (size_t c = 0; array && c < tensor->size; c++)
            array_set(array, c, registry->weights.buffers[tensor->offset + c]);
    }
    return STATUS_OK;
}

static Status replace_statistics(Recalibration *result, Trained *trained, Error *error) {
    Job *job = &trained->job;
    Registry *registry = &job->model.registry;
    Arrays *sections = trained->checkpoint.sections;
    TRY(score(&result->before, result, job, STATS_RUNNING, error));
    if (result->stats == STATS_BATCH) { /* InstanceNorm has no buffers */
        arrays_free(&sections[SECTION_BUFFERS]);
        arrays_free(&sections[SECTION_EMA_BUFFERS]);
        return score(&result->after, result, job, STATS_BATCH, error);
    }
    TRY(measure(job, result->stats, &sections[SECTION_BUFFERS], error));
    TRY(score(&result->after, result, job, STATS_RUNNING, error));
    if (!sections[SECTION_EMA_PARAMETERS].count)
        return STATUS_OK;
    TRY(state_load_average(registry, registry->weights, &trained->checkpoint, trained->path,
                           error));
    return measure(job, result->stats, &sections[SECTION_EMA_BUFFERS], error);
}

/* What a model computes from an image file, as against which files it is given. */
static const char MODEL_KEYS[] =
    "@(norm.*|model.!(freeze)|data.@(mean|std|?(val_)?(re)size|interpolation|crop_rounding|"
    "background|exif_orientation|channels|classes|ignore_label|foreground))";

static void copy_for_each_channel(Numbers *stored, const Numbers *given, int channels) {
    numbers_free(stored);
    for (int c = 0; c < channels; c++)
        numbers_append(stored, given->values[given->count == channels ? c : 0]);
}

/* The new statistics fit the model and the preprocessing that they were measured with, so the copy
 * is stored with those overrides. */
static Status update_config(Trained *trained, EvalStats stats, Error *error) {
    CheckpointInfo *info = &trained->checkpoint.info;
    const Config *used = &trained->reading;
    SCOPED(config_free) Config config = {0};
    TRY(config_parse_trained(&config, info->config, trained->path, NULL, error));
    config_mark_release(&config, info->began_with);
    for (int i = 0; option_at(i); i++)
        if (used->origins[i] == ORIGIN_OVERRIDE && key_matches(option_at(i)->key, MODEL_KEYS))
            value_copy(&config, used, option_at(i));
    config.eval.stats = (EvalStatsList){{STATS_RUNNING}, 1}; /* what has just been stored */
    if (stats == STATS_BATCH && config.norm.decoder &&
        norm_kind(config.norm.decoder - 1)->has_buffers)
        config.norm.decoder = 1 + NORM_INSTANCE;
    if (stats == STATS_BATCH && norm_kind(config.norm.type)->has_buffers)
        config.norm.type = NORM_INSTANCE;
    free(info->config);
    info->config = config_dump_for_checkpoint(&config);
    if (config_is_override(used, "data.resize") || config_is_override(used, "data.size"))
        info->input = trained->job.model.input;
    copy_for_each_channel(&info->mean, &used->data.mean, info->input.channels);
    copy_for_each_channel(&info->std, &used->data.std, info->input.channels);
    return STATUS_OK;
}

static Status check_gain(const Recalibration *result, const char *path, Error *error) {
    if (!result->scored_set)
        return STATUS_OK;
    const ScoreColumn *headline = result->after.task->headline;
    double before = score_of(&result->before, headline), after = score_of(&result->after, headline);
    /* Two estimates of the same statistics never score quite alike: allow a point, or else 1%. */
    double harmless = *headline->unit == '%' ? 1 : fabs(before) / 100;
    if ((headline->lower_is_better ? after - before : before - after) <= harmless)
        return STATUS_OK;
    return BAD_INPUT(error,
                     "the new statistics lower the score on %s from %s to %s, so nothing "
                     "was written; run `cohort diagnose` on %s, or add --force to write them",
                     result->scored_set, score_text(headline, before).text,
                     score_text(headline, after).text, path);
}

Status recalibrate(Recalibration *result, Trained *trained, const char *out, Error *error) {
    *result = (Recalibration){0};
    Job *job = &trained->job;
    TRY(choose_stats(&result->stats, trained, error));
    const char *sets[] = {trained->config.data.train, trained->config.data.val};
    for (int i = 0; i < COUNT_OF(sets); i++)
        if (sets[i])
            output_protect(sets[i]);
    TRY(open_data(result, trained, error));
    SCOPED(tracked_norms_free) TrackedNorms norms = {0};
    TRY(tracked_norms_find(&norms, job, error));
    if (!norms.count)
        return BAD_INPUT(error, "model.freeze fixes the statistics of every layer, so there is "
                                "nothing to measure; add 'model.freeze=[]' to measure them all "
                                "the same");
    TRY(replace_statistics(result, trained, error));
    if (!outputs_are_forced())
        TRY(check_gain(result, trained->path, error));
    if (!job_is_first_rank(job))
        return STATUS_OK;
    TRY(update_config(trained, result->stats, error));
    return checkpoint_write(&trained->checkpoint, out, error);
}

void recalibration_free(Recalibration *result) {
    scores_free(&result->before);
    scores_free(&result->after);
}
