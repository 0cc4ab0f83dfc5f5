#include "tasks/scores.h"

#include "base/memory.h"
#include "core/loss.h"
#include "tasks/masks/logits.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

ClassScores class_scores(ClassCounts counts) {
    return (ClassScores){
        100 * counts.correct / counts.examples, 100 * counts.correct / counts.predicted,
        200 * counts.correct / (counts.examples + counts.predicted),
        100 * counts.correct / (counts.examples + counts.predicted - counts.correct)};
}

Scores scores_create(EvalStats stats, int classes, bool confusion) {
    Scores scores = {stats, classes, .per_class = allocate(classes, sizeof(ClassCounts))};
    if (confusion && classes <= MAX_CONFUSION_CLASSES)
        scores.confusion = allocate((size_t)classes * classes, sizeof(double));
    return scores;
}

static void count_in(ClassCounts *per_class, int label, int predicted) {
    per_class[label].examples++;
    per_class[predicted].predicted++;
    per_class[label].correct += predicted == label;
}

static void count_label(Scores *scores, int label, int predicted) {
    count_in(scores->per_class, label, predicted);
    if (scores->confusion)
        scores->confusion[(size_t)label * scores->classes + predicted]++;
}

typedef struct {
    double loss, top5;
} RowSums;

/* labels, predicted: [map->width] */
static RowSums score_row(const LogitMap *map, int y, const int *labels, int *predicted) {
    int classes = map->whole.channels;
    RowSums sums = {0};
    real *spare = allocate(classes, sizeof *spare);
    for (int x = 0; x < map->width; x++) {
        if (labels[x] < 0)
            continue;
        const real *logits = logits_at(map, y, x, spare);
        predicted[x] = predicted_class(logits, classes);
        double loss = logsumexp(logits, classes) - logits[labels[x]];
        sums.loss += loss;
        sums.top5 += isfinite(loss) && rank_of_class(logits, classes, labels[x]) < 5;
    }
    free(spare);
    return sums;
}

static void keep_counts_of_image(Scores *scores, const int *labels, const int *predicted,
                                 size_t pixels) {
    size_t classes = scores->classes, bytes = classes * sizeof(ClassCounts);
    scores->per_image = reallocate(scores->per_image, scores->count + 1, bytes);
    ClassCounts *own = memset(scores->per_image + scores->count * classes, 0, bytes);
    for (size_t i = 0; i < pixels; i++)
        if (labels[i] >= 0)
            count_in(own, labels[i], predicted[i]);
}

void scores_add(Scores *scores, const real *logits, Shape shape, Target target) {
    LogitMap map = {logits,
                    shape,
                    {0, 0, shape.height, shape.width},
                    target.mask ? target.height : 1,
                    target.mask ? target.width : 1};
    size_t width = map.width, pixels = map.height * width;
    int *labels = allocate(2 * pixels, sizeof *labels), *predicted = labels + pixels;
    for (size_t i = 0; i < pixels; i++)
        labels[i] = !target.mask ? target.label : target.mask[i] == IGNORED ? -1 : target.mask[i];
    RowSums *rows = allocate(map.height, sizeof *rows);
#pragma omp parallel for if (map.height > 1)
    for (int y = 0; y < map.height; y++)
        rows[y] = score_row(&map, y, labels + y * width, predicted + y * width);
    for (int y = 0; y < map.height; y++) {
        scores->loss += rows[y].loss;
        scores->top5 += rows[y].top5;
    }
    for (size_t i = 0; i < pixels; i++)
        if (labels[i] >= 0)
            count_label(scores, labels[i], predicted[i]);
    if (scores->wants_miou_error)
        keep_counts_of_image(scores, labels, predicted, pixels);
    scores->count++;
    free(rows);
    free(labels);
}

static double miou_without(const Scores *scores, const ClassCounts *image) {
    double sum = 0, seen = 0;
    for (int c = 0; c < scores->classes; c++) {
        ClassCounts all = scores->per_class[c];
        ClassCounts rest = {all.examples - image[c].examples, all.predicted - image[c].predicted,
                            all.correct - image[c].correct};
        if (rest.examples + rest.predicted > 0) {
            sum += class_scores(rest).iou;
            seen++;
        }
    }
    return sum / fmax(seen, 1);
}

/* The pixels of one image are far from independent, so this is the jackknife over the n images:
 * with m the mIoU without one of them, the variance is (n − 1)/n · Σ(m − mean m)². */
static Status find_miou_error(Scores *scores, int own_images, Peers *peers, Error *error) {
    double sums[2] = {0}, n = scores->count;
    for (size_t i = 0; i < (size_t)own_images; i++) {
        double change =
            miou_without(scores, scores->per_image + i * scores->classes) - scores->miou;
        sums[0] += change;
        sums[1] += change * change;
    }
    free(scores->per_image);
    scores->per_image = NULL;
    TRY(peers_sum(peers, sums, COUNT_OF(sums), error));
    scores->miou_error = sqrt((n - 1) / n * fmax(sums[1] - sums[0] * sums[0] / n, 0));
    return STATUS_OK;
}

Status scores_finish(Scores *scores, Peers *peers, Error *error) {
    size_t classes = scores->classes;
    double totals[] = {scores->loss, scores->top5, scores->count};
    double counted = 0, correct = 0, recalls = 0, present = 0, seen = 0;
    TRY(peers_sum(peers, totals, COUNT_OF(totals), error));
    TRY(peers_sum(peers, (double *)scores->per_class,
                  classes * (sizeof(ClassCounts) / sizeof(double)), error));
    if (scores->confusion)
        TRY(peers_sum(peers, scores->confusion, classes * classes, error));
    for (const ClassCounts *c = scores->per_class; c < scores->per_class + classes; c++) {
        counted += c->examples;
        correct += c->correct;
        present += c->examples > 0;
        recalls += c->examples > 0 ? c->correct / c->examples : 0;
        if (c->examples + c->predicted > 0) {
            seen++;
            scores->miou += class_scores(*c).iou;
            scores->dice += class_scores(*c).f1;
        }
    }
    int own_images = scores->count;
    scores->count = (int)totals[2];
    scores->loss = totals[0] / counted;
    scores->top5 = 100 * totals[1] / counted;
    scores->top1 = 100 * correct / counted;
    scores->miou /= seen;
    scores->dice /= seen;
    scores->balanced_accuracy = 100 * recalls / present;
    return scores->wants_miou_error ? find_miou_error(scores, own_images, peers, error) : STATUS_OK;
}

void scores_free(Scores *scores) {
    free(scores->per_class);
    free(scores->confusion);
    free(scores->per_image);
    *scores = (Scores){0};
}

json_t *json_measure(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *scores_json(const Scores *scores, const Scores *average) {
    json_t *json =
        json_pack("{s:s, s:f, s:f, s:f, s:o, s:i}", "stats",
                  choice_name(eval_stats_names, scores->stats).text, "top1", scores->top1, "top5",
                  scores->top5, "balanced_accuracy", scores->balanced_accuracy, "loss",
                  json_measure(scores->loss), "count", scores->count);
    if (scores->of_masks)
        json_object_update_new(json,
                               json_pack("{s:f, s:f}", "miou", scores->miou, "dice", scores->dice));
    if (scores->wants_miou_error)
        json_object_set_new(json, "miou_standard_error", json_measure(scores->miou_error));
    if (average && scores->of_masks)
        json_object_update_new(
            json, json_pack("{s:f, s:f}", "ema_miou", average->miou, "ema_dice", average->dice));
    if (average)
        json_object_update_new(json, json_pack("{s:f, s:f, s:f, s:o}", "ema_top1", average->top1,
                                               "ema_top5", average->top5, "ema_balanced_accuracy",
                                               average->balanced_accuracy, "ema_loss",
                                               json_measure(average->loss)));
    return json;
}

void json_print(const json_t *json, FILE *out) {
    json_dumpf(json, out, JSON_LAYOUT);
    fputc('\n', out);
}
