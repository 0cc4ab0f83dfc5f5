#include "core/loss.h"

#include <tgmath.h>

int predicted_class(const real *logits, int classes) {
    int best = 0;
    for (int c = 1; c < classes; c++)
        if (logits[c] > logits[best])
            best = c;
    return best;
}

int rank_of_class(const real *logits, int classes, int label) {
    int rank = 0;
    for (int c = 0; c < classes; c++) /* a NaN ties with everything */
        rank += c < label ? !(logits[c] < logits[label]) : logits[c] > logits[label];
    return rank;
}

double logsumexp(const real *logits, int classes) {
    double largest = logits[predicted_class(logits, classes)], sum = 0;
    for (int c = 0; c < classes; c++)
        sum += exp(logits[c] - largest);
    return largest + log(sum);
}

/* The target as probabilities: one-hot, or shared between two labels by Mixup and CutMix. */
static double label_share(Target target, int c) {
    return (c == target.label) * (1 - target.partner_share) +
           (c == target.partner_label) * target.partner_share;
}

/* q is the target after label smoothing, times the class's weight. With p = softmax(logits), the
 * loss is −Σ q·log p, and its gradient p·Σq − q. */
static double q_of(const Loss *loss, Target target, int c) {
    return class_weight(loss, c) *
           ((1 - loss->smoothing) * label_share(target, c) + loss->smoothing / loss->classes);
}

double loss_weight(const Loss *loss, Target target) {
    return class_weight(loss, target.label) * (1 - target.partner_share) +
           class_weight(loss, target.partner_label) * target.partner_share;
}

void loss_add(LossTotals *totals, real *gradient, LossFactors factors, const Loss *loss,
              const real *logits, Target target) {
    double log_sum = logsumexp(logits, loss->classes), q_sum = 0;
    for (int c = 0; c < loss->classes; c++) {
        q_sum += q_of(loss, target, c);
        totals->loss += factors.cross_entropy * q_of(loss, target, c) * (log_sum - logits[c]);
        totals->weight += class_weight(loss, c) * label_share(target, c);
    }
    totals->correct += label_share(target, predicted_class(logits, loss->classes));
    totals->count++;
    double scale = factors.cross_entropy * factors.gradient;
    for (int c = 0; gradient && c < loss->classes; c++)
        gradient[c] = scale * (exp(logits[c] - log_sum) * q_sum - q_of(loss, target, c));
}
