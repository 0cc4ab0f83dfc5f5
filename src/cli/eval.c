#include "base/text.h"
#include "cli/cli.h"
#include "infer/score_trained.h"
#include "train/lineage.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PRINTED_CONFUSION = 20 };

/* As Jansson would lay it out, but without an object in memory for each of the classes² cells. */
static void print_json_confusion(const Scores *scores) {
    const double *cell = scores->confusion;
    for (int c = 0; cell && c < scores->classes; c++) {
        printf("%s\n    [", c ? "," : "[");
        for (int p = 0; p < scores->classes; p++)
            printf("%s\n      %.0f", p ? "," : "", *cell++);
        fputs("\n    ]", stdout);
    }
    fputs(cell ? "\n  ]" : "null", stdout);
}

static void print_json(const Scores *scores, const Scores *average, const Job *job) {
    const Strings *names = &job->data.class_names;
    json_t *json = scores_json(scores, average), *per_class = json_array();
    lineage_to_json(json, job, job->lineage_is_lost ? -1 : job->data.seen_by_model);

    for (int c = 0; c < scores->classes; c++) {
        ClassScores own = class_scores(scores->per_class[c]);
        json_t *row =
            json_pack("{s:o, s:I, s:o, s:o, s:o}", "class", text_as_json(names->items[c]), "count",
                      (json_int_t)scores->per_class[c].examples, "recall", json_measure(own.recall),
                      "precision", json_measure(own.precision), "f1", json_measure(own.f1));
        if (scores->of_masks)
            json_object_set_new(row, "iou", json_measure(own.iou));
        json_array_append_new(per_class, row);
    }
    json_object_set_new(json, "per_class", per_class);
    char *text = json_dumps(json, JSON_LAYOUT);
    printf("%.*s,\n  \"confusion\": ", (int)(strlen(text) - strlen("\n}")), text);
    print_json_confusion(scores);
    puts("\n}");
    free(text);
    json_decref(json);
}

static void print_percent(double value) {
    if (isnan(value))
        printf("%11s", "-");
    else
        printf("%10.2f%%", value);
}

static void print_summary(const char *label, const Scores *scores) {
    if (scores->of_masks)
        printf("%smIoU %.2f%%  Dice %.2f%%  pixel accuracy %.2f%%  loss %.4f\n", label,
               scores->miou, scores->dice, scores->top1, scores->loss);
    else
        printf("%stop-1 %.2f%%  top-5 %.2f%%  balanced accuracy %.2f%%  loss %.4f\n", label,
               scores->top1, scores->top5, scores->balanced_accuracy, scores->loss);
}

static void print_text(const Scores *scores, const Scores *average, const Job *job) {
    const Strings *names = &job->data.class_names;
    printf("%d examples, %s statistics%s\n", scores->count,
           choice_name(eval_stats_names, scores->stats).text,
           job->data.is_training_score ? ": a training score" : "");
    print_summary("", scores);
    if (average)
        print_summary("moving average: ", average);
    bool masks = scores->of_masks;
    int digits = masks ? 9 : 5;
    printf("\n%*s%11s%11s%11s%s  class\n", digits + 3, masks ? "pixels" : "count", "recall",
           "precision", masks ? "Dice" : "F1", masks ? "        IoU" : "");
    for (int c = 0; c < scores->classes; c++) {
        ClassScores own = class_scores(scores->per_class[c]);
        if (isnan(own.f1))
            continue;
        printf("%*.0f", digits + 3, scores->per_class[c].examples);
        print_percent(own.recall);
        print_percent(own.precision);
        print_percent(own.f1);
        if (masks)
            print_percent(own.iou);
        printf("  %s\n", names->items[c]);
    }
    if (scores->classes > MAX_PRINTED_CONFUSION)
        return;
    puts("\nconfusion: a row for each true class, a column for each predicted one");
    for (int c = 0; c < scores->classes; c++) {
        for (int p = 0; p < scores->classes; p++)
            printf(" %*.0f", digits, scores->confusion[c * scores->classes + p]);
        printf("  %s\n", names->items[c]);
    }
}

static Status run(const Arguments *arguments, World *world, Error *error) {
    Trained trained;
    Scores scores = {0}, average = {0};
    Status status =
        trained_open(&trained, arguments->words.items[0], &arguments->overrides, world, error);
    if (status == STATUS_OK)
        status = score_trained(&scores, &average, &trained, error);
    if (status == STATUS_OK && world->peers.rank == 0)
        (flag_value(arguments, "json") ? print_json : print_text)(
            &scores, average.count ? &average : NULL, &trained.job);
    scores_free(&scores);
    scores_free(&average);
    trained_close(&trained);
    return status;
}

const Command EVAL_COMMAND = {
    "eval",
    {"CHECKPOINT"},
    .takes_overrides = true,
    .idle_keys = TRAINING_KEYS,
    .flags = {JSON_FLAG},
    .summary = "Scores data.val, each example once. The config comes from the checkpoint.",
    .run = run,
};
