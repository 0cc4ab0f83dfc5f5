/* Classification: each image has one class. */
#include "base/log.h"
#include "base/temporary.h"
#include "io/files.h"
#include "tasks/predictor.h"

#include <math.h>

static const ScoreColumn SCORES[] = {
    {SCORE(top1), "top-1", "top-1 accuracy", "top-1 error", PERCENT},
    {SCORE(top5), "top-5", "top-5 accuracy", PERCENT},
    {SCORE(balanced_accuracy), "balanced accuracy", "balanced accuracy", PERCENT},
    LOSS_COLUMN,
    {SCORE(auc), "AUC", "AUC", PERCENT},
    {0}};

static const ScoreColumn CLASS_SCORES[] = {
    {CLASS_SCORE(recall), "recall", "recall", PERCENT},
    {CLASS_SCORE(precision), "precision", "precision", PERCENT},
    {CLASS_SCORE(f1), "F1", "F1", PERCENT},
    {0}};

static void add_scores(Scores *scores, double *hits, const real *logits, Shape shape,
                       Target target) {
    LabelSums sums = {0};
    int predicted = label_score(&sums, logits, shape.channels, target.label);
    scores_count_label(scores, target.label, predicted);
    *hits += predicted == target.label;
    scores->loss += sums.loss;
    scores->top5 += sums.top5;
    real *log_probabilities = scores->ranks ? scores_keep(scores, target) : NULL;
    double log_sum = log_probabilities ? logsumexp(logits, shape.channels) : 0;
    for (int c = 0; log_probabilities && c < shape.channels; c++)
        log_probabilities[c] = logits[c] - log_sum;
}

static double top1_of(const Scores *scores, const double *sums) {
    (void)scores;
    return 100 * sums[1] / sums[0];
}

/* The worst mistake is the most confident one. */
static Judgement judge(const Data *data, int example, const real *logits, int classes) {
    int label = data->val.labels[example], predicted = predicted_class(logits, classes);
    Judgement own = {.badness = logits[predicted] - logsumexp(logits, classes),
                     .output = predicted};
    own.is_wrong = predicted != label && !isnan(own.badness);
    snprintf(own.truth, sizeof own.truth, "%s", data->class_names.items[label]);
    snprintf(own.guess, sizeof own.guess, "%s", data->class_names.items[predicted]);
    snprintf(own.measure, sizeof own.measure, "at %.1f%%", 100 * exp(own.badness));
    return own;
}

/* Of equal logits the lower class comes first, as with argmax. */
static int likelier_first(const void *first, const void *second, void *logits) {
    int a = *(const int *)first, b = *(const int *)second;
    const real *values = logits;
    return values[a] == values[b] ? a - b : values[a] < values[b] ? 1 : -1;
}

static void print_headings(const Predictor *predictor) {
    int classes = predictor->model->classes;
    if (predictor->request.top > classes)
        notice("--top is %d, but the model has only %d class%s", predictor->request.top, classes,
               classes == 1 ? "" : "es");
    fputs("class,probability", predictor->request.table);
    for (int place = 2; place <= min_int(predictor->request.top, classes); place++)
        fprintf(predictor->request.table, ",class_%d,probability_%d", place, place);
}

static int print_guesses(const Predictor *predictor, const real *logits) {
    FILE *out = predictor->request.table;
    int classes = predictor->model->classes;
    TEMPORARY int *guesses = allocate(classes, sizeof *guesses);
    for (int c = 0; c < classes; c++)
        guesses[c] = c;
    qsort_r(guesses, classes, sizeof *guesses, likelier_first, (void *)logits);
    double log_sum = logsumexp(logits, classes);
    for (int place = 0; place < min_int(predictor->request.top, classes); place++) {
        fputs(place ? "," : "", out);
        csv_write_cell(out, predictor->info->class_names.items[guesses[place]], ',');
        fprintf(out, "%.6g", exp(logits[guesses[place]] - log_sum));
    }
    return guesses[0];
}

static Status predict(const Predictor *predictor, Error *error) {
    const PredictRequest *request = &predictor->request;
    if (predictor->model->classes == 1 && !request->logits && !request->features)
        return BAD_INPUT(error,
                         "%s has one output, so every probability would be 1; add --logits, or, if "
                         "it is a binary classifier, make two classes of it with `cohort import "
                         "CHECKPOINT OUT.h5`",
                         predictor->checkpoint);
    return predict_rows(predictor, error);
}

const Task CLASSIFY = {
    .name = "classify",
    .noun = "class",
    .has_one_class = true,
    .add_loss = loss_add,
    .loss_weight = loss_weight,
    .add_scores = add_scores,
    .finish_scores = scores_finish_labels,
    .ranks = RANKS_IF_SMALL,
    .headline_of = top1_of,
    .has_confusion = true,
    .scores = SCORES,
    .headline = &SCORES[0],
    .training_score = &SCORES[0],
    .class_scores = CLASS_SCORES,
    .class_count = "count",
    .gallery =
        {"most confident mistakes", judge,
         .worst = {24, "Most confident mistakes",
                   "The validation images as the net gets them, each with the heat map of the "
                   "class that it was taken for. Look here for wrong labels."}},
    .predict = predict,
    .print_headings = print_headings,
    .print_cells = print_guesses,
    .predict_flags = "@(top|logits|features|heatmap|out)",
    .model_name = "a classifier",
    .refuses_flag = "is a classifier; leave it out, and redirect the table that is printed",
};
