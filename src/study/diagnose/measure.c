/* The measurements behind a diagnosis. */
#include "base/arena.h"
#include "config/options.h"
#include "study/diagnose/diagnose.h"

#include <math.h>

enum { WHOLE_IMAGE_RUNGS = 5 }; /* up to 16, which with whole images is already a large batch */

typedef struct {
    Diagnosis *diagnosis;
    Job job;
    Dataset samples[SET_COUNT];
    TrackedNorms norms;
    const double *stored;           /* the checkpoint's own buffers */
    Moments *first_norm[SET_COUNT]; /* [channels] as measured on each set */
} Examination;

/* Adds a trial, unless the model or the memory cannot take its norm batch. */
static Status add_trial(Trials *trials, Examination *exam, int norm_batch, int class_run,
                        Error *error) {
    const Dataset *sample = &exam->samples[ON_TRAIN];
    Trial trial = {norm_batch, .class_run = class_run};
    Evaluation how = {STATS_BATCH, .order = class_run ? ORDER_BY_CLASS : ORDER_SHUFFLE,
                      .norm_batch = norm_batch, .class_run = class_run};
    if (norm_batch <= sample->count)
        TRY(sample_try(&trial.scores, &exam->job, sample, how, error));
    if (trial.scores.count)
        trials->items[trials->count++] = trial;
    return STATUS_OK;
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
    static const struct {
        int norm_batch, class_run;
    } SORTED[] = {{32, 2}, {32, 8}, {32, 32}, {8, 8}};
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
static Moments *first_norm_moments(const Examination *exam, const double *adapted, int count) {
    const NormLayer *norm = exam->norms.items[0];
    double share = -exam->job.config->eval.adapt_prior / count;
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

/* Notes how the statistics that were just measured on a set differ from the stored ones. */
static void note_drift(Examination *exam, EvalStats stats, ScoredSet set, const double *measured) {
    Diagnosis *diagnosis = exam->diagnosis;
    if (stats == (set == ON_TRAIN ? STATS_PRECISE : STATS_ADAPT))
        for (int i = 0; i < exam->norms.count; i++)
            diagnosis->layers[i].drift[set] =
                drift_of(exam->norms.items[i], exam->stored, measured, 0);
    if (stats == STATS_PRECISE)
        diagnosis->initial_share = drift_initial_share(&exam->norms, exam->stored, measured);
    if (stats == STATS_ADAPT && exam->norms.count)
        exam->first_norm[set] = first_norm_moments(exam, measured, exam->samples[set].count);
}

static Status score_kind(Examination *exam, EvalStats stats, Error *error) {
    Job job = exam->job;
    Order order = job.config->data.order;
    for (ScoredSet set = ON_TRAIN; (int)set < exam->diagnosis->sets; set++) {
        const Dataset *sample = &exam->samples[set];
        if (set == ON_TRAIN || stats == STATS_ADAPT) { /* the other kinds serve both sets */
            job = job_variant(&exam->job, job.config);
            TRY(stats_replace(&job, stats, sample, error));
            note_drift(exam, stats, set, job.model.registry.weights.buffers);
        }
        Evaluation how = {.stats = stats == STATS_BATCH ? STATS_BATCH : STATS_RUNNING};
        /* A net that uses the other examples in its batch to predict the label shows it only in
         * batches that are made up as in its training. */
        if (stats == STATS_BATCH && set == ON_TRAIN &&
            (order == ORDER_SEQUENTIAL || order == ORDER_BY_CLASS)) {
            how = (Evaluation){STATS_BATCH, sample->count, .order = order};
            sample = &job.data.train;
        }
        TRY(sample_score(&exam->diagnosis->scores[set][stats], &job, sample, how, error));
        exam->diagnosis->scores[set][stats].stats = stats;
    }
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

Status diagnosis_measure(Diagnosis *diagnosis, const Trained *trained, NormConfig norm,
                         int examples, Error *error) {
    const Data *data = &trained->job.data;
    Config config = trained->config; /* the same, with a norm and a norm batch of its own */
    config.norm = norm;
    Job job = job_variant(&trained->job, &config);
    SCOPED(tracked_norms_free) TrackedNorms norms = {0};
    TRY(tracked_norms_find(&norms, &job, error));
    *diagnosis = (Diagnosis){trained->imported,
                             may_mismatch(trained),
                             task_of(&config),
                             .fine_tuned = config.model.init != NULL,
                             .val_is_seen = data->is_training_score ||
                                            data->val.fingerprint == data->train.fingerprint,
                             .ships_precise = trained->stats == STATS_PRECISE,
                             .sets = data->val.count ? SET_COUNT : 1,
                             .layers = arena_allocate(norms.count, sizeof(LayerDrift)),
                             .layer_count = norms.count};
    for (int i = 0; i < norms.count; i++)
        diagnosis->layers[i].name = arena_text("%s", norms.items[i]->layer.name);
    /* With norm.type overridden, the config no longer tells how the run was trained. */
    if (norms.count && !trained->imported && norm_leading(&norm) != NORM_RENORM &&
        !config_is_override(&config, "norm.type"))
        diagnosis->run_norm_batch = norm_batch(&config.batch, &norm);

    Examination exam = {
        diagnosis,
        job,
        {dataset_sample(&data->train, examples), dataset_sample(&data->val, examples)},
        norms,
        .stored = job.model.registry.weights.buffers};
    sample_keep_measurable(&exam.samples[ON_TRAIN], &job);
    if (norms.count)
        TRY(try_batches(&exam, error));
    config.eval.norm_batch = diagnosis->norm_batch = choose_norm_batch(diagnosis, &config);
    sample_keep_measurable(&exam.samples[ON_VAL], &job);
    for (int stats = 0; stats < EVAL_STATS_COUNT; stats++)
        if (stats_check(&norm, stats, &(Error){0}) == STATUS_OK)
            TRY(score_kind(&exam, stats, error));
    if (exam.first_norm[ON_VAL])
        diagnosis->input_distance = input_distance(&exam);
    if (diagnosis->may_mismatch && norms.count && diagnosis->initial_share < 1)
        TRY(other_input_find(&diagnosis->other_input, &job, &norms, &exam.samples[ON_TRAIN],
                             error));
    diagnosis_judge(diagnosis);
    return STATUS_OK;
}
