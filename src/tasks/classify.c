/* Classification: each image has one class. */
#include "tasks/task.h"

static const ScoreColumn SCORES[] = {
    {SCORE(top1), "top-1", "top-1 accuracy", "top-1 error", PERCENT},
    {SCORE(top5), "top-5", "top-5 accuracy", PERCENT},
    {SCORE(balanced_accuracy), "balanced accuracy", "balanced accuracy", PERCENT},
    LOSS_COLUMN,
    {0}};

static const ScoreColumn CLASS_SCORES[] = {
    {CLASS_SCORE(recall), "recall", "recall", PERCENT},
    {CLASS_SCORE(precision), "precision", "precision", PERCENT},
    {CLASS_SCORE(f1), "F1", "F1", PERCENT},
    {0}};

const Task CLASSIFY = {
    .name = "classify",
    .has_one_class = true,
    .scores = SCORES,
    .headline = &SCORES[0],
    .training_score = &SCORES[0],
    .class_scores = CLASS_SCORES,
    .class_count = "count",
};
