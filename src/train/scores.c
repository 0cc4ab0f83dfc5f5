#include "train/scores.h"

#include "core/loss.h"
#include "core/memory.h"

#include <math.h>
#include <stdlib.h>

ClassScores class_scores(ClassCounts counts) {
    return (ClassScores){100 * counts.correct / counts.examples,
                         100 * counts.correct / counts.predicted,
                         200 * counts.correct / (counts.examples + counts.predicted)};
}

Scores scores_create(EvalStats stats, int classes, bool confusion) {
    Scores scores = {stats, classes, .per_class = allocate(classes, sizeof(ClassCounts))};
    if (confusion && classes <= MAX_CONFUSION_CLASSES)
        scores.confusion = allocate((size_t)classes * classes, sizeof(double));
    return scores;
}

void scores_add(Scores *scores, const real *logits, int label) {
    int predicted = predicted_class(logits, scores->classes);
    scores->loss += logsumexp(logits, scores->classes) - logits[label];
    scores->top5 += rank_of_class(logits, scores->classes, label) < 5;
    scores->per_class[label].examples++;
    scores->per_class[predicted].predicted++;
    scores->per_class[label].correct += predicted == label;
    if (scores->confusion)
        scores->confusion[(size_t)label * scores->classes + predicted]++;
}

Status scores_finish(Scores *scores, Peers *peers, Error *error) {
    size_t classes = scores->classes;
    double totals[] = {scores->loss, scores->top5}, correct = 0, recalls = 0, present = 0;
    TRY(peers_sum(peers, totals, COUNT_OF(totals), error));
    TRY(peers_sum(peers, (double *)scores->per_class,
                  classes * (sizeof(ClassCounts) / sizeof(double)), error));
    if (scores->confusion)
        TRY(peers_sum(peers, scores->confusion, classes * classes, error));
    for (const ClassCounts *c = scores->per_class; c < scores->per_class + classes; c++) {
        scores->count += (int)c->examples;
        correct += c->correct;
        present += c->examples > 0;
        recalls += c->examples > 0 ? c->correct / c->examples : 0;
    }
    scores->loss = totals[0] / scores->count;
    scores->top5 = 100 * totals[1] / scores->count;
    scores->top1 = 100 * correct / scores->count;
    scores->balanced_accuracy = 100 * recalls / present;
    return STATUS_OK;
}

void scores_free(Scores *scores) {
    free(scores->per_class);
    free(scores->confusion);
    *scores = (Scores){0};
}

json_t *json_measure(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *scores_json(const Scores *scores, const Scores *average) {
    json_t *json =
        json_pack("{s:s, s:f, s:f, s:f, s:o, s:i}", "stats",
                  choice_name(eval_stats_names, scores->stats).text, "top1", scores->top1, "top5",
                  scores->top5, "balanced_accuracy", scores->balanced_accuracy, "loss",
                  json_measure(scores->loss), "count", scores->count);
    if (average)
        json_object_update_new(json, json_pack("{s:f, s:f, s:f, s:o}", "ema_top1", average->top1,
                                               "ema_top5", average->top5, "ema_balanced_accuracy",
                                               average->balanced_accuracy, "ema_loss",
                                               json_measure(average->loss)));
    return json;
}

void json_print(const json_t *json, FILE *out) {
    json_dumpf(json, out, JSON_LAYOUT);
    fputc('\n', out);
}
