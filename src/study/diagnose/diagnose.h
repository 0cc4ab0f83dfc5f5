/* Whether a model's weights or its running statistics are at fault. See docs/diagnosis.md. */
#pragma once

#include "train/evaluate.h"
#include "train/trained.h"

/* The faults are in the order in which they become the verdict. */
typedef enum {
    VERDICT_BATCH_DEPENDENCE,
    VERDICT_STATISTICS,
    VERDICT_SHIFT,
    VERDICT_SMALL_BATCHES,
    VERDICT_OVERFITTING,
    VERDICT_GUESSING,
    VERDICT_HEALTHY,
} Verdict;
enum { FAULT_COUNT = VERDICT_HEALTHY };
ChoiceNames verdict_names;

typedef enum { ON_TRAIN, ON_VAL, SET_COUNT } ScoredSet;

/* How far a layer's running statistics lie from measured ones, as a root mean square over its
 * channels: the means in standard deviations, and the variances as a ratio of 1 or more. */
typedef struct {
    double mean_shift, variance_factor;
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

/* The norm batch that the weights seem to have been trained at, or 0 if nothing was tried. */
typedef struct {
    int norm_batch;
    bool or_more; /* no larger one scores clearly worse, so this is only a lower bound */
} Estimate;

/* A fault is found where one figure, mostly a top-1 or mIoU, lies above another by over the
 * threshold. */
typedef struct {
    bool found;
    ScoredSet set; /* of the lower score */
    double higher, lower, threshold;
} Finding;

typedef struct {
    bool imported;      /* nothing is known of how the weights were trained */
    bool of_masks;      /* so that the scores are mIoU */
    bool fine_tuned;    /* a run that started from model.init */
    int run_norm_batch; /* of a run's plain BatchNorm; 0 for other norms, and if `imported` */
    int sets;           /* 1 without validation data */
    int norm_batch;     /* at which `precise`, `batch` and `adapt` were measured */
    Scores scores[SET_COUNT][EVAL_STATS_COUNT]; /* the count is 0 where the norm lacks the kind */
    Trials ladder;                              /* shuffled batches of growing size */
    Trials sorted;                              /* batches sorted by class, if `imported` */
    LayerDrift *layers;                         /* the norms whose statistics are not frozen */
    int layer_count;
    double input_distance; /* between the two sets' statistics in the first of them, in σ */

    Estimate trained_at;
    bool needs_sorted_batches; /* the batch dependence comes from the order, not from the size */
    bool shift_remains;        /* the sets differ, and adapted statistics leave a gap */
    Finding findings[FAULT_COUNT];
    Verdict verdict;
} Diagnosis;

/* Scores up to `examples` of each open set. Call diagnosis_free whatever it returns. */
Status diagnose(Diagnosis *diagnosis, Trained *trained, int examples, Error *error);
void diagnosis_free(Diagnosis *diagnosis);

Estimate estimate_norm_batch(const Trials *ladder);
/* From the scores to the findings and the verdict. */
void diagnosis_judge(Diagnosis *diagnosis);
/* Whether the first clearly beats the second on the training data, each with its best statistics.
 */
bool diagnosis_scores_better(const Diagnosis *diagnosis, const Diagnosis *other);
