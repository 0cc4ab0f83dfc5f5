/* Cross-entropy at each pixel, as core/loss.c has it for a class number, and a Dice term.
 *
 * A mask has millions of logits, so this takes one exp for each, in the logits' own precision, and
 * keeps p = softmax(logits) where the gradient will go. The threads share bands of pixels. The
 * number of bands is fixed, so that the sums do not depend on the number of threads. */
#include "base/temporary.h"
#include "tasks/masks/masks.h"

#include <string.h>
#include <tgmath.h>

enum { BANDS = 64 };

typedef struct {
    double p, t, both; /* Σp, Σt and Σp·t of one class */
} Overlap;

typedef struct {
    const Loss *loss;
    const uint16_t *labels;
    const real *logits;
    real *gradient;
    int pixels;
    real *smooth;      /* [classes] the part of q that every pixel has */
    double smooth_sum; /* Σ smooth */
} Map;

/* Leaves p in the gradient. overlaps: [classes] */
static LossTotals softmax_band(const Map *map, int band, Overlap *overlaps) {
    const Loss *loss = map->loss;
    size_t classes = loss->classes;
    LossTotals totals = {0};
    int end = share_start(map->pixels, band + 1, BANDS);
    for (int i = share_start(map->pixels, band, BANDS); i < end; i++) {
        int label = map->labels[i];
        if (label == IGNORED)
            continue;
        const real *logits = map->logits + i * classes;
        real *p = map->gradient + i * classes, sum = 0, smoothed = 0;
        int predicted = predicted_class(logits, loss->classes);
        real largest = logits[predicted], margin = largest - logits[label];
        for (size_t c = 0; c < classes; c++) {
            smoothed += map->smooth[c] * (largest - logits[c]);
            sum += p[c] = exp(logits[c] - largest);
        }
        real inverse = 1 / sum, log_sum = log(sum);
        for (size_t c = 0; c < classes; c++)
            overlaps[c].p += p[c] *= inverse;
        overlaps[label].t++;
        overlaps[label].both += p[label];
        double weight = class_weight(loss, label);
        totals.loss += (1 - loss->smoothing) * weight * (margin + log_sum) + smoothed +
                       map->smooth_sum * log_sum;
        totals.weight += weight;
        totals.correct += predicted == label;
        totals.foreground_hits += classes == 2 && predicted == 1 && label == 1;
        totals.count++;
    }
    return totals;
}

/* Returns the mean over the classes of 1 − (2·Σp·t + 1) / (Σp + Σt + 1). Its derivative for a
 * pixel's p, times `scale`, is slopes[c] − t·slopes[classes + c]. */
static double dice_term(real *slopes, double scale, const Overlap *overlaps, int classes) {
    double term = 0;
    for (int c = 0; c < classes; c++) {
        double above = 1, below = 1;
        for (const Overlap *band = overlaps + c; band < overlaps + (size_t)BANDS * classes;
             band += classes) {
            above += 2 * band->both;
            below += band->p + band->t;
        }
        term += (1 - above / below) / classes;
        slopes[c] = scale / classes * above / (below * below);
        slopes[classes + c] = scale / classes * 2 / below;
    }
    return term;
}

/* Turns one pixel's p into its gradient. Through the softmax, a derivative g for p becomes
 * p·(g − Σp·g). */
static void pixel_gradient(const Map *map, int pixel, real scale, const real *slopes) {
    const Loss *loss = map->loss;
    int label = map->labels[pixel], classes = loss->classes;
    real *p = map->gradient + (size_t)pixel * classes;
    if (label == IGNORED) {
        memset(p, 0, classes * sizeof *p);
        return;
    }
    real hard = (1 - loss->smoothing) * class_weight(loss, label);
    real hit = p[label] * slopes[classes + label];
    real shared = scale * (hard + (real)map->smooth_sum) + hit;
    for (int c = 0; c < classes; c++)
        shared -= p[c] * slopes[c];
    for (int c = 0; c < classes; c++)
        p[c] = p[c] * (shared + slopes[c]) - scale * map->smooth[c];
    p[label] -= scale * hard + hit;
}

void mask_loss_add(LossTotals *totals, real *gradient, LossFactors factors, const Loss *loss,
                   const real *logits, Target target) {
    size_t classes = loss->classes;
    TEMPORARY real *smooth = allocate(classes, sizeof *smooth);
    Map map = {loss, target.mask, logits, gradient, target.height * target.width, .smooth = smooth};
    for (int c = 0; c < loss->classes; c++)
        map.smooth_sum += map.smooth[c] = class_weight(loss, c) * loss->smoothing / loss->classes;
    LossTotals bands[BANDS];
    TEMPORARY Overlap *overlaps = allocate(BANDS * classes, sizeof *overlaps);
#pragma omp parallel for
    for (int band = 0; band < BANDS; band++)
        bands[band] = softmax_band(&map, band, overlaps + band * classes);
    for (int band = 0; band < BANDS; band++) {
        bands[band].loss *= factors.cross_entropy;
        loss_totals_add(totals, bands[band]);
    }
    TEMPORARY real *slopes = allocate(2 * classes, sizeof *slopes);
    totals->loss +=
        factors.dice * dice_term(slopes, factors.dice * factors.gradient, overlaps, loss->classes);
#pragma omp parallel for
    for (int i = 0; i < map.pixels; i++)
        pixel_gradient(&map, i, factors.cross_entropy * factors.gradient, slopes);
}

double mask_loss_weight(const Loss *loss, Target target) {
    double weight = 0;
    for (size_t i = 0; i < (size_t)target.height * target.width; i++)
        weight += target.mask[i] == IGNORED ? 0 : class_weight(loss, target.mask[i]);
    return weight;
}
