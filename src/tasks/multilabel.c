/* Multi-label classification: each image has any number of tags, each with a sigmoid of its own. */
#include "data/labels/targets.h"
#include "tasks/predictor.h"

#include <math.h>

enum { MAP, MEAN_F1, TAG_ACCURACY };

static const ScoreColumn SCORES[] = {
    {OWN_SCORE("map", MAP), "mAP", "mean average precision", PERCENT},
    {SCORE(auc), "AUC", "AUC", PERCENT},
    {OWN_SCORE("f1", MEAN_F1), "F1", "F1", PERCENT},
    {OWN_SCORE("tag_accuracy", TAG_ACCURACY), "tags right", "tag accuracy", "tag error", PERCENT},
    LOSS_COLUMN,
    {0}};

static const ScoreColumn CLASS_SCORES[] = {
    {CLASS_SCORE(map), "AP", "average precision", PERCENT},
    {CLASS_SCORE(auc), "AUC", "AUC", PERCENT},
    {CLASS_SCORE(f1), "F1", "F1", PERCENT},
    {CLASS_SCORE(recall), "recall", "recall", PERCENT},
    {CLASS_SCORE(precision), "precision", "precision", PERCENT},
    {0}};

/* −log sigmoid(z), without overflow. */
static double surprise(double z) {
    return fmax(-z, 0) + log1p(exp(-fabs(z)));
}

/* BCEWithLogitsLoss, with the class weights as its pos_weight. */
static void add_loss(LossTotals *totals, real *gradient, LossFactors factors, const Loss *loss,
                     const real *logits, Target target) {
    const uint8_t *tags = target.values, *partner = target.partner_values;
    double share = factors.cross_entropy / loss->classes;
    for (int c = 0; c < loss->classes; c++) {
        double y = tags[c] + target.partner_share * (partner[c] - tags[c]);
        double yes = class_weight(loss, c) * y, no = 1 - y, z = logits[c];
        totals->loss += share * (yes * surprise(z) + no * surprise(-z));
        totals->correct += z > 0 ? y : no;
        gradient[c] =
            share * factors.gradient * (no * exp(-surprise(z)) - yes * exp(-surprise(-z)));
    }
    totals->weight++;
    totals->count += loss->classes;
}

/* The images without the tag, for each with it. */
static double balanced_weight(const Dataset *set, int label) {
    double with = set->class_sizes[label];
    return with && with < set->count ? (set->count - with) / with : 1;
}

static void add_scores(Scores *scores, double *sums, const real *logits, Shape shape,
                       Target target) {
    (void)sums;
    const uint8_t *tags = target.values;
    memcpy(scores_keep(scores, target), logits, shape.channels * sizeof *logits);
    for (int c = 0; c < shape.channels; c++) {
        scores->loss += surprise(tags[c] ? logits[c] : -logits[c]) / shape.channels;
        scores->per_class[c].examples += tags[c];
        scores->per_class[c].predicted += logits[c] > 0;
        scores->per_class[c].correct += tags[c] && logits[c] > 0;
    }
}

/* Only as far as the parts change it, which is all that the jackknife needs. */
static double map_of(const Scores *scores, const double *sums) {
    return sums[1] / scores->classes;
}

static void finish_scores(Scores *scores) {
    double wrong = 0;
    for (ClassScores *c = scores->per_class; c < scores->per_class + scores->classes; c++) {
        wrong += c->examples + c->predicted - 2 * c->correct;
        c->f1 = isnan(c->f1) ? 0 : c->f1; /* as in scikit-learn */
    }
    scores->loss /= scores->count;
    scores->own[MAP] = class_mean(scores, offsetof(ClassScores, map));
    scores->own[MEAN_F1] = class_mean(scores, offsetof(ClassScores, f1));
    scores->own[TAG_ACCURACY] = 100 - 100 * wrong / scores->count / scores->classes;
}

/* An image is judged by the tag that it is most surely wrong about. */
static Judgement judge(const Data *data, int example, const real *logits, int classes) {
    Judgement own = {.badness = -INFINITY};
    for (int c = 0; c < classes; c++) {
        bool has = example_has_class(&data->val, example, c);
        double error = has ? -logits[c] : logits[c];
        if (!(error > own.badness))
            continue;
        own = (Judgement){has != (logits[c] > 0), error, .output = c, .is_low = has};
        snprintf(own.truth, sizeof own.truth, "%s%s", has ? "" : "no ", data->class_names.items[c]);
        snprintf(own.guess, sizeof own.guess, "%s%s", has ? "no " : "", data->class_names.items[c]);
        snprintf(own.measure, sizeof own.measure, "at %.1f%%", 100 * exp(-surprise(error)));
    }
    return own;
}

static int print_probabilities(const Predictor *predictor, const real *logits) {
    for (int c = 0; c < predictor->model->classes; c++)
        fprintf(predictor->request.table, "%s%.6g", c ? "," : "", exp(-surprise(logits[c])));
    return predicted_class(logits, predictor->model->classes);
}

const Task MULTILABEL = {
    .name = "multilabel",
    .noun = "tag",
    .add_loss = add_loss,
    .loss_weight = weigh_alike,
    .balanced_weight = balanced_weight,
    .add_scores = add_scores,
    .finish_scores = finish_scores,
    .ranks = RANKS_FOR_HEADLINE,
    .headline_of = map_of,
    .scores = SCORES,
    .headline = &SCORES[0],
    .training_score = &SCORES[3],
    .skill = &SCORES[1],
    .skill_of_a_guess = 50,
    .class_scores = CLASS_SCORES,
    .class_count = "count",
    .gallery =
        {"most confident mistakes", judge,
         .worst = {24, "Most confident mistakes",
                   "Each image with its worst tag, and the heat map of what it was taken for. "
                   "Look here for wrong labels."}},
    .predict = predict_rows,
    .print_cells = print_probabilities,
    .predict_flags = "@(logits|features|heatmap|out)",
    .model_name = "a model of tags",
    .refuses_flag = "gives a probability for each tag; leave it out",
};
