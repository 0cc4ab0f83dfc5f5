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

/* A task fills in the scores that it has a column for. */
typedef struct {
    const Task *task; /* NULL if the scores were not taken */
    EvalStats stats;
    int classes, count;                   /* `count` is of images */
    double top1, top5, balanced_accuracy; /* percent */
    double miou, dice;                    /* the means of the classes' IoU and F1, in percent */
    double loss;                          /* plain cross-entropy, whatever training used */
    ClassCounts *per_class;               /* [classes] */
    double *confusion;                    /* [true class][predicted class], or NULL */
    /* The headline's standard error, which a task need not give if its headline is a share of the
     * examples. Ask for it before the first image is added. */
    bool wants_standard_error, has_standard_error;
    double standard_error;
    void *per_image; /* whatever the task keeps of this rank's images until it finishes */
} Scores;

/* Create them, let the task add each of this rank's examples, then let it finish on all ranks. */
Scores scores_create(const Task *task, EvalStats stats, int classes, bool confusion);
void scores_free(Scores *scores);

/* For tasks that predict class labels. The task adds to `loss`, `top5` and `count` itself. */
void class_counts_add(ClassCounts *per_class, int label, int predicted);
void scores_count_label(Scores *scores, int label, int predicted);
/* Sums over the ranks, and gives the mean loss and the three accuracies. */
Status scores_finish_labels(Scores *scores, Peers *peers, Error *error);

/* The task's headline score, or 0 if the scores were not taken. */
double scores_main(const Scores *scores);

/* The scalar fields, with those of the moving average as ema_top1 and so on if that is not NULL. */
json_t *scores_json(const Scores *scores, const Scores *average);
/* JSON has no NaN or infinity: they become null. */
json_t *json_measure(double value);
#define JSON_LAYOUT (JSON_INDENT(2) | JSON_REAL_PRECISION(15))
/* Indented, with a newline at the end. */
void json_print(const json_t *json, FILE *out);
