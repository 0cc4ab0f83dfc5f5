/* The measurements behind a diagnosis. */
#include "base/arena.h"
#include "config/options.h"
#include "study/diagnose/diagnose.h"

#include <math.h>

enum { WHOLE_IMAGE_RUNGS = 5 }; /* up to 16, which with whole images is already a large batch */

typedef struct {
    Diagnosis *diagnosis;
    Job job;
    bool infers_order; /* imported weights, whose data.order is not given */
    Dataset samples[SET_COUNT];
    const double *measured[SET_COUNT][EVAL_STATS_COUNT]; /* the buffers of each kind */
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

static Status try_batches(Examination *exam, Error *error) {
    static const struct {
        int norm_batch, class_run;
    } SORTED[] = {{32, 2}, {32, 8}, {32, 32}, {8, 8}};
    Diagnosis *diagnosis = exam->diagnosis;
    Trials *ladder = &diagnosis->ladder;
    int rungs = diagnosis->task->labels_pixels ? WHOLE_IMAGE_RUNGS : LADDER_RUNGS;
    for (int rung = 0; rung < rungs; rung++)
        TRY(add_trial(ladder, exam, 1 << rung, 0, error));
    diagnosis->trained_at = diagnosis->infers_batches ? estimate_norm_batch(ladder) : 0;
    for (int i = 0; exam->infers_order && diagnosis->task->has_one_class && i < COUNT_OF(SORTED);
         i++)
        TRY(add_trial(&diagnosis->sorted, exam, SORTED[i].norm_batch, SORTED[i].class_run, error));
    return STATUS_OK;
}

static Moments moments_in(const double *buffers, const NormLayer *norm, int channel) {
    return (Moments){buffers[norm->running_mean->offset + channel],
                     buffers[norm->running_var->offset + channel]};
}

/* Stored statistics are a record of what each norm saw in training. How they differ from measured
 * ones tells whether they are stale, or belong to another net or other input. */
Drift drift_of(const NormLayer *const *norms, int count, const double *stored,
               const double *measured, double initial_share) {
    Drift drift = {0};
    for (int i = 0; i < count; i++) {
        double shifts = 0, logs = 0, eps = norms[i]->settings.eps;
        int channels = norms[i]->layer.shape.channels;
        for (int c = 0; c < channels; c++) {
            Moments was = moments_in(stored, norms[i], c), is = moments_in(measured, norms[i], c);
            Moments expected = blend((Moments){0, 1}, is, initial_share);
            shifts += pow(was.mean - expected.mean, 2) / (is.variance + eps);
            logs += pow(log((was.variance + eps) / (expected.variance + eps)), 2);
        }
        double shift = sqrt(shifts / channels), spread = sqrt(logs / channels);
        drift.mean_shift += shift / count;
        drift.variance_factor += exp(spread) / count;
        drift.size += hypot(shift, spread / 2) / count;
    }
    return drift;
}

/* It is 0 unless it explains most of the drift. */
static double initial_share(const TrackedNorms *norms, const double *stored,
                            const double *measured) {
    double best = 0, least = drift_of(norms->items, norms->count, stored, measured, 0).size / 2;
    for (int percent = 1; percent <= 100; percent++) {
        double left = drift_of(norms->items, norms->count, stored, measured, percent / 100.0).size;
        if (left < least) {
            least = left;
            best = percent / 100.0;
        }
    }
    return best;
}

/* sqrt(Δmean² + Δσ²) / σ between the sets, as a root mean square over the channels. `adapt` has
 * blended each sample's statistics with the stored ones. Nothing before the first norm depends on
 * statistics, so there undoing the blend gives exactly those of the sample. */
static double input_distance(const Examination *exam, const NormLayer *first,
                             const double *stored) {
    int channels = first->layer.shape.channels;
    double sum = 0, means[SET_COUNT], sigmas[SET_COUNT];
    for (int c = 0; c < channels; c++) {
        for (int set = 0; set < SET_COUNT; set++) {
            Moments own = blend(moments_in(stored, first, c),
                                moments_in(exam->measured[set][STATS_ADAPT], first, c),
                                -exam->job.config->eval.adapt_prior / exam->samples[set].count);
            means[set] = own.mean;
            sigmas[set] = sqrt(fmax(own.variance, 0) + first->settings.eps);
        }
        sum +=
            (pow(means[0] - means[1], 2) + pow(sigmas[0] - sigmas[1], 2)) / (sigmas[0] * sigmas[1]);
    }
    return sqrt(sum / channels);
}

static bool is_ordered(const Config *config) {
    return config->data.order == ORDER_SEQUENTIAL || config->data.order == ORDER_BY_CLASS;
}

/* A list that is read in its own order may have been shuffled before. In a sorted one, neighbours
 * differ in their class far less often than examples that lie far apart. */
static bool is_sorted(const Config *config, const Dataset *set) {
    int near = 0, far = 0;
    for (int i = 1; i < set->count; i++) {
        near += set->labels[i] != set->labels[i - 1];
        far += set->labels[i] != set->labels[(i + set->count / 2) % set->count];
    }
    return config->data.order == ORDER_BY_CLASS || (is_ordered(config) && near < 0.75 * far);
}

static Status score_kind(Examination *exam, EvalStats stats, Error *error) {
    Job job = exam->job;
    for (ScoredSet set = ON_TRAIN; (int)set < exam->diagnosis->sets; set++) {
        const Dataset *sample = &exam->samples[set];
        if (set == ON_TRAIN || stats == STATS_ADAPT) { /* the other kinds serve both sets */
            job = job_variant(&exam->job, job.config);
            TRY(stats_replace(&job, stats, sample, error));
            exam->measured[set][stats] = job.model.registry.weights.buffers;
        }
        Evaluation how = {.stats = stats == STATS_BATCH ? STATS_BATCH : STATS_RUNNING};
        /* A net that uses the other examples in its batch to predict the label shows it only in
         * batches that are made up as in its training. */
        if (stats == STATS_BATCH && set == ON_TRAIN && is_ordered(job.config)) {
            how = (Evaluation){STATS_BATCH, sample->count, .order = job.config->data.order};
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

/* An imported checkpoint does not tell whether its net came with the weights or was written by
 * hand. */
static bool net_is_proven(const Trained *trained) {
    return trained->config.model.net && !config_is_override(&trained->config, "model.net") &&
           !(trained->imported && checkpoint_recognise(trained->path));
}

Status diagnosis_measure(Diagnosis *diagnosis, const Trained *trained, NormConfig norm,
                         int examples, Error *error) {
    const Data *data = &trained->job.data;
    Config config = trained->config; /* the same, with a norm and a norm batch of its own */
    config.norm = norm;
    Examination exam = {diagnosis, job_variant(&trained->job, &config),
                        .infers_order =
                            trained->imported && !config_is_override(&config, "data.order")};
    SCOPED(tracked_norms_free) TrackedNorms norms = {0};
    TRY(tracked_norms_find(&norms, &exam.job, error));
    int own_batch = norm_batch(&config.batch, &norm);
    *diagnosis = (Diagnosis){
        trained->imported && !config_is_override(&config, "batch.per_device"),
        may_mismatch(trained),
        .net_is_proven = net_is_proven(trained),
        .task = task_of(&config),
        .may_be_sorted = exam.infers_order || (is_sorted(&config, &data->train) && own_batch > 1),
        .may_be_augmented =
            trained->imported && !exam.infers_order && config.data.order == ORDER_SEQUENTIAL,
        .imported = trained->imported,
        .fine_tuned = config.model.init != NULL,
        .val_is_seen = data->is_training_score || data->val.fingerprint == data->train.fingerprint,
        .ships_precise = trained->stats == STATS_PRECISE,
        .sets = data->val.count ? SET_COUNT : 1,
        .layers = arena_allocate(norms.count, sizeof(LayerDrift)),
        .layer_count = norms.count};
    /* With norm.type overridden, the config no longer tells how the run was trained. */
    if (norms.count && !diagnosis->infers_batches && norm_leading(&norm) != NORM_RENORM &&
        (trained->imported || !config_is_override(&config, "norm.type")))
        diagnosis->run_norm_batch = own_batch;

    exam.samples[ON_TRAIN] = dataset_sample(&data->train, examples);
    exam.samples[ON_VAL] = dataset_sample(&data->val, examples);
    sample_keep_measurable(&exam.samples[ON_TRAIN], &exam.job);
    if (norms.count)
        TRY(try_batches(&exam, error));
    /* Imported weights are measured at the norm batch that they seem to have been trained at. If
     * they do not tell, the usual one will do, as long as it fits. */
    int size = evaluation_norm_batch(&config), rungs = diagnosis->ladder.count;
    if (diagnosis->infers_batches && !config.eval.norm_batch && rungs)
        size = diagnosis->trained_at ? diagnosis->trained_at
                                     : min_int(size, diagnosis->ladder.items[rungs - 1].norm_batch);
    config.eval.norm_batch = diagnosis->norm_batch = size;
    sample_keep_measurable(&exam.samples[ON_VAL], &exam.job);
    for (int stats = 0; stats < EVAL_STATS_COUNT; stats++)
        if (stats_check(&norm, stats, &(Error){0}) == STATUS_OK)
            TRY(score_kind(&exam, stats, error));

    const double *stored = exam.job.model.registry.weights.buffers;
    const double *measured[] = {exam.measured[ON_TRAIN][STATS_PRECISE],
                                exam.measured[ON_VAL][STATS_ADAPT]};
    for (int i = 0; i < norms.count; i++) {
        diagnosis->layers[i].name = arena_text("%s", norms.items[i]->layer.name);
        for (int set = 0; set < SET_COUNT && measured[set]; set++)
            diagnosis->layers[i].drift[set] =
                drift_of(&norms.items[i], 1, stored, measured[set], 0);
    }
    if (measured[ON_TRAIN])
        diagnosis->initial_share = initial_share(&norms, stored, measured[ON_TRAIN]);
    if (norms.count && measured[ON_VAL])
        diagnosis->input_distance = input_distance(&exam, norms.items[0], stored);
    if (diagnosis->may_mismatch && norms.count && diagnosis->initial_share < 1)
        TRY(other_input_find(&diagnosis->other_input, &exam.job, &norms, &exam.samples[ON_TRAIN],
                             error));
    diagnosis_judge(diagnosis);
    return STATUS_OK;
}
