/* Softmax cross-entropy, as PyTorch defines it with label smoothing, class weights and ignored
 * pixels; and for masks a Dice term. */
#pragma once

#include "base/types.h"

typedef struct {
    int classes;
    double smoothing;
    const double *class_weights; /* [classes], or NULL */
} Loss;

/* An example's loss is cross_entropy·Σ w·loss + dice·Dice, with the sum over its pixels. The
 * gradient that is written is that of the loss times `gradient`. */
typedef struct {
    double cross_entropy, dice, gradient;
} LossFactors;

/* Sums over the counted examples or pixels. The mean loss is loss / weight. */
typedef struct {
    double loss, weight, correct, count;
} LossTotals;

/* The sum of the class weights of an example's labels. */
double loss_weight(const Loss *loss, Target target);

/* Adds one example to the totals, and writes the gradient of its loss. For a class number,
 * `gradient` may be NULL. logits, gradient: [the target's pixels][classes] */
void loss_add(LossTotals *totals, real *gradient, LossFactors factors, const Loss *loss,
              const real *logits, Target target);

/* The class with the highest logit; the first of equals. */
int predicted_class(const real *logits, int classes);
/* How many classes come before `label` in that order. */
int rank_of_class(const real *logits, int classes, int label);
/* log Σ exp(logit), so that a class's probability is exp(its logit − this). */
double logsumexp(const real *logits, int classes);
