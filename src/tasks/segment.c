/* Segmentation: each pixel has one class, or is ignored. */
#include "data/labels/masks/masks.h"
#include "tasks/masks/masks.h"

#include <math.h>

enum { MIOU, DICE, FOREGROUND_IOU }; /* two are the means of the classes' IoU and F1 */

static const ScoreColumn SCORES[] = {
    {OWN_SCORE("miou", MIOU), "mIoU", "mean IoU", PERCENT},
    {OWN_SCORE("dice", DICE), "Dice", "Dice", PERCENT},
    {SCORE(top1), "pixel accuracy", "pixel accuracy", "pixel error", PERCENT},
    {SCORE(top5), NULL, "top-5 accuracy", PERCENT},
    {SCORE(balanced_accuracy), NULL, "balanced accuracy", PERCENT},
    LOSS_COLUMN,
    {OWN_SCORE("foreground_iou", FOREGROUND_IOU), "foreground IoU", "foreground IoU", PERCENT,
     .only_classes = 2},
    {0}};

static const ScoreColumn TRAINING_SCORE = {SCORE(top1), "pixels right", "pixel accuracy",
                                           "pixel error", PERCENT};

static const ScoreColumn CLASS_SCORES[] = {
    {CLASS_SCORE(recall), "recall", "recall", PERCENT},
    {CLASS_SCORE(precision), "precision", "precision", PERCENT},
    {CLASS_SCORE(f1), "Dice", "Dice", PERCENT},
    {OWN_CLASS_SCORE("iou", MIOU), "IoU", "IoU", PERCENT},
    {0}};

/* The sums are each class's intersection and union. */
static void add_scores(Scores *scores, double *sums, const real *logits, Shape shape,
                       Target target) {
    LogitMap map = {logits, shape, {0, 0, shape.height, shape.width}, target.height, target.width};
    size_t width = map.width, pixels = map.height * width;
    TEMPORARY int *predicted = allocate(pixels, sizeof *predicted);
    TEMPORARY LabelSums *rows = allocate(map.height, sizeof *rows);
#pragma omp parallel for
    for (int y = 0; y < map.height; y++) {
        TEMPORARY real *spare = allocate(shape.channels, sizeof *spare);
        const uint16_t *labels = target.mask + y * width;
        for (int x = 0; x < map.width; x++)
            if (labels[x] != IGNORED)
                predicted[y * width + x] =
                    label_score(&rows[y], logits_at(&map, y, x, spare), shape.channels, labels[x]);
    }
    for (int y = 0; y < map.height; y++) {
        scores->loss += rows[y].loss;
        scores->top5 += rows[y].top5;
    }
    for (size_t i = 0; i < pixels; i++) {
        size_t label = target.mask[i], guess = predicted[i];
        if (label == IGNORED)
            continue;
        scores_count_label(scores, target.mask[i], predicted[i]);
        sums[2 * label + 1]++;
        sums[2 * guess + (guess != label)]++;
    }
}

/* Over the classes that are in the masks or in the predictions. */
static double miou_of(const Scores *scores, const double *sums) {
    double sum = 0, seen = 0;
    for (size_t c = 0; c < (size_t)scores->classes; c++) {
        double both = sums[1 + 2 * c], either = sums[2 + 2 * c];
        sum += either > 0 ? 100 * both / either : 0;
        seen += either > 0;
    }
    return sum / seen;
}

static void finish_scores(Scores *scores) {
    scores_finish_labels(scores);
    for (ClassScores *c = scores->per_class; c < scores->per_class + scores->classes; c++)
        c->own[MIOU] = 100 * c->correct / (c->examples + c->predicted - c->correct);
    scores->own[MIOU] = class_mean(scores, offsetof(ClassScores, own[MIOU]));
    scores->own[DICE] = class_mean(scores, offsetof(ClassScores, f1));
    scores->own[FOREGROUND_IOU] = scores->per_class[scores->classes - 1].own[MIOU];
}

/* An image's badness is the wrong share of the pixels that count. */
static Judgement judge(const Data *data, int example, const real *logits, int classes) {
    SCOPED(image_free) Image mask = {0};
    if (mask_labels(&mask, data, &data->val, example, &(Error){0}) != STATUS_OK)
        return (Judgement){0}; /* scoring has just read it */
    Shape shape = data_shape_at(data, &data->val, &(Draw){0}, example), size = mask.shape;
    shape.channels = classes;
    LogitMap map = {logits, shape, {0, 0, shape.height, shape.width}, size.height, size.width};
    Judgement own = {.predictions = image_create(size, SAMPLE_U16)};
    uint16_t *labels = mask.samples, *predicted = own.predictions.samples;
    logits_choose(predicted, false, &map, (Box){0, 0, size.height, size.width});
    double counted = 0, wrong = 0;
    for (size_t i = 0; i < shape_size(size); i++) {
        counted += labels[i] != IGNORED;
        wrong += labels[i] != IGNORED && labels[i] != predicted[i];
    }
    own.is_wrong = wrong > 0;
    own.badness = wrong / fmax(counted, 1);
    snprintf(own.measure, sizeof own.measure, "%.1f%% of the pixels wrong", 100 * own.badness);
    return own;
}

const Task SEGMENT = {
    .name = "segment",
    .noun = "class",
    .labels_pixels = true,
    .add_loss = mask_loss_add,
    .loss_weight = mask_loss_weight,
    .sums_per_class = 2,
    .add_scores = add_scores,
    .finish_scores = finish_scores,
    .headline_of = miou_of,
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
    .predict = predict_masks,
    .predict_flags = "@(out|overlay|probabilities|tile)",
    .model_name = "a U-Net",
    .refuses_flag = "segments images; leave it out",
};
