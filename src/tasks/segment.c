/* Segmentation: each pixel has one class, or is ignored. */
#include "base/log.h"
#include "base/memory.h"
#include "data/labels/masks/masks.h"
#include "tasks/masks/masks.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MIOU, DICE }; /* the means of the classes' IoU and F1 */

static const ScoreColumn SCORES[] = {
    {OWN_SCORE("miou", MIOU), "mIoU", "mean IoU", PERCENT},
    {OWN_SCORE("dice", DICE), "Dice", "Dice", PERCENT},
    {SCORE(top1), "pixel accuracy", "pixel accuracy", "pixel error", PERCENT},
    {SCORE(top5), NULL, "top-5 accuracy", PERCENT},
    {SCORE(balanced_accuracy), NULL, "balanced accuracy", PERCENT},
    LOSS_COLUMN,
    {0}};

static const ScoreColumn TRAINING_SCORE = {SCORE(top1), "pixels right", "pixel accuracy",
                                           "pixel error", PERCENT};

static double class_iou(const Scores *scores, int label) {
    ClassCounts counts = scores->per_class[label];
    return 100 * counts.correct / (counts.examples + counts.predicted - counts.correct);
}

static const ScoreColumn CLASS_SCORES[] = {CLASS_PERCENT("recall", "recall", class_recall),
                                           CLASS_PERCENT("precision", "precision", class_precision),
                                           CLASS_PERCENT("f1", "Dice", class_f1),
                                           CLASS_PERCENT("iou", "IoU", class_iou),
                                           {0}};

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
    LabelSums *rows = allocate(map.height, sizeof *rows);
#pragma omp parallel for
    for (int y = 0; y < map.height; y++) {
        real *spare = allocate(shape.channels, sizeof *spare);
        const uint16_t *labels = target.mask + y * width;
        for (int x = 0; x < map.width; x++)
            if (labels[x] != IGNORED)
                predicted[y * width + x] =
                    label_score(&rows[y], logits_at(&map, y, x, spare), shape.channels, labels[x]);
        free(spare);
    }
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

/* Over the classes that are in the masks or in the predictions. */
static double class_mean(const Scores *scores, ClassScore *score) {
    double sum = 0, seen = 0;
    for (int c = 0; c < scores->classes; c++)
        if (!isnan(score(scores, c))) {
            sum += score(scores, c);
            seen++;
        }
    return sum / fmax(seen, 1);
}

/* The pixels of one image are far from independent, so the standard error is the jackknife's:
 * with m the mIoU without one of the n images, the variance is (n − 1)/n · Σ(m − mean m)². */
static Status finish_scores(Scores *scores, Peers *peers, Error *error) {
    size_t own_images = scores->count;
    TRY(scores_finish_labels(scores, peers, error));
    scores->own[MIOU] = isnan(scores->top1) ? NAN : class_mean(scores, class_iou);
    scores->own[DICE] = isnan(scores->top1) ? NAN : class_mean(scores, class_f1);
    if (!scores->wants_standard_error)
        return STATUS_OK;
    double sums[2] = {0}, n = scores->count;
    for (size_t i = 0; i < own_images; i++) {
        Scores others = *scores;
        ClassCounts *rest = others.per_class =
            (ClassCounts *)scores->per_image + i * scores->classes;
        for (const ClassCounts *all = scores->per_class; all < scores->per_class + scores->classes;
             all++, rest++)
            *rest = (ClassCounts){all->examples - rest->examples, all->predicted - rest->predicted,
                                  all->correct - rest->correct};
        double change = class_mean(&others, class_iou) - scores->own[MIOU];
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

static bool is_chosen(const Config *config) {
    return config->data.segments;
}

const Task SEGMENT = {
    .name = "segment",
    .is_chosen = is_chosen,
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
