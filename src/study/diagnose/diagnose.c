/* The measurements behind a diagnosis. */
#include "study/diagnose/diagnose.h"

#include "base/arena.h"
#include "config/options.h"
#include "infer/attempt.h"
#include "infer/forward.h"
#include "study/diagnose/sample.h"

#include <math.h>
#include <string.h>

enum { WHOLE_IMAGE_RUNGS = 5 }; /* up to 16, which with whole images is already a large batch */

typedef struct {
    Diagnosis *diagnosis;
    Job *job;
    Dataset samples[SET_COUNT];
    TrackedNorms norms;
    double *stored;                 /* the checkpoint's own buffers */
    Moments *first_norm[SET_COUNT]; /* [channels] as measured on each set */
} Examination;

/* Adds a trial, unless the model or the memory cannot take its norm batch. */
static Status add_trial(Trials *trials, Examination *exam, int norm_batch, int class_run,
                        Error *error) {
    Job *job = exam->job;
    const Dataset *sample = &exam->samples[ON_TRAIN];
    if (norm_batch > sample->count)
        return STATUS_OK;
    Trial *trial = &trials->items[trials->count];
    *trial = (Trial){norm_batch, .class_run = class_run};
    Evaluation how = {STATS_BATCH, .order = class_run ? ORDER_BY_CLASS : ORDER_SHUFFLE,
                      .norm_batch = norm_batch, .class_run = class_run, .standard_error = true};
    Attempt attempt;
    TRY(attempt_begin(&attempt, job, error));
    Status status = forward_check_resident(job, norm_batch, error);
    if (status == STATUS_OK)
        status = evaluate(&trial->scores, job, sample, how, error);
    status = attempt_end(&attempt, status, error);
    if (status == STATUS_OK)
        trials->count++;
    else
        scores_free(&trial->scores);
    return status == STATUS_BAD_INPUT ? STATUS_OK : status;
}

/* Imported weights are measured at the norm batch that they seem to have been trained at. If they
 * do not tell, the usual one will do, as long as it fits. */
static int choose_norm_batch(const Diagnosis *diagnosis, const Config *config) {
    const Trials *ladder = &diagnosis->ladder;
    int configured = evaluation_norm_batch(config);
    if (!diagnosis->imported || config->eval.norm_batch || !ladder->count)
        return configured;
    return diagnosis->trained_at ? diagnosis->trained_at
                                 : min_int(configured, ladder->items[ladder->count - 1].norm_batch);
}

static Status try_batches(Examination *exam, Error *error) {
    static const Trial SORTED[] = {{.norm_batch = 32, .class_run = 2},
                                   {.norm_batch = 32, .class_run = 8},
                                   {.norm_batch = 32, .class_run = 32},
                                   {.norm_batch = 8, .class_run = 8}};
    Diagnosis *diagnosis = exam->diagnosis;
    Trials *ladder = &diagnosis->ladder;
    int rungs = diagnosis->task->labels_pixels ? WHOLE_IMAGE_RUNGS : LADDER_RUNGS;
    for (int rung = 0; rung < rungs; rung++)
        TRY(add_trial(ladder, exam, 1 << rung, 0, error));
    diagnosis->trained_at = estimate_norm_batch(ladder);
    for (int i = 0; diagnosis->imported && diagnosis->task->has_one_class && i < COUNT_OF(SORTED);
         i++)
        TRY(add_trial(&diagnosis->sorted, exam, SORTED[i].norm_batch, SORTED[i].class_run, error));
    return STATUS_OK;
}

/* `adapt` has just blended the sample's statistics with the stored ones. Nothing before the first
 * norm depends on statistics, so undoing the blend gives exactly those of the sample. */
static Moments *first_norm_moments(const Examination *exam, const Dataset *sample) {
    const NormLayer *norm = exam->norms.items[0];
    const double *adapted = exam->job->model.registry.weights.buffers;
    double share = -exam->job->config->eval.adapt_prior / sample->count;
    Moments *moments = arena_allocate(norm->layer.shape.channels, sizeof *moments);
    for (int c = 0; c < norm->layer.shape.channels; c++) {
        size_t mean = norm->running_mean->offset + c, variance = norm->running_var->offset + c;
        moments[c] = blend((Moments){exam->stored[mean], exam->stored[variance]},
                           (Moments){adapted[mean], adapted[variance]}, share);
    }
    return moments;
}

/* sqrt(Δmean² + Δσ²) / σ, as a root mean square over the channels. */
static double input_distance(const Examination *exam) {
    const NormLayer *norm = exam->norms.items[0];
    int channels = norm->layer.shape.channels;
    double sum = 0;
    for (int c = 0; c < channels; c++) {
        Moments a = exam->first_norm[ON_TRAIN][c], b = exam->first_norm[ON_VAL][c];
        double sigma_a = sqrt(fmax(a.variance, 0) + norm->settings.eps);
        double sigma_b = sqrt(fmax(b.variance, 0) + norm->settings.eps);
        sum += (pow(a.mean - b.mean, 2) + pow(sigma_a - sigma_b, 2)) / (sigma_a * sigma_b);
    }
    return sqrt(sum / channels);
}

/* A net that uses the other examples in its batch to predict the label shows it only in batches
 * that are made up as in its training. */
static Status score_batches(Scores *scores, Job *job, ScoredSet set, const Dataset *sample,
                            Error *error) {
    Order order = job->config->data.order;
    if (set == ON_TRAIN && (order == ORDER_SEQUENTIAL || order == ORDER_BY_CLASS))
        return evaluate(
            scores, job, &job->data.train,
            (Evaluation){STATS_BATCH, sample->count, .order = order, .standard_error = true},
            error);
    return evaluate(scores, job, sample, (Evaluation){STATS_BATCH, .standard_error = true}, error);
}

static void restore_buffers(const Examination *exam) {
    const Registry *registry = &exam->job->model.registry;
    memcpy(registry->weights.buffers, exam->stored, registry->buffer_size * sizeof(double));
}

static Status score_kind(Examination *exam, EvalStats stats, Error *error) {
    Diagnosis *diagnosis = exam->diagnosis;
    Job *job = exam->job;
    for (ScoredSet set = ON_TRAIN; (int)set < diagnosis->sets; set++) {
        Scores *scores = &diagnosis->scores[set][stats];
        const Dataset *sample = &exam->samples[set];
        if (set == ON_TRAIN || stats == STATS_ADAPT) { /* the other kinds serve both sets */
            restore_buffers(exam);
            TRY(stats_replace(job, stats, sample, error));
        }
        if (stats == (set == ON_TRAIN ? STATS_PRECISE : STATS_ADAPT))
            for (int i = 0; i < exam->norms.count; i++)
                diagnosis->layers[i].drift[set] = drift_of(exam->norms.items[i], exam->stored,
                                                           job->model.registry.weights.buffers);
        if (stats == STATS_PRECISE && set == ON_TRAIN)
            diagnosis->initial_share = drift_initial_share(&exam->norms, exam->stored,
                                                           job->model.registry.weights.buffers);
        if (stats == STATS_ADAPT && exam->norms.count)
            exam->first_norm[set] = first_norm_moments(exam, sample);
        TRY(stats == STATS_BATCH
                ? score_batches(scores, job, set, sample, error)
                : evaluate(scores, job, sample, (Evaluation){.standard_error = true}, error));
        scores->stats = stats;
    }
    return STATUS_OK;
}

static Status examine(Examination *exam, Config *config, Error *error) {
    Diagnosis *diagnosis = exam->diagnosis;
    TRY(tracked_norms_find(&exam->norms, exam->job, error));
    diagnosis->layer_count = exam->norms.count;
    diagnosis->layers = arena_allocate(exam->norms.count, sizeof(LayerDrift));
    for (int i = 0; i < exam->norms.count; i++)
        diagnosis->layers[i].name = arena_text("%s", exam->norms.items[i]->layer.name);
    /* With norm.type overridden, the config no longer tells how the run was trained. */
    if (exam->norms.count && !diagnosis->imported && norm_leading(&config->norm) != NORM_RENORM &&
        !config_is_override(config, "norm.type"))
        diagnosis->run_norm_batch = norm_batch(&config->batch, &config->norm);
    sample_keep_measurable(&exam->samples[ON_TRAIN], exam->job);
    if (exam->norms.count)
        TRY(try_batches(exam, error));
    config->eval.norm_batch = diagnosis->norm_batch = choose_norm_batch(diagnosis, config);
    sample_keep_measurable(&exam->samples[ON_VAL], exam->job);
    for (int stats = 0; stats < EVAL_STATS_COUNT; stats++)
        if (stats_check(&config->norm, stats, &(Error){0}) == STATUS_OK)
            TRY(score_kind(exam, stats, error));
    if (exam->first_norm[ON_VAL])
        diagnosis->input_distance = input_distance(exam);
    restore_buffers(exam);
    if (diagnosis->may_mismatch && exam->norms.count && diagnosis->initial_share < 1)
        TRY(other_input_find(&diagnosis->other_input, exam->job, &exam->norms,
                             &exam->samples[ON_TRAIN], error));
    diagnosis_judge(diagnosis);
    return STATUS_OK;
}

/* A run's net and preprocessing are known, unless they are overridden or meet other images. */
static bool may_mismatch(const Trained *trained) {
    bool may = trained->imported ||
               trained->job.data.train.fingerprint != trained->checkpoint.info.train_fingerprint;
    for (int i = 0; option_at(i); i++)
        may |= trained->config.origins[i] == ORIGIN_OVERRIDE &&
               key_matches(option_at(i)->key, "@(model.*|norm.eps|data.@(mean|std|resize|size))");
    return may;
}

Status diagnose(Diagnosis *diagnosis, Trained *trained, int examples, Error *error) {
    Job *job = &trained->job;
    const Registry *registry = &job->model.registry;
    const Data *data = &job->data;
    *diagnosis = (Diagnosis){trained->imported,
                             may_mismatch(trained),
                             task_of(&trained->config),
                             .fine_tuned = trained->config.model.init != NULL,
                             .val_is_seen = data->is_training_score ||
                                            data->val.fingerprint == data->train.fingerprint,
                             .ships_precise = trained->stats == STATS_PRECISE,
                             .sets = data->val.count ? SET_COUNT : 1};
    size_t bytes = registry->buffer_size * sizeof(double);
    Examination exam = {
        diagnosis,
        job,
        {dataset_sample(&data->train, examples), dataset_sample(&data->val, examples)},
        .stored = memcpy(arena_allocate(bytes, 1), registry->weights.buffers, bytes)};
    Config examined = trained->config; /* the same, with a norm batch of its own */
    job->config = &examined;
    Status status = examine(&exam, &examined, error);
    job->config = &trained->config;
    restore_buffers(&exam);
    tracked_norms_free(&exam.norms);
    return status;
}

void diagnosis_free(Diagnosis *diagnosis) {
    for (int set = 0; set < SET_COUNT; set++)
        for (int stats = 0; stats < EVAL_STATS_COUNT; stats++)
            scores_free(&diagnosis->scores[set][stats]);
    for (int i = 0; i < LADDER_RUNGS; i++) {
        scores_free(&diagnosis->ladder.items[i].scores);
        scores_free(&diagnosis->sorted.items[i].scores);
    }
    scores_free(&diagnosis->other_input.scores);
}
