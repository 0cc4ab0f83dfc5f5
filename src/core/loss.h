/* Softmax cross-entropy, as PyTorch defines it with label smoothing and class weights. */
#pragma once

#include "base/types.h"

typedef struct {
    int classes;
    double smoothing;
    const double *class_weights; /* [classes], or NULL */
    const void *task_data;       /* the DataConfig, for a task whose loss needs it */
} Loss;

/* An example's loss is cross_entropy·Σ w·loss + dice·Dice, with the sum over its pixels. The
 * gradient that is written is that of the loss times `gradient`. */
typedef struct {
    double cross_entropy, dice, gradient;
} LossFactors;

/* Sums over the counted examples or pixels. The mean loss is loss / weight. */
typedef struct {
    double loss, weight, correct, count;
    double foreground_hits; /* of two-class masks, for the progress line; never stored */
} LossTotals;
enum { STORED_TOTALS = 4 };

static inline void loss_totals_add(LossTotals *totals, LossTotals more) {
    totals->loss += more.loss;
    totals->weight += more.weight;
    totals->correct += more.correct;
    totals->count += more.count;
    totals->foreground_hits += more.foreground_hits;
}

static inline double class_weight(const Loss *loss, int label) {
    return loss->class_weights ? loss->class_weights[label] : 1;
}

static inline double weigh_alike(const Loss *loss, Target target) {
    (void)loss, (void)target;
    return 1;
}

/* The class weight of an example's label, or the blend of its two labels' weights. */
double loss_weight(const Loss *loss, Target target);

/* Adds one example to the totals, and writes the gradient of its loss unless `gradient` is NULL.
 * logits, gradient: [classes] */
void loss_add(LossTotals *totals, real *gradient, LossFactors factors, const Loss *loss,
              const real *logits, Target target);

/* The class with the highest logit; the first of equals. */
int predicted_class(const real *logits, int classes);
/* How many classes come before `label` in that order. */
int rank_of_class(const real *logits, int classes, int label);
/* log Σ exp(logit), so that a class's probability is exp(its logit − this). */
double logsumexp(const real *logits, int classes);
