/* Whether a model's weights or its running statistics are at fault. See docs/diagnosis.md. */
#pragma once

#include "infer/trained.h"
#include "study/diagnose/drift.h"
#include "study/diagnose/other_input.h"
#include "tasks/task.h"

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
ChoiceNames verdict_names;

typedef enum { ON_TRAIN, ON_VAL, SET_COUNT } ScoredSet;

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

/* What shows that the net or the preprocessing is not the one that was trained. */
typedef enum {
    MISMATCH_NONE,
    MISMATCH_INPUT,         /* another size or order of channels fits */
    MISMATCH_NORMALISATION, /* only the first norm is off */
    MISMATCH_NET,           /* the norms agree up to one that is far off */
} Mismatch;

/* Why a model that shows no fault cannot be called healthy. */
typedef enum {
    DOUBT_LITTLE_LEARNT,
    DOUBT_NO_VALIDATION,
    DOUBT_FEW_EXAMPLES,
    DOUBT_SMALL_NORM_BATCH,
    DOUBT_COUNT,
} Doubt;

/* A fault is found where one figure, mostly the task's headline score, lies above another by over
 * the threshold. */
typedef struct {
    bool found;
    ScoredSet set; /* of the lower score */
    double higher, lower, threshold;
} Finding;

typedef struct {
    bool imported;     /* nothing is known of how the weights were trained */
    bool may_mismatch; /* imported, or a run that is given other input than in training */
    const Task *task;
    bool fine_tuned;    /* a run that started from model.init */
    int run_norm_batch; /* of a run's plain BatchNorm; 0 for other norms, and if `imported` */
    bool val_is_seen;   /* the model was trained on all of the validation images */
    bool ships_precise; /* so those are its stored statistics, which are scored as `running` */
    int sets;           /* 1 without validation data */
    int norm_batch;     /* at which `precise`, `batch` and `adapt` were measured */
    Scores scores[SET_COUNT][EVAL_STATS_COUNT]; /* the count is 0 where the norm lacks the kind */
    Trials ladder;                              /* shuffled batches of growing size */
    Trials sorted;                              /* batches sorted by class, if `imported` */
    LayerDrift *layers;                         /* the norms whose statistics are not frozen */
    int layer_count;
    double input_distance; /* between the two sets' statistics in the first of them, in σ */
    double initial_share;  /* see drift_initial_share */
    OtherInput other_input;

    int trained_at; /* the norm batch that the weights seem to have had; 0 if they do not tell */
    Mismatch mismatch;
    int mismatched_layer; /* the first that is off */
    bool doubts[DOUBT_COUNT];
    bool needs_sorted_batches; /* the batch dependence comes from the order, not from the size */
    bool shift_remains;        /* the sets differ, and adapted statistics leave a gap */
    Finding findings[FAULT_COUNT];
    Verdict verdict;
} Diagnosis;

/* Scores up to `examples` of each open set. Call diagnosis_free whatever it returns. */
Status diagnose(Diagnosis *diagnosis, Trained *trained, int examples, Error *error);
void diagnosis_free(Diagnosis *diagnosis);

int estimate_norm_batch(const Trials *ladder);
/* From the scores to the findings and the verdict. */
void diagnosis_judge(Diagnosis *diagnosis);
/* Whether the first clearly beats the second on the training data, each with its best statistics.
 */
bool diagnosis_scores_better(const Diagnosis *diagnosis, const Diagnosis *other);
