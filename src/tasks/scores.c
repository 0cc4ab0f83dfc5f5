#include "base/arena.h"
#include "base/memory.h"
#include "tasks/task.h"

#include <math.h>
#include <stdlib.h>

double class_recall(const Scores *scores, int label) {
    return 100 * scores->per_class[label].correct / scores->per_class[label].examples;
}

double class_precision(const Scores *scores, int label) {
    return 100 * scores->per_class[label].correct / scores->per_class[label].predicted;
}

double class_f1(const Scores *scores, int label) {
    ClassCounts counts = scores->per_class[label];
    return 200 * counts.correct / (counts.examples + counts.predicted);
}

Scores scores_create(const Task *task, EvalStats stats, int classes, bool confusion) {
    Scores scores = {task, stats, classes, .per_class = allocate(classes, sizeof(ClassCounts))};
    if (confusion && task->has_confusion && classes <= MAX_CONFUSION_CLASSES)
        scores.confusion = allocate((size_t)classes * classes, sizeof(double));
    return scores;
}

void scores_free(Scores *scores) {
    free(scores->per_class);
    free(scores->confusion);
    free(scores->per_image);
    *scores = (Scores){0};
}

int label_score(LabelSums *sums, const real *logits, int classes, int label) {
    double loss = logsumexp(logits, classes) - logits[label];
    sums->loss += loss;
    sums->top5 += isfinite(loss) && rank_of_class(logits, classes, label) < 5;
    return predicted_class(logits, classes);
}

void class_counts_add(ClassCounts *per_class, int label, int predicted) {
    per_class[label].examples++;
    per_class[predicted].predicted++;
    per_class[label].correct += predicted == label;
}

void scores_count_label(Scores *scores, int label, int predicted) {
    class_counts_add(scores->per_class, label, predicted);
    if (scores->confusion)
        scores->confusion[(size_t)label * scores->classes + predicted]++;
}

Status scores_finish_labels(Scores *scores, Peers *peers, Error *error) {
    size_t classes = scores->classes;
    double totals[] = {scores->loss, scores->top5, scores->count};
    double counted = 0, correct = 0, recalls = 0, present = 0;
    TRY(peers_sum(peers, totals, COUNT_OF(totals), error));
    TRY(peers_sum(peers, (double *)scores->per_class,
                  classes * (sizeof(ClassCounts) / sizeof(double)), error));
    if (scores->confusion)
        TRY(peers_sum(peers, scores->confusion, classes * classes, error));
    for (const ClassCounts *c = scores->per_class; c < scores->per_class + classes; c++) {
        counted += c->examples;
        correct += c->correct;
        present += c->examples > 0;
        recalls += c->examples > 0 ? c->correct / c->examples : 0;
    }
    scores->count = (int)totals[2];
    scores->loss = totals[0] / counted;
    scores->top5 = 100 * totals[1] / counted;
    scores->top1 = 100 * correct / counted;
    scores->balanced_accuracy = 100 * recalls / present;
    return STATUS_OK;
}

double scores_main(const Scores *scores) {
    return scores->task ? score_of(scores, scores->task->headline) : 0;
}

json_t *json_measure(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

static void put_scores(json_t *json, const char *prefix, const Scores *scores) {
    for (const ScoreColumn *column = scores->task->scores; column->field; column++)
        json_object_set_new(json, arena_text("%s%s", prefix, column->field),
                            json_measure(score_of(scores, column)));
}

json_t *scores_json(const Scores *scores, const Scores *average) {
    size_t mark = arena_mark();
    json_t *json = json_pack("{s:s}", "stats", choice_name(eval_stats_names, scores->stats).text);
    put_scores(json, "", scores);
    json_object_set_new(json, "count", json_integer(scores->count));
    if (scores->has_standard_error)
        json_object_set_new(json, arena_text("%s_standard_error", scores->task->headline->field),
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
