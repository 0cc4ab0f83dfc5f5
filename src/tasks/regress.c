/* Regression: each image has one or more numbers. The net learns them standardised, and everything
 * but the loss is in their own units. */
#include "data/labels/targets.h"
#include "tasks/predictor.h"

#include <math.h>

enum { MAE, RMSE, R2, R2_PERCENT };
enum { ERRORS, SQUARED_ERRORS, VALUES, SQUARED_VALUES, SUMS }; /* of each standardised target */

#define IN_UNITS .unit = "", .decimals = 4, .lower_is_better = true, .has_any_size = true
#define SHARE .unit = "", .decimals = 4

static const ScoreColumn SCORES[] = {
    {OWN_SCORE("mae", MAE), "MAE", "mean absolute error", IN_UNITS},
    {OWN_SCORE("rmse", RMSE), "RMSE", "RMSE", IN_UNITS},
    {OWN_SCORE("r2", R2), "R2", "R²", SHARE},
    LOSS_COLUMN,
    {0}};

static const ScoreColumn POINTS = {OWN_SCORE("r2_percent", R2_PERCENT), "R2", "R²", PERCENT};

static const ScoreColumn CLASS_SCORES[] = {
    {OWN_CLASS_SCORE("mae", MAE), "MAE", "MAE", IN_UNITS},
    {OWN_CLASS_SCORE("rmse", RMSE), "RMSE", "RMSE", IN_UNITS},
    {OWN_CLASS_SCORE("r2", R2), "R2", "R²", SHARE},
    {0}};

static double standardised(const DataConfig *config, Target target, int c) {
    const double *own = target.values, *partner = target.partner_values;
    TargetScale scale = target_scale(config, c);
    return (own[c] + target.partner_share * (partner[c] - own[c]) - scale.mean) / scale.std;
}

static double in_units(const DataConfig *config, const real *outputs, int c) {
    return outputs[c] * target_scale(config, c).std + target_scale(config, c).mean;
}

/* MSELoss. */
static void add_loss(LossTotals *totals, real *gradient, LossFactors factors, const Loss *loss,
                     const real *outputs, Target target) {
    double share = factors.cross_entropy / loss->classes;
    for (int c = 0; c < loss->classes; c++) {
        double error = outputs[c] - standardised(loss->task_data, target, c);
        totals->loss += share * error * error;
        totals->correct += fabs(error) * target_scale(loss->task_data, c).std;
        gradient[c] = share * factors.gradient * 2 * error;
    }
    totals->weight++;
    totals->count += loss->classes;
}

static void add_scores(Scores *scores, double *sums, const real *outputs, Shape shape,
                       Target target) {
    for (int c = 0; c < shape.channels; c++, sums += SUMS) {
        double value = standardised(scores->config, target, c), error = outputs[c] - value;
        scores->loss += error * error / shape.channels;
        scores->per_class[c].examples++;
        sums[ERRORS] += fabs(error);
        sums[SQUARED_ERRORS] += error * error;
        sums[VALUES] += value;
        sums[SQUARED_VALUES] += value * value;
    }
}

/* As in scikit-learn, a target that never varies has an R² of 0, or of 1 if it is always hit. */
static double score_target(const Scores *scores, const double *sums, int c, int score) {
    const double count = sums[0], *own = sums + 1 + (size_t)c * SUMS;
    double std = target_scale(scores->config, c).std;
    double spread = own[SQUARED_VALUES] - own[VALUES] * own[VALUES] / count;
    return score == MAE                           ? std * own[ERRORS] / count
           : score == RMSE                        ? std * sqrt(own[SQUARED_ERRORS] / count)
           : spread > 1e-12 * own[SQUARED_VALUES] ? 1 - own[SQUARED_ERRORS] / spread
           : count > 1                            ? (double)(own[SQUARED_ERRORS] == 0)
                                                  : NAN;
}

static double mean_score(const Scores *scores, const double *sums, int score) {
    double sum = 0;
    for (int c = 0; c < scores->classes; c++)
        sum += score_target(scores, sums, c, score);
    return sum / scores->classes;
}

static double mae_of(const Scores *scores, const double *sums) {
    return mean_score(scores, sums, MAE);
}

static double points_of(const Scores *scores, const double *sums) {
    double r2 = mean_score(scores, sums, R2);
    return isnan(r2) ? 0 : 100 * r2;
}

static void finish_scores(Scores *scores) {
    const double *sums = part_sums(&scores->parts, scores->parts.count);
    for (int score = MAE; score <= R2; score++) {
        scores->own[score] = mean_score(scores, sums, score);
        for (int c = 0; c < scores->classes; c++)
            scores->per_class[c].own[score] = score_target(scores, sums, c, score);
    }
    scores->own[R2_PERCENT] = points_of(scores, sums);
    scores->loss /= scores->count;
}

/* An image is judged by the target that is furthest off, in standard deviations. */
static Judgement judge(const Data *data, int example, const real *outputs, int targets) {
    const double *values = targets_of(data->val.source, data->val.members[example]);
    Judgement own = {0};
    for (int c = 0; c < targets; c++) {
        double guess = in_units(data->config, outputs, c);
        double error = fabs(guess - values[c]) / target_scale(data->config, c).std;
        if (!(error > own.badness))
            continue;
        own = (Judgement){true, error, .output = c, .is_low = outputs[c] < 0};
        snprintf(own.truth, sizeof own.truth, "%.200s %.4g", data->class_names.items[c], values[c]);
        snprintf(own.guess, sizeof own.guess, "%.4g", guess);
    }
    return own;
}

static int print_values(const Predictor *predictor, const real *outputs) {
    for (int c = 0; c < predictor->model->classes; c++)
        fprintf(predictor->request.table, "%s%.9g", c ? "," : "",
                in_units(&predictor->config->data, outputs, c));
    return 0;
}

const Task REGRESS = {
    .name = "regress",
    .noun = "target",
    .add_loss = add_loss,
    .loss_weight = weigh_alike,
    .sums_per_class = SUMS,
    .add_scores = add_scores,
    .finish_scores = finish_scores,
    .headline_of = mae_of,
    .points_of = points_of,
    .scores = SCORES,
    .headline = &SCORES[0],
    .training_score = &SCORES[0],
    .points = &POINTS,
    .skill = &POINTS,
    .class_scores = CLASS_SCORES,
    .class_count = "count",
    .gallery = {"largest errors", judge,
                .worst = {24, "Largest errors",
                          "Each image with its worst target, and a heat map of what moves that "
                          "away from its training mean. Look here for wrong labels."}},
    .predict = predict_rows,
    .print_cells = print_values,
    .predict_flags = "@(features|heatmap|out)",
    .model_name = "a model of numbers",
    .refuses_flag = "predicts numbers; leave it out",
};
