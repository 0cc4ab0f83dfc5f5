/* Whether a model's weights or its stored statistics are at fault. See docs/diagnosis.md. */
#pragma once

#include "train/evaluate.h"

/* The faults are in the order in which they become the verdict. */
typedef enum {
    VERDICT_BATCH_DEPENDENCE,
    VERDICT_STATISTICS,
    VERDICT_SHIFT,
    VERDICT_OVERFITTING,
    VERDICT_HEALTHY,
} Verdict;
enum { FAULT_COUNT = VERDICT_HEALTHY };
ChoiceNames verdict_names;

typedef enum { ON_TRAIN, ON_VAL, SET_COUNT } ScoredSet;

/* How far a layer's stored statistics lie from measured ones, as a root mean square over its
 * channels: the means in measured deviations, and the variances as a factor of 1 or more. */
typedef struct {
    double mean_shift, variance_factor;
} Drift;

typedef struct {
    char *name;
    Drift drift[SET_COUNT];
} LayerDrift;

/* A fault is found where one top-1 lies above another by more than the threshold. */
typedef struct {
    bool found;
    ScoredSet set; /* of the lower score */
    double higher, lower, threshold;
} Finding;

typedef struct {
    int sets;                                   /* 1 without validation data */
    Scores scores[SET_COUNT][EVAL_STATS_COUNT]; /* the count is 0 where the norm lacks the kind */
    LayerDrift *layers;                         /* those whose statistics are not frozen */
    int layer_count;
    Finding findings[FAULT_COUNT];
    Verdict verdict;
} Diagnosis;

/* Scores up to `examples` of each of the job's sets. Call diagnosis_free whatever it returns. */
Status diagnose(Diagnosis *diagnosis, Job *job, int examples, Error *error);
void diagnosis_free(Diagnosis *diagnosis);

/* From the scores to the findings and the verdict. */
void diagnosis_judge(Diagnosis *diagnosis);

/* What a verdict means here, and the shell command that helps, or NULL. Free both. */
typedef struct {
    char *text, *command;
} Advice;
Advice diagnosis_advice(const Diagnosis *diagnosis, Verdict verdict, const Job *job,
                        const char *path, const Strings *overrides);
