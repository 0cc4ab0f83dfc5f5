#include "base/log.h"
#include "base/text.h"
#include "cli/cli.h"
#include "infer/trained.h"
#include "train/job.h"

#include <math.h>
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
    json_t *json = arena_keep_json(scores_json(scores, average)), *per_class = json_array();
    lineage_to_json(json, job, job->lineage_is_lost ? -1 : job->data.seen_by_model);

    for (int c = 0; c < scores->classes; c++) {
        json_t *row = json_pack("{s:o, s:I}", "class", text_as_json(names->items[c]), "count",
                                (json_int_t)scores->per_class[c].examples);
        for (const ScoreColumn *column = scores->task->class_scores; column->field; column++)
            json_object_set_new(row, column->field,
                                json_measure(class_score_of(scores, c, column)));
        json_array_append_new(per_class, row);
    }
    json_object_set_new(json, "per_class", per_class);
    char *text = arena_keep(json_dumps(json, JSON_LAYOUT));
    printf("%.*s,\n  \"confusion\": ", (int)(strlen(text) - strlen("\n}")), text);
    print_json_confusion(scores);
    puts("\n}");
}

static void print_summary(const char *title, const Scores *scores) {
    const char *before = title;
    for (const ScoreColumn *column = scores->task->scores; column->field; column++)
        if (column->label && scores_have(scores, column)) {
            printf("%s%s %s", before, column->label,
                   score_text(column, score_of(scores, column)).text);
            before = "  ";
        }
    putchar('\n');
}

/* It leaves out a class that has no score at all. */
static void print_class(const Scores *scores, int label, int digits, const char *name) {
    const ScoreColumn *columns = scores->task->class_scores;
    bool has_score = false;
    for (const ScoreColumn *column = columns; column->field; column++)
        has_score |= !isnan(class_score_of(scores, label, column));
    if (!has_score)
        return;
    printf("%*.0f", digits + 3, scores->per_class[label].examples);
    for (const ScoreColumn *column = columns; column->field; column++) {
        double value = class_score_of(scores, label, column);
        printf("%11s", isnan(value) ? "-" : score_text(column, value).text);
    }
    printf("  %s\n", name);
}

static void print_text(const Scores *scores, const Scores *average, const Job *job) {
    const Strings *names = &job->data.class_names;
    printf("%d examples, %s statistics%s\n", scores->count,
           choice_name(eval_stats_names, scores->stats).text,
           job->data.is_training_score ? ": a training score" : "");
    print_summary("", scores);
    const ScoreColumn *headline = scores->task->headline;
    if (!isnan(scores->low))
        printf("95%% interval of the %s: %s to %s%s\n", headline->label,
               score_text(headline, scores->low).text, score_text(headline, scores->high).text,
               scores->units < scores->count ? arena_text(", by %d groups", scores->units) : "");
    if (average)
        print_summary("moving average: ", average);
    int digits = 5;
    for (int c = 0; c < scores->classes; c++) /* pixels need more */
        if (scores->per_class[c].examples > scores->count)
            digits = 9;
    printf("\n%*s", digits + 3, scores->task->class_count);
    for (const ScoreColumn *column = scores->task->class_scores; column->field; column++)
        printf("%11s", column->label);
    printf("  %s\n", scores->task->noun);
    for (int c = 0; c < scores->classes; c++)
        print_class(scores, c, digits, names->items[c]);
    if (!scores->confusion || scores->classes > MAX_PRINTED_CONFUSION)
        return;
    puts("\nconfusion: a row for each true class, a column for each predicted one");
    for (int c = 0; c < scores->classes; c++) {
        for (int p = 0; p < scores->classes; p++)
            printf(" %*.0f", digits, scores->confusion[c * scores->classes + p]);
        printf("  %s\n", names->items[c]);
    }
}

static Status run(const Arguments *arguments, World *world, Error *error) {
    SCOPED(trained_close) Trained trained = {0};
    SCOPED(scores_free) Scores scores = {0};
    SCOPED(scores_free) Scores average = {0};
    TRY(trained_open(&trained, arguments->words.items[0], &arguments->overrides, world, error));
    if (trained.is_unmeasured)
        notice("its run was stopped before it measured the precise statistics that it scores with; "
               "add eval.stats=precise to measure them");
    TRY(score_trained(&scores, &average, &trained, error));
    if (world->peers.rank == 0)
        (flag_value(arguments, "json") ? print_json : print_text)(
            &scores, average.count ? &average : NULL, &trained.job);
    return STATUS_OK;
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
