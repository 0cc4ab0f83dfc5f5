/* Segmentation: each pixel has one class, or is ignored. */
#include "tasks/task.h"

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

const Task SEGMENT = {
    .name = "segment",
    .labels_pixels = true,
    .scores = SCORES,
    .headline = &SCORES[0],
    .training_score = &TRAINING_SCORE,
    .class_scores = CLASS_SCORES,
    .class_count = "pixels",
};
