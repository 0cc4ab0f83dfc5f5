#include "base/temporary.h"
#include "tasks/task.h"

#include <math.h>

double class_mean(const Scores *scores, size_t offset) {
    double sum = 0, seen = 0;
    for (int c = 0; c < scores->classes; c++) {
        double score = class_score_of(scores, c, &(ScoreColumn){.offset = offset});
        sum += isnan(score) ? 0 : score;
        seen += !isnan(score);
    }
    return sum / seen;
}

Scores scores_create(const Config *config, const Dataset *set, int classes, bool confusion) {
    const double most_ranked = 1 << 28; /* outputs, which take 1 GB over all the ranks */
    Scores scores = {task_of(config), .classes = classes, .config = &config->data, .set = set,
                     .per_class = allocate(classes, sizeof(ClassScores))};
    bool fits = (double)set->count * classes <= most_ranked || config->eval.best_by == BEST_BY_AUC;
    scores.ranks = scores.task->ranks == RANKS_FOR_HEADLINE || (scores.task->ranks && fits);
    if (confusion && scores.task->has_confusion && classes <= MAX_CONFUSION_CLASSES)
        scores.confusion = allocate((size_t)classes * classes, sizeof(double));
    parts_create(&scores);
    return scores;
}

void scores_add(Scores *scores, const real *logits, Shape shape, Target target) {
    double *sums = part_sums(&scores->parts, scores->parts.of_example[target.example]);
    sums[0]++;
    scores->task->add_scores(scores, sums + 1, logits, shape, target);
}

static Status sum_and_finish(Scores *scores, Peers *peers, Error *error) {
    const Parts *parts = &scores->parts;
    size_t classes = scores->classes;
    double totals[] = {scores->loss, scores->top5}, *all = part_sums(parts, parts->count);
    TRY(peers_sum(peers, totals, COUNT_OF(totals), error));
    TRY(peers_sum(peers, parts->sums, parts->count * parts->width, error));
    TRY(peers_sum(peers, (double *)scores->per_class,
                  classes * (sizeof(ClassScores) / sizeof(double)), error));
    if (scores->confusion)
        TRY(peers_sum(peers, scores->confusion, classes * classes, error));
    for (size_t i = 0; i < parts->count * parts->width; i++)
        all[i % parts->width] += parts->sums[i];
    for (ClassScores *c = scores->per_class; c < scores->per_class + classes; c++) {
        c->recall = 100 * c->correct / c->examples;
        c->precision = 100 * c->correct / c->predicted;
        c->f1 = 200 * c->correct / (c->examples + c->predicted);
        c->auc = c->map = NAN;
    }
    scores->count = (int)all[0];
    scores->loss = totals[0];
    scores->top5 = totals[1];
    if (scores->ranks && isfinite(scores->loss))
        TRY(scores_rank(scores, peers, error));
    scores->auc = class_mean(scores, offsetof(ClassScores, auc));
    scores->task->finish_scores(scores);
    scores_find_interval(scores);
    return STATUS_OK;
}

Status scores_finish(Scores *scores, Status status, Peers *peers, Error *error) {
    status = status ? status : sum_and_finish(scores, peers, error);
    free(scores->parts.of_example);
    free(scores->parts.sums);
    free(scores->ranking.examples);
    free(scores->ranking.keys);
    return status;
}

void scores_free(Scores *scores) {
    free(scores->per_class);
    free(scores->confusion);
    *scores = (Scores){0};
}

int label_score(LabelSums *sums, const real *logits, int classes, int label) {
    double loss = logsumexp(logits, classes) - logits[label];
    sums->loss += loss;
    sums->top5 += isfinite(loss) && rank_of_class(logits, classes, label) < 5;
    return predicted_class(logits, classes);
}

void scores_count_label(Scores *scores, int label, int predicted) {
    scores->per_class[label].examples++;
    scores->per_class[predicted].predicted++;
    scores->per_class[label].correct += predicted == label;
    if (scores->confusion)
        scores->confusion[(size_t)label * scores->classes + predicted]++;
}

void scores_finish_labels(Scores *scores) {
    double counted = 0, correct = 0, recalls = 0, present = 0;
    for (const ClassScores *c = scores->per_class; c < scores->per_class + scores->classes; c++) {
        counted += c->examples;
        correct += c->correct;
        recalls += c->examples > 0 ? c->correct / c->examples : 0;
        present += c->examples > 0;
    }
    scores->loss /= counted;
    scores->top5 = 100 * scores->top5 / counted;
    scores->top1 = 100 * correct / counted;
    scores->balanced_accuracy = 100 * recalls / present;
}

double scores_main(const Scores *scores) {
    return scores->task ? score_of(scores, task_points(scores->task)) : 0;
}

json_t *json_measure(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

static void put_scores(json_t *json, const char *prefix, const Scores *scores) {
    for (const ScoreColumn *column = scores->task->scores; column->field; column++)
        if (scores_have(scores, column))
            json_object_set_new(json, arena_text("%s%s", prefix, column->field),
                                json_measure(score_of(scores, column)));
    const char *headline = scores->task->headline->field;
    json_object_set_new(json, arena_text("%s%s_low", prefix, headline), json_measure(scores->low));
    json_object_set_new(json, arena_text("%s%s_high", prefix, headline),
                        json_measure(scores->high));
}

json_t *scores_json(const Scores *scores, const Scores *average) {
    size_t mark = arena_mark();
    json_t *json = json_pack("{s:s}", "stats", choice_name(eval_stats_names, scores->stats).text);
    put_scores(json, "", scores);
    json_object_set_new(json, "count", json_integer(scores->count));
    if (scores->has_standard_error)
        json_object_set_new(json, arena_text("%s_standard_error", task_points(scores->task)->field),
                            json_measure(scores->standard_error));
    if (average)
        put_scores(json, "ema_", average);
    arena_release(mark);
    return json;
}

void json_print(const json_t *json, FILE *out) {
    json_dumpf(json, out, JSON_LAYOUT);
    fputc('\n', out);
}
