/* What a model is trained to do. Each task is one file that fills in a Task, and the folders above
 * this one ask that table and never which task it is. */
#pragma once

#include "config/config.h"
#include "core/loss.h"
#include "data/image.h"

#include <jansson.h>

typedef struct Task Task;

enum { MAX_CONFUSION_CLASSES = 4096 };

typedef struct {
    double examples, predicted, correct;    /* or counted pixels; ranks sum doubles */
    double recall, precision, f1, auc, map; /* percent; NaN where there is nothing to divide by */
    double own[3];                          /* scores that only its task has */
} ClassScores;

/* The parts of a set that its interval leaves out in turn. */
typedef struct {
    int count;
    int *of_example;
    size_t width;
    double *sums; /* [count + 1][width]: a part's images, then the task's sums; last, the totals */
} Parts;

static inline double *part_sums(const Parts *parts, int part) {
    return parts->sums + part * parts->width;
}

/* What this rank's examples are ranked by, for each class. */
typedef struct {
    int count, *examples;
    real *keys; /* [count][classes] */
} Ranking;

/* How well a model did on a set. A task fills in the scores that it has a column for. */
typedef struct {
    const Task *task; /* NULL if the scores were not taken */
    EvalStats stats;
    int classes, count;                        /* `count` is of images */
    int units;                                 /* groups and lone images */
    double top1, top5, balanced_accuracy, auc; /* percent */
    double own[8];                             /* scores that only its task has: see OWN_SCORE */
    double loss;                               /* without smoothing or class weights */
    ClassScores *per_class;                    /* [classes] */
    double *confusion;                         /* [true class][predicted class], or NULL */
    double low, high;                          /* the headline's 95% interval */
    double standard_error;                     /* of scores_main */
    bool has_standard_error;                   /* in its JSON */
    bool ranks;                                /* its examples are ranked, for an AUC */

    /* Only while they are taken. */
    const DataConfig *config;
    const Dataset *set;
    Parts parts;
    Ranking ranking;
} Scores;

/* Create them, add each of this rank's examples, and then finish on all ranks. That passes on a
 * `status` that is a failure. `shape` is that of the example's logits. */
Scores scores_create(const Config *config, const Dataset *set, int classes, bool confusion);
void scores_add(Scores *scores, const real *logits, Shape shape, Target target);
Status scores_finish(Scores *scores, Status status, Peers *peers, Error *error);
void scores_free(Scores *scores);

/* interval.c. A statistic is a score as a function of a row of Parts.sums. */
typedef double Statistic(const Scores *scores, const double *sums);
void parts_create(Scores *scores);
void scores_find_interval(Scores *scores);

/* ranking.c. The first gives room for the example's keys. The second sets each class's `auc` and
 * `map`. With RANKS_FOR_HEADLINE, each part's first sum becomes what that part adds to the APs. */
real *scores_keep(Scores *scores, Target target);
Status scores_rank(Scores *scores, Peers *peers, Error *error);

/* For tasks that predict class labels. These count one label of an example, or of a pixel. */
typedef struct {
    double loss, top5;
} LabelSums;
int label_score(LabelSums *sums, const real *logits, int classes, int label); /* the prediction */
void scores_count_label(Scores *scores, int label, int predicted);
/* Gives the mean loss and the three accuracies. */
void scores_finish_labels(Scores *scores);

/* Task.points, or 0 if the scores were not taken. */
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
    size_t offset;           /* of its double in Scores, or for a class's score in ClassScores */
    const char *label;       /* in a line of text: "top-1"; NULL if summaries leave it out */
    const char *title;       /* in a report: "top-1 accuracy" */
    const char *error_title; /* of 100 minus the score, if figures should show that; or NULL */
    const char *unit;        /* "%" or "" */
    int decimals;
    bool lower_is_better;
    bool has_any_size; /* so that a small value needs more decimals */
    int only_classes;  /* if not 0, only a model of so many classes has this score */
} ScoreColumn;

/* {SCORE(top1), "top-1", "top-1 accuracy", PERCENT} */
#define SCORE(name) #name, offsetof(Scores, name)
#define OWN_SCORE(name, index) name, offsetof(Scores, own[index])
#define CLASS_SCORE(name) #name, offsetof(ClassScores, name)
#define OWN_CLASS_SCORE(name, index) name, offsetof(ClassScores, own[index])
#define PERCENT .unit = "%", .decimals = 2
#define LOSS_COLUMN \
    { SCORE(loss), "loss", "loss", .unit = "", .decimals = 4, .lower_is_better = true }

/* Of a class's score, over the classes for which that is no NaN. */
double class_mean(const Scores *scores, size_t offset);

/* What a model made of one example, for a report's gallery. */
typedef struct {
    bool is_wrong;
    double badness;              /* ranks the examples, the largest first */
    char truth[256], guess[256]; /* its label and the prediction in words; or "" */
    char measure[64];            /* "at 93.1%" */
    Image predictions; /* the label of each pixel, for the caller to free; or no samples */
    int output;        /* whose heat map explains the mistake */
    bool is_low;       /* so that the map is of what lowers that output */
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
    const char *name; /* as in model.task */

    /* Labels. */
    bool labels_pixels; /* so an image is evaluated whole, at its own size, and costs far more */
    bool has_one_class; /* for each example, so a set can be sorted by class */

    /* The loss of one example, and its weight in the mean: as loss_add and loss_weight. */
    void (*add_loss)(LossTotals *totals, real *gradient, LossFactors factors, const Loss *loss,
                     const real *logits, Target target);
    double (*loss_weight)(const Loss *loss, Target target);
    double (*balanced_weight)(const Dataset *set, int label); /* NULL: scikit-learn's */

    /* Scores. An example also adds to the `sums` of its part, which are so many for each class, or
     * else one. All ranks' sums have been added up before the task finishes. */
    int sums_per_class;
    void (*add_scores)(Scores *scores, double *sums, const real *logits, Shape shape,
                       Target target);
    void (*finish_scores)(Scores *scores);
    enum { RANKS_NOTHING, RANKS_IF_SMALL, RANKS_FOR_HEADLINE } ranks; /* see scores_keep */
    Statistic *headline_of, *points_of; /* the latter only with `points` */
    bool has_confusion;                 /* it predicts labels, which a confusion matrix can count */
    const ScoreColumn *scores;          /* in the order of a table's columns */
    const ScoreColumn *headline;        /* the one of those that models are compared by */
    const ScoreColumn *training_score;  /* what a step logs beside its loss */
    /* For `diagnose`, in percent: the headline's stand-in if that is no percentage; and what tells
     * a model from a guess, unless that is the balanced accuracy. */
    const ScoreColumn *points, *skill;
    double skill_of_a_guess;
    const ScoreColumn *class_scores;
    const char *class_count; /* the heading of what is counted for each class */
    Gallery gallery;         /* in a report; all zero for none */

    /* `cohort predict`. */
    Status (*predict)(const struct Predictor *predictor, Error *error);
    /* For predict_rows: the task's own columns, with commas only between them. By default they are
     * headed by the outputs' names. print_cells returns the output that a heat map explains. */
    void (*print_headings)(const struct Predictor *predictor);
    int (*print_cells)(const struct Predictor *predictor, const real *logits);
    const char *predict_flags; /* a shell pattern */
    /* A flag of another task "is for" that task's model_name, "and this model" refuses_flag. */
    const char *model_name, *refuses_flag;
    const char *noun; /* what an output is called */
};

extern const Task CLASSIFY, MULTILABEL, REGRESS, SEGMENT;

/* Such as "10 classes" or "1 target", in the arena. */
const char *outputs_text(const Config *config, int count);

const Task *task_at(int index); /* NULL past the last */
const Task *task_of(const Config *config);
/* The task of an evaluation's or a result's fields: the last whose headline is among them. */
const Task *task_of_scores(const json_t *fields);

const ScoreColumn *task_score(const Task *task, const char *field); /* or NULL */

static inline double score_of(const Scores *scores, const ScoreColumn *column) {
    return *(const double *)((const char *)scores + column->offset);
}

static inline const ScoreColumn *task_points(const Task *task) {
    return task->points ? task->points : task->headline;
}

static inline const ScoreColumn *task_skill(const Task *task) {
    return task->skill ? task->skill : task_score(task, "balanced_accuracy");
}

static inline bool scores_have(const Scores *scores, const ScoreColumn *column) {
    return !column->only_classes || column->only_classes == scores->classes;
}

static inline double training_score_of(const Task *task, LossTotals totals) {
    return (*task->training_score->unit == '%' ? 100 : 1) * totals.correct / totals.count;
}

static inline double class_score_of(const Scores *scores, int label, const ScoreColumn *column) {
    return *(const double *)((const char *)&scores->per_class[label] + column->offset);
}

ShortText score_text(const ScoreColumn *column, double value); /* "76.10%" */
