/* How well a model did on a set. */
#pragma once

#include "config/config.h"

#include <jansson.h>

typedef struct Task Task;

enum { MAX_CONFUSION_CLASSES = 4096 };

/* Of examples, or of the counted pixels of masks. They are doubles, since that is how they are
 * summed across ranks. */
typedef struct {
    double examples, predicted, correct;
} ClassCounts;

typedef struct {
    double recall, precision, f1, iou; /* percent; NaN where there is nothing to divide by */
} ClassScores;

ClassScores class_scores(ClassCounts counts);

/* Sees the logits of each example that this rank scores. `see` may be NULL. */
typedef struct {
    void (*see)(void *context, int example, const real *logits);
    void *context;
} Observer;

typedef struct {
    EvalStats stats;
    int classes, count; /* `count` is of images */
    const Task *task;
    bool of_masks;
    double top1, top5, balanced_accuracy; /* percent */
    double miou, dice;                    /* the means of the classes' IoU and F1, in percent */
    double loss;                          /* plain cross-entropy, whatever training used */
    ClassCounts *per_class;               /* [classes] */
    double *confusion;                    /* [true class][predicted class], or NULL */
    /* If this is set before the first image is added, finishing gives the standard error. */
    bool wants_miou_error;
    double miou_error;
    ClassCounts *per_image; /* [this rank's images][classes], until then */
} Scores;

/* Create, add each of this rank's examples, then finish on all peers. */
Scores scores_create(EvalStats stats, int classes, bool confusion);
void scores_add(Scores *scores, const real *logits, Shape shape, Target target);
Status scores_finish(Scores *scores, Peers *peers, Error *error);
void scores_free(Scores *scores);

/* The score that models are compared by, and its name. */
static inline double scores_main(const Scores *scores) {
    return scores->of_masks ? scores->miou : scores->top1;
}

static inline const char *scores_main_name(bool of_masks) {
    return of_masks ? "mIoU" : "top-1";
}

/* The scalar fields, with those of the moving average as ema_top1 and so on if that is not NULL. */
json_t *scores_json(const Scores *scores, const Scores *average);
/* JSON has no NaN or infinity: they become null. */
json_t *json_measure(double value);
#define JSON_LAYOUT (JSON_INDENT(2) | JSON_REAL_PRECISION(15))
/* Indented, with a newline at the end. */
void json_print(const json_t *json, FILE *out);
