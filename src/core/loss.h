/* Softmax cross-entropy, as PyTorch defines it with label smoothing and class weights. */
#pragma once

#include "core/types.h"

typedef struct {
    int classes;
    double smoothing;
    const double *class_weights; /* [classes], or NULL */
} Loss;

/* Sums over examples. The mean loss is loss / weight. */
typedef struct {
    double loss, weight, correct;
} LossTotals;

/* Adds one example to the totals and, unless `gradient` is NULL, writes the gradient of its loss
 * times `scale`. logits, gradient: [classes] */
void loss_add(LossTotals *totals, real *gradient, double scale, const Loss *loss,
              const real *logits, Target target);

/* The class with the highest logit; the first of equals. */
int predicted_class(const real *logits, int classes);
/* How many classes come before `label` in that order. */
int rank_of_class(const real *logits, int classes, int label);
/* log Σ exp(logit), so that a class's probability is exp(its logit − this). */
double logsumexp(const real *logits, int classes);
