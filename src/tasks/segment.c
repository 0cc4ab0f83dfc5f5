/* Segmentation: each pixel has one class, or is ignored. */
#include "base/log.h"
#include "base/memory.h"
#include "data/labels/masks/masks.h"
#include "tasks/masks/masks.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const ScoreColumn SCORES[] = {
    {SCORE(miou), "mIoU", "mean IoU", PERCENT},
    {SCORE(dice), "Dice", "Dice", PERCENT},
    {SCORE(top1), "pixel accuracy", "pixel accuracy", "pixel error", PERCENT},
    {SCORE(top5), NULL, "top-5 accuracy", PERCENT},
    {SCORE(balanced_accuracy), NULL, "balanced accuracy", PERCENT},
    LOSS_COLUMN,
    {0}};

static const ScoreColumn TRAINING_SCORE = {SCORE(top1), "pixels right", "pixel accuracy",
                                           "pixel error", PERCENT};

static const ScoreColumn CLASS_SCORES[] = {
    {CLASS_SCORE(recall), "recall", "recall", PERCENT},
    {CLASS_SCORE(precision), "precision", "precision", PERCENT},
    {CLASS_SCORE(f1), "Dice", "Dice", PERCENT},
    {CLASS_SCORE(iou), "IoU", "IoU", PERCENT},
    {0}};

typedef struct {
    double loss, top5;
} RowSums;

/* labels, predicted: [map->width] */
static RowSums score_row(const LogitMap *map, int y, const uint16_t *labels, int *predicted) {
    int classes = map->whole.channels;
    RowSums sums = {0};
    real *spare = allocate(classes, sizeof *spare);
    for (int x = 0; x < map->width; x++) {
        if (labels[x] == IGNORED)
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

/* The jackknife needs each image's own counts: [this rank's images][classes]. */
static ClassCounts *add_image(Scores *scores) {
    size_t bytes = scores->classes * sizeof(ClassCounts);
    scores->per_image = reallocate(scores->per_image, scores->count + 1, bytes);
    return memset((char *)scores->per_image + scores->count * bytes, 0, bytes);
}

static void add_scores(Scores *scores, const real *logits, Shape shape, Target target) {
    LogitMap map = {logits, shape, {0, 0, shape.height, shape.width}, target.height, target.width};
    size_t width = map.width, pixels = map.height * width;
    int *predicted = allocate(pixels, sizeof *predicted);
    RowSums *rows = allocate(map.height, sizeof *rows);
#pragma omp parallel for
    for (int y = 0; y < map.height; y++)
        rows[y] = score_row(&map, y, target.mask + y * width, predicted + y * width);
    for (int y = 0; y < map.height; y++) {
        scores->loss += rows[y].loss;
        scores->top5 += rows[y].top5;
    }
    ClassCounts *own = scores->wants_standard_error ? add_image(scores) : NULL;
    for (size_t i = 0; i < pixels; i++) {
        if (target.mask[i] == IGNORED)
            continue;
        scores_count_label(scores, target.mask[i], predicted[i]);
        if (own)
            class_counts_add(own, target.mask[i], predicted[i]);
    }
    scores->count++;
    free(rows);
    free(predicted);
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
static Status find_standard_error(Scores *scores, int own_images, Peers *peers, Error *error) {
    const ClassCounts *images = scores->per_image;
    double sums[2] = {0}, n = scores->count;
    for (size_t i = 0; i < (size_t)own_images; i++) {
        double change = miou_without(scores, images + i * scores->classes) - scores->miou;
        sums[0] += change;
        sums[1] += change * change;
    }
    free(scores->per_image);
    scores->per_image = NULL;
    TRY(peers_sum(peers, sums, COUNT_OF(sums), error));
    scores->has_standard_error = true;
    scores->standard_error = sqrt((n - 1) / n * fmax(sums[1] - sums[0] * sums[0] / n, 0));
    return STATUS_OK;
}

static Status finish_scores(Scores *scores, Peers *peers, Error *error) {
    int own_images = scores->count, seen = 0;
    TRY(scores_finish_labels(scores, peers, error));
    for (const ClassCounts *c = scores->per_class; c < scores->per_class + scores->classes; c++)
        if (c->examples + c->predicted > 0) {
            seen++;
            scores->miou += class_scores(*c).iou;
            scores->dice += class_scores(*c).f1;
        }
    scores->miou /= seen;
    scores->dice /= seen;
    return scores->wants_standard_error ? find_standard_error(scores, own_images, peers, error)
                                        : STATUS_OK;
}

/* An image's badness is the wrong share of the pixels that count. */
static Judgement judge(const Data *data, int example, const real *logits, int classes) {
    Image mask;
    if (mask_labels(&mask, data, &data->val, example, &(Error){0}) != STATUS_OK)
        return (Judgement){0}; /* scoring has just read it */
    Shape shape = data_shape_at(data, &data->val, &(Draw){0}, example), size = mask.shape;
    shape.channels = classes;
    LogitMap map = {logits, shape, {0, 0, shape.height, shape.width}, size.height, size.width};
    Judgement own = {.predictions = image_create(size, SAMPLE_U16)};
    uint16_t *labels = mask.samples, *predicted = own.predictions.samples;
    logits_choose(predicted, &map, (Box){0, 0, size.height, size.width});
    double counted = 0, wrong = 0;
    for (size_t i = 0; i < shape_size(size); i++) {
        counted += labels[i] != IGNORED;
        wrong += labels[i] != IGNORED && labels[i] != predicted[i];
    }
    free(labels);
    own.is_wrong = wrong > 0;
    own.badness = wrong / fmax(counted, 1);
    snprintf(own.measure, sizeof own.measure, "%.1f%% of the pixels wrong", 100 * own.badness);
    return own;
}

static Status predict(const Predictor *predictor, Error *error) {
    const PredictRequest *request = &predictor->request;
    if (!request->out || !*request->out)
        return BAD_INPUT(error, "%s segments images; add --out DIR, the folder for their masks",
                         predictor->checkpoint);
    for (int i = 0; i < request->keys.count; i++) {
        const char *key = request->keys.items[i];
        if (key_matches(key, "data.@(size|crop_rounding)"))
            return BAD_INPUT(error,
                             "%s has no effect, as a U-Net takes each image whole; scale the "
                             "images with data.resize, or split them into tiles with --tile",
                             key);
        if (strcmp(key, "run.max_resident") == 0)
            notice("run.max_resident has no effect, as a U-Net takes one image at a time; --tile "
                   "bounds the memory");
    }
    return predict_masks(predictor, error);
}

const Task SEGMENT = {
    .name = "segment",
    .labels_pixels = true,
    .add_loss = mask_loss_add,
    .loss_weight = mask_loss_weight,
    .add_scores = add_scores,
    .finish_scores = finish_scores,
    .has_confusion = true,
    .scores = SCORES,
    .headline = &SCORES[0],
    .training_score = &TRAINING_SCORE,
    .class_scores = CLASS_SCORES,
    .class_count = "pixels",
    .gallery = {"predicted masks",
                judge,
                {6, "Images, masks and predictions",
                 "From all over the validation set: each image, its mask, and what the model makes "
                 "of it. Striped pixels are ignored."},
                {6, "Worst images",
                 "Those with the largest share of wrong pixels. Look here for wrong masks."}},
    .predict = predict,
    .predict_flags = "@(out|overlay|tile|force)",
    .model_name = "a U-Net",
    .refuses_flag = "segments images; leave it out",
};
