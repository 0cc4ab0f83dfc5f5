/* What a model is trained to do. Each task is one file that fills in a Task, and the folders above
 * this one ask that table and never which task it is. */
#pragma once

#include "core/loss.h"
#include "tasks/scores.h"

/* A score, as files name it and as people read it. A list of them ends with a NULL field. */
typedef struct {
    const char *field;       /* in JSON: "top1" */
    size_t offset;           /* of its double in Scores, or in ClassScores for a class's score */
    const char *label;       /* in a line of text: "top-1"; NULL if summaries leave it out */
    const char *title;       /* in a report: "top-1 accuracy" */
    const char *error_title; /* of 100 minus the score, if figures should show that; or NULL */
    const char *unit;        /* "%" or "" */
    int decimals;
    bool lower_is_better;
} ScoreColumn;

/* {SCORE(top1), "top-1", "top-1 accuracy", PERCENT} */
#define SCORE(name) #name, offsetof(Scores, name)
#define CLASS_SCORE(name) #name, offsetof(ClassScores, name)
#define PERCENT .unit = "%", .decimals = 2
#define LOSS_COLUMN \
    { SCORE(loss), "loss", "loss", .unit = "", .decimals = 4, .lower_is_better = true }

struct Predictor; /* predictor.h */

struct Task {
    const char *name; /* "classify" */

    /* Labels. */
    bool labels_pixels; /* so an image is evaluated whole, at its own size, and costs far more */
    bool has_one_class; /* for each example, so a set can be sorted by class */

    /* The loss of one example, and its weight in the mean: as loss_add and loss_weight. */
    void (*add_loss)(LossTotals *totals, real *gradient, LossFactors factors, const Loss *loss,
                     const real *logits, Target target);
    double (*loss_weight)(const Loss *loss, Target target);

    /* Scores. `shape` is that of the example's logits. */
    void (*add_scores)(Scores *scores, const real *logits, Shape shape, Target target);
    Status (*finish_scores)(Scores *scores, Peers *peers, Error *error);
    bool has_confusion;                /* it predicts labels, which a confusion matrix can count */
    const ScoreColumn *scores;         /* in the order of a table's columns */
    const ScoreColumn *headline;       /* the one of those that models are compared by */
    const ScoreColumn *training_score; /* what a step logs beside its loss */
    const ScoreColumn *class_scores;
    const char *class_count; /* the heading of what is counted for each class */

    /* `cohort predict`. */
    Status (*predict)(const struct Predictor *predictor, Error *error);
    const char *predict_flags; /* a shell pattern */
    /* A flag of another task "is for" that task's model_name, "and this model" refuses_flag. */
    const char *model_name, *refuses_flag;
};

extern const Task CLASSIFY, SEGMENT;

const Task *task_at(int index); /* NULL past the last */
const Task *task_of(const Config *config);
/* The task of an evaluation's or a result's fields: the last whose headline is among them. */
const Task *task_of_scores(const json_t *fields);

const ScoreColumn *task_score(const Task *task, const char *field); /* or NULL */

static inline double score_of(const Scores *scores, const ScoreColumn *column) {
    return *(const double *)((const char *)scores + column->offset);
}

static inline double training_score_of(const Task *task, LossTotals totals) {
    return (*task->training_score->unit == '%' ? 100 : 1) * totals.correct / totals.count;
}

/* A class's value in one of the task's class_scores. */
double class_score_of(const Scores *scores, int label, const ScoreColumn *column);

/* "76.10%" */
typedef struct {
    char text[64];
} ScoreText;

ScoreText score_text(const ScoreColumn *column, double value);
