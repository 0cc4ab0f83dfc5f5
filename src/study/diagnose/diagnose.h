/* Whether a model's weights or its running statistics are at fault. See docs/diagnosis.md. */
#pragma once

#include "infer/evaluate.h"
#include "infer/trained.h"

/* The faults are in the order in which they become the verdict. */
typedef enum {
    VERDICT_MISMATCH,
    VERDICT_BATCH_DEPENDENCE,
    VERDICT_STATISTICS,
    VERDICT_SHIFT,
    VERDICT_SMALL_BATCHES,
    VERDICT_OVERFITTING,
    VERDICT_GUESSING,
    VERDICT_INCONCLUSIVE,
    VERDICT_HEALTHY,
} Verdict;
enum { FAULT_COUNT = VERDICT_HEALTHY };
extern const char *const VERDICT_NAMES[];

typedef enum { ON_TRAIN, ON_VAL, SET_COUNT } ScoredSet;

/* How far a layer's running statistics lie from measured ones, as a root mean square over its
 * channels: the means in standard deviations, and the variances as a ratio of 1 or more. */
typedef struct {
    double mean_shift, variance_factor;
    double size; /* both as one distance, in standard deviations */
} Drift;

typedef struct {
    char *name;
    Drift drift[SET_COUNT];
} LayerDrift;

/* A score on the training data in which each batch is normalised with its own statistics. */
typedef struct {
    int norm_batch;
    int class_run; /* consecutive examples of one class; 0 if the batches are shuffled */
    Scores scores;
} Trial;

enum { LADDER_RUNGS = 7 }; /* the norm batches 1, 2, 4 … 64 */
typedef struct {
    Trial items[LADDER_RUNGS];
    int count;
} Trials;

/* The ladder of a net whose last stage has one pixel starts at 2. */
static inline const Trial *rung_at_two(const Trials *ladder) {
    return &ladder->items[ladder->items[0].norm_batch == 1];
}

/* Input that may fit a model's stored statistics better than what it was given. */
typedef struct {
    Size resize, size;         /* data.resize and data.size */
    bool swaps_channels;       /* BGR for RGB, as OpenCV reads images */
    double drift, first_drift; /* over all norms, and of the first */
    bool spoils_first_norm;    /* it fits the later norms at the cost of the first */
    Scores scores; /* under the stored statistics; the count is 0 if nothing else fits */
} OtherInput;

/* What shows that the net or the preprocessing is not the one that was trained. */
typedef enum {
    MISMATCH_NONE,
    MISMATCH_INPUT,         /* another size or order of channels fits */
    MISMATCH_NORMALISATION, /* only the first norm is off */
    MISMATCH_NET,           /* the norms agree up to one that is far off */
} Mismatch;

/* A fault is found where one figure, mostly the task's headline score, lies above another by over
 * the threshold. */
typedef struct {
    bool found;
    ScoredSet set; /* of the lower score */
    double higher, lower, threshold;
} Finding;

/* A shell command that runs as it stands in the current folder, and writes to a new name. */
typedef struct {
    const char *text;   /* what it does, and what is known of its effect */
    char *arguments;    /* all that follows the program's name */
    const char *result; /* the checkpoint that it writes */
} Remedy;

typedef struct {
    Verdict verdict;
    char *text;
    Remedy remedies[3]; /* alternatives, the best first */
    int count;
} Advice;

typedef struct {
    bool infers_batches; /* imported weights, whose batch.per_device is not given */
    bool may_mismatch;   /* imported, or a run that is given other input than in training */
    bool net_is_proven;  /* it came with the weights */
    const Task *task;
    bool may_be_sorted;    /* its order is not known, or puts the examples of a class together */
    bool may_be_augmented; /* imported, with the batches of its own loader as training data */
    bool imported;         /* so it may have been fine-tuned, or trained with frozen statistics */
    bool fine_tuned;       /* a run that started from model.init*/
    int run_norm_batch;    /* of plain BatchNorm in training; 0 for other norms, and if not known */
    bool val_is_seen;      /* the model was trained on all of the validation images */
    bool ships_precise;    /* so those are its stored statistics, which are scored as `running` */
    int sets;              /* 1 without validation data */
    int norm_batch;        /* at which `precise`, `batch` and `adapt` were measured */
    Scores scores[SET_COUNT][EVAL_STATS_COUNT]; /* the count is 0 where the norm lacks the kind */
    Trials ladder;                              /* shuffled batches of growing size */
    Trials sorted;      /* batches sorted by class, if the order is not known */
    LayerDrift *layers; /* the norms whose statistics are not frozen */
    int layer_count;
    double input_distance; /* between the two sets' statistics in the first of them, in σ */
    double initial_share;  /* of mean 0 and variance 1 in the stored statistics; 1: lost */
    OtherInput other_input;

    int trained_at; /* the norm batch that the weights seem to have had; 0 if they do not tell */
    Mismatch mismatch;
    int mismatched_layer; /* the first that is off */
    /* Why a model that shows no fault cannot be called healthy. */
    bool learnt_little, lacks_validation, has_few_examples, had_small_norm_batch;
    bool needs_sorted_batches; /* the batch dependence comes from the order, not from the size */
    bool shift_remains;        /* the sets differ, and adapted statistics leave a gap */
    Finding findings[FAULT_COUNT];
    Verdict verdict;
    Advice advice[FAULT_COUNT]; /* on the verdict, then on any other faults */
    int advice_count;
} Diagnosis;

/* Scores up to `examples` of each set, or the usual number for 0. All of it is in the arena. */
Status diagnose(Diagnosis *diagnosis, const char *path, const Strings *overrides, int examples,
                World *world, Error *error);

/* The rest is for this folder. measure.c: the figures, with this norm in place of the config's. */
Status diagnosis_measure(Diagnosis *diagnosis, const Trained *trained, NormConfig norm,
                         int examples, Error *error);
/* The mean drift of `count` norms. `stored` and `measured` are all of the model's buffers, and the
 * stored ones are expected to keep `initial_share` of mean 0 and variance 1. */
Drift drift_of(const NormLayer *const *norms, int count, const double *stored,
               const double *measured, double initial_share);

/* sample.c. Up to `most` examples of a set, drawn at random. It borrows the set's source. */
Dataset dataset_sample(const Dataset *set, int most);
/* A few of them, for comparing many settings. */
Dataset dataset_probe(const Dataset *set, const Job *job);
/* Only images of one size share a norm batch. This takes out those that would be alone in theirs
 * and shrink to one pixel, which has no statistics, unless that is all of them. */
void sample_keep_measurable(Dataset *sample, Job *job);
/* A job to experiment on. It has this config and a copy of the buffers, and borrows all else. */
Job job_variant(const Job *job, const Config *config);
/* `evaluate`, into the arena. The second leaves a count of 0 if the model or the memory refuses.
 * For `adapt` it only puts those statistics in the job, and gives no score but the count. */
Status sample_score(Scores *scores, Job *job, const Dataset *sample, Evaluation how, Error *error);
Status sample_try(Scores *scores, Job *job, const Dataset *sample, Evaluation how, Error *error);

/* other_input.c. Tries other sizes and the other order of channels on a part of `sample`, and
 * scores all of it with the one that fits, if any. */
Status other_input_find(OtherInput *found, const Job *job, const TrackedNorms *norms,
                        const Dataset *sample, Error *error);

/* verdict.c */
int estimate_norm_batch(const Trials *ladder);
/* From the scores to the findings and the verdict. */
void diagnosis_judge(Diagnosis *diagnosis);
/* Whether the first clearly beats the second on the training data, each at its best. */
bool diagnosis_scores_better(const Diagnosis *diagnosis, const Diagnosis *other);

/* explanation.c: a verdict in plain words. */
char *diagnosis_explain(const Diagnosis *d, Verdict verdict, const Trained *trained);

/* remedies.c. Fills in the advice. `overrides` are those that the model was opened with. */
void diagnosis_advise(Diagnosis *diagnosis, const Trained *trained, const Strings *overrides);
