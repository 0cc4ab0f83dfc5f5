#include "study/report/score_names.h"

#include <string.h>

static const ScoreName SCORES[] = {
    {"top1", "top-1 accuracy", "top-1 error", SCORE_HEADLINE},
    {"top5", "top-5 accuracy", NULL, 0},
    {"balanced_accuracy", "balanced accuracy", NULL, 0},
    {"loss", "loss", NULL, SCORE_LOSS},
    {"miou", "mean IoU", NULL, SCORE_OPTIONAL}, /* where classifiers stand beside U-Nets */
    {"dice", "Dice", NULL, SCORE_OPTIONAL},
};

static const ScoreName MASK_SCORES[] = {
    {"miou", "mean IoU", NULL, SCORE_OPTIONAL | SCORE_HEADLINE},
    {"dice", "Dice", NULL, SCORE_OPTIONAL},
    {"top1", "pixel accuracy", "pixel error", SCORE_HEADLINE},
    {"top5", "top-5 accuracy", NULL, 0},
    {"balanced_accuracy", "balanced accuracy", NULL, 0},
    {"loss", "loss", NULL, SCORE_LOSS},
};
_Static_assert(COUNT_OF(SCORES) <= MAX_SCORES && COUNT_OF(MASK_SCORES) <= MAX_SCORES,
               "a report has room for all");

const ScoreName *score_at(int index, bool of_masks) {
    if (of_masks)
        return index < COUNT_OF(MASK_SCORES) ? &MASK_SCORES[index] : NULL;
    return index < COUNT_OF(SCORES) ? &SCORES[index] : NULL;
}

const ScoreName *score_named(const char *field, bool of_masks) {
    for (int i = 0; field && score_at(i, of_masks); i++)
        if (strcmp(score_at(i, of_masks)->field, field) == 0)
            return score_at(i, of_masks);
    return NULL;
}
