/* What a model is trained to do. Each task is one file that fills in a Task, and the folders above
 * this one ask that table and never which task it is. */
#pragma once

#include "config/config.h"
#include "core/loss.h"
#include "data/image.h"

#include <jansson.h>

typedef struct Task Task;

enum { MAX_CONFUSION_CLASSES = 4096 };

/* Of examples, or of the counted pixels of masks. They are doubles, since that is how they are
 * summed across ranks. */
typedef struct {
    double examples, predicted, correct;
} ClassCounts;

/* How well a model did on a set. A task fills in the scores that it has a column for. */
typedef struct {
    const Task *task; /* NULL if the scores were not taken */
    EvalStats stats;
    int classes, count;                   /* `count` is of images */
    double top1, top5, balanced_accuracy; /* percent */
    double own[8];                        /* scores that only its task has: see OWN_SCORE */
    double loss;                          /* without smoothing or class weights */
    ClassCounts *per_class;               /* [classes] */
    double *confusion;                    /* [true class][predicted class], or NULL */
    /* The headline's standard error, which a task need not give if its headline is a share of the
     * examples. Ask for it before the first image is added. */
    bool wants_standard_error, has_standard_error;
    double standard_error;
    void *per_image; /* whatever the task keeps of this rank's images; freed with the rest */
} Scores;

/* Create them, let the task add each of this rank's examples, then let it finish on all ranks. */
Scores scores_create(const Task *task, EvalStats stats, int classes, bool confusion);
void scores_free(Scores *scores);

/* For tasks that predict class labels. These count one label of an example, or of a pixel. */
typedef struct {
    double loss, top5;
} LabelSums;
int label_score(LabelSums *sums, const real *logits, int classes, int label); /* the prediction */
void class_counts_add(ClassCounts *per_class, int label, int predicted);
void scores_count_label(Scores *scores, int label, int predicted);
/* Sums over the ranks, and gives the mean loss and the three accuracies. */
Status scores_finish_labels(Scores *scores, Peers *peers, Error *error);

/* In percent; NaN where there is nothing to divide by. */
typedef double ClassScore(const Scores *scores, int label);
ClassScore class_recall, class_precision, class_f1;

/* The task's headline score, or 0 if the scores were not taken. */
double scores_main(const Scores *scores);

/* The scalar fields, with those of the moving average as ema_top1 and so on if that is not NULL. */
json_t *scores_json(const Scores *scores, const Scores *average);
/* JSON has no NaN or infinity: they become null. */
json_t *json_measure(double value);
#define JSON_LAYOUT (JSON_INDENT(2) | JSON_REAL_PRECISION(15))
/* Indented, with a newline at the end. */
void json_print(const json_t *json, FILE *out);

/* A score, as files name it and as people read it. A list of them ends with a NULL field. */
typedef struct {
    const char *field;       /* in JSON: "top1" */
    size_t offset;           /* of its double in Scores */
    const char *label;       /* in a line of text: "top-1"; NULL if summaries leave it out */
    const char *title;       /* in a report: "top-1 accuracy" */
    const char *error_title; /* of 100 minus the score, if figures should show that; or NULL */
    const char *unit;        /* "%" or "" */
    int decimals;
    bool lower_is_better;
    ClassScore *of_class; /* for a class's score, in place of `offset` */
} ScoreColumn;

/* {SCORE(top1), "top-1", "top-1 accuracy", PERCENT} */
#define SCORE(name) #name, offsetof(Scores, name)
#define OWN_SCORE(name, index) name, offsetof(Scores, own[index])
#define CLASS_PERCENT(name, label, function) \
    { name, 0, label, label, PERCENT, .of_class = (function) }
#define PERCENT .unit = "%", .decimals = 2
#define LOSS_COLUMN \
    { SCORE(loss), "loss", "loss", .unit = "", .decimals = 4, .lower_is_better = true }

/* What a model made of one example, for a report's gallery. */
typedef struct {
    bool is_wrong;
    double badness;              /* ranks the examples, the largest first */
    char truth[256], guess[256]; /* its label and the prediction in words; or "" */
    char measure[64];            /* "at 93.1%" */
    Image predictions; /* the label of each pixel, for the caller to free; or no samples */
} Judgement;

typedef struct {
    int count; /* of examples; 0 leaves the part out */
    const char *heading, *note;
} GalleryPart;

typedef struct {
    const char *name; /* "predicted masks" */
    Judgement (*judge)(const Data *data, int example, const real *logits, int classes); /* of val */
    GalleryPart sample, worst; /* from all over the set; and the wrong ones of highest badness */
} Gallery;

struct Predictor; /* predictor.h */

struct Task {
    const char *name;                        /* "classify" */
    bool (*is_chosen)(const Config *config); /* NULL for the first, which is the default */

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
    Gallery gallery;         /* in a report; all zero for none */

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

static inline double class_score_of(const Scores *scores, int label, const ScoreColumn *column) {
    return column->of_class(scores, label);
}

ShortText score_text(const ScoreColumn *column, double value); /* "76.10%" */
