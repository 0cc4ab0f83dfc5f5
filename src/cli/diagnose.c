#include "study/diagnose/diagnose.h"
#include "base/text.h"
#include "cli/cli.h"
#include "io/files.h"

#include <errno.h>
#include <string.h>

/* These two give NULL for a set that was not scored. */
static json_t *kinds_json(const Diagnosis *diagnosis, int set) {
    json_t *kinds = set < diagnosis->sets ? json_object() : NULL;
    for (int stats = 0; stats < EVAL_STATS_COUNT; stats++)
        if (diagnosis->scores[set][stats].count)
            json_object_set_new(kinds, choice_name(eval_stats_names, stats).text,
                                scores_json(&diagnosis->scores[set][stats], NULL));
    return kinds;
}

static json_t *drift_json(const Diagnosis *diagnosis, int layer, int set) {
    Drift drift = diagnosis->layers[layer].drift[set];
    return set < diagnosis->sets
               ? json_pack("{s:o, s:o}", "mean_shift", json_measure(drift.mean_shift),
                           "variance_factor", json_measure(drift.variance_factor))
               : NULL;
}

static json_t *trials_json(const Trials *trials) {
    json_t *list = json_array();
    for (const Trial *trial = trials->items; trial < trials->items + trials->count; trial++) {
        json_t *json = json_pack("{s:i}", "norm_batch", trial->norm_batch);
        const Task *task = trial->scores.task;
        const ScoreColumn *columns[] = {task_score(task, "top1"), task_score(task, "loss"),
                                        task->headline};
        for (int i = 0; i < COUNT_OF(columns); i++)
            if (columns[i])
                json_object_set_new(json, columns[i]->field,
                                    json_measure(score_of(&trial->scores, columns[i])));
        if (trial->class_run)
            json_object_set_new(json, "class_run", json_integer(trial->class_run));
        json_array_append_new(list, json);
    }
    return list;
}

static json_t *finding_json(const Diagnosis *diagnosis, const Advice *advice) {
    const Finding *finding = &diagnosis->findings[advice->verdict];
    json_t *remedies = json_array();
    for (const Remedy *remedy = advice->remedies; remedy < advice->remedies + advice->count;
         remedy++)
        json_array_append_new(
            remedies, json_pack("{s:o, s:o, s:o}", "text", text_as_json(remedy->text), "command",
                                text_as_json(arena_text("cohort %s", remedy->arguments)), "result",
                                text_as_json(remedy->result)));
    return json_pack("{s:s, s:f, s:f, s:o, s:O?, s:o}", "verdict", VERDICT_NAMES[advice->verdict],
                     "points", finding->higher - finding->lower, "threshold", finding->threshold,
                     "text", text_as_json(advice->text), "command",
                     json_object_get(json_array_get(remedies, 0), "command"), "remedies", remedies);
}

static json_t *estimate_json(const Diagnosis *diagnosis) {
    bool means_nothing =
        diagnosis->verdict == VERDICT_MISMATCH || diagnosis->verdict == VERDICT_GUESSING;
    if (means_nothing || (!diagnosis->trained_at && !diagnosis->needs_sorted_batches))
        return json_null();
    return json_pack("{s:o, s:b}", "norm_batch",
                     diagnosis->trained_at ? json_integer(diagnosis->trained_at) : json_null(),
                     "sorted_by_class", diagnosis->needs_sorted_batches);
}

static void print_json(const Diagnosis *diagnosis) {
    json_t *findings = json_array(), *layers = json_array();
    for (int i = 0; i < diagnosis->advice_count && diagnosis->verdict != VERDICT_HEALTHY; i++)
        json_array_append_new(findings, finding_json(diagnosis, &diagnosis->advice[i]));
    for (int i = 0; i < diagnosis->layer_count; i++)
        json_array_append_new(layers,
                              json_pack("{s:s, s:o, s:o*}", "name", diagnosis->layers[i].name,
                                        "train", drift_json(diagnosis, i, ON_TRAIN), "val",
                                        drift_json(diagnosis, i, ON_VAL)));
    json_t *json =
        json_pack("{s:s, s:o, s:{s:o, s:o*}, s:i, s:o, s:o, s:o, s:o}", "verdict",
                  VERDICT_NAMES[diagnosis->verdict], "findings", findings, "scores", "train",
                  kinds_json(diagnosis, ON_TRAIN), "val", kinds_json(diagnosis, ON_VAL),
                  "measured_at_norm_batch", diagnosis->norm_batch, "by_norm_batch",
                  trials_json(&diagnosis->ladder), "by_class_run", trials_json(&diagnosis->sorted),
                  "seems_trained_at", estimate_json(diagnosis), "layers", layers);
    json_print(arena_keep_json(json), stdout);
}

/* A label, and then a cell for each set that was scored. */
static void print_row(const Diagnosis *diagnosis, int width, const char *label, const char *train,
                      const char *val, const char *end) {
    printf("%-*s%s%s%s\n", width, label, train, diagnosis->sets > ON_VAL ? val : "", end);
}

static void print_scores(const Diagnosis *diagnosis) {
    static const char *const MEANINGS[EVAL_STATS_COUNT] = {
        [STATS_RUNNING] = "the stored ones, as in model.eval()",
        [STATS_PRECISE] = "measured again on the training data",
        [STATS_BATCH] = "each batch's own, as in model.train()",
        [STATS_ADAPT] = "measured on the scored data",
        [STATS_RESET] = "mean 0 and variance 1"};
    const Scores *train = diagnosis->scores[ON_TRAIN], *val = diagnosis->scores[ON_VAL];
    const char *heading = arena_text("%14s %8s", task_points(diagnosis->task)->label, "loss");
    print_row(diagnosis, 24, "", arena_text("%14s, %7d", "train", train->count),
              arena_text("%14s, %7d", "val", val->count), " examples");
    print_row(diagnosis, 24, "statistics", heading, heading, "");
    for (int i = 0; i < EVAL_STATS_COUNT; i++)
        if (train[i].count)
            print_row(diagnosis, 24, choice_name(eval_stats_names, i).text,
                      arena_text("%13.2f%% %8.3g", scores_main(&train[i]), train[i].loss),
                      arena_text("%13.2f%% %8.3g", scores_main(&val[i]), val[i].loss),
                      arena_text("   %s", diagnosis->layer_count ? MEANINGS[i] : ""));
    if (diagnosis->layer_count)
        printf("precise, batch and adapt use a norm batch of %d.\n", diagnosis->norm_batch);
    if (diagnosis->ships_precise)
        puts("The stored statistics are the precise ones that the run was scored with.");
}

static void print_trials(const Trials *trials, const char *title) {
    if (!trials->count)
        return;
    printf("%s\n%-24s", title, "norm batch");
    for (int i = 0; i < trials->count; i++)
        printf("%8d", trials->items[i].norm_batch);
    if (trials->items[0].class_run)
        printf("\n%-24s", "one class, in a row");
    for (int i = 0; i < trials->count && trials->items[i].class_run; i++)
        printf("%8d", trials->items[i].class_run);
    printf("\n%-24s", task_points(trials->items[0].scores.task)->label);
    for (int i = 0; i < trials->count; i++)
        printf("%7.1f%%", scores_main(&trials->items[i].scores));
    putchar('\n');
}

static void print_layers(const Diagnosis *diagnosis) {
    if (!diagnosis->layer_count)
        return;
    int width = 24;
    for (int i = 0; i < diagnosis->layer_count; i++)
        width = max_int(width, (int)strlen(diagnosis->layers[i].name) + 1);
    const char *heading = "  mean shift (σ)  variance ratio";
    puts("\nRunning statistics against measured ones; 0 and 1 mean that they agree:");
    print_row(diagnosis, width, "", arena_text("%32s", "train"), arena_text("%32s", "val"), "");
    print_row(diagnosis, width, "layer", heading, heading, "");
    for (int i = 0; i < diagnosis->layer_count; i++) {
        const Drift *train = &diagnosis->layers[i].drift[ON_TRAIN], *val = train + ON_VAL;
        print_row(diagnosis, width, diagnosis->layers[i].name,
                  arena_text("%16.2f%16.2f", train->mean_shift, train->variance_factor),
                  arena_text("%16.2f%16.2f", val->mean_shift, val->variance_factor), "");
    }
}

static void print_text(const Diagnosis *diagnosis) {
    const char *program = shell_word(program_invocation_name); /* `cohort` may not be on the PATH */
    for (int i = 0; i < diagnosis->advice_count; i++) {
        const Advice *advice = &diagnosis->advice[i];
        printf("%s: %s\n%s\n", i ? "also" : "verdict", VERDICT_NAMES[advice->verdict],
               advice->text);
        for (int r = 0; r < advice->count; r++)
            printf("%s%s\n    %s %s\n", r ? "Another way: " : "", advice->remedies[r].text, program,
                   advice->remedies[r].arguments);
        putchar('\n');
    }
    print_scores(diagnosis);
    print_trials(&diagnosis->ladder, "\nTraining data, with each batch's own statistics:");
    print_trials(&diagnosis->sorted, "The same on batches that are sorted by class:");
    print_layers(diagnosis);
}

static Status run(const Arguments *arguments, World *world, Error *error) {
    double examples = 0;
    TRY(flag_number(arguments, "examples", 2, 1e8, true, &examples, error));
    if (strings_find(&arguments->keys, "eval.stats") >= 0)
        return BAD_INPUT(error, "diagnose compares every kind of statistics; leave out eval.stats");
    Diagnosis diagnosis;
    TRY(diagnose(&diagnosis, arguments->words.items[0], &arguments->overrides, (int)examples, world,
                 error));
    if (world->peers.rank == 0)
        (flag_value(arguments, "json") ? print_json : print_text)(&diagnosis);
    return STATUS_OK;
}

const Command DIAGNOSE_COMMAND = {
    "diagnose",
    {"CHECKPOINT"},
    .takes_overrides = true,
    .idle_keys = TRAINING_KEYS,
    .flags = {JSON_FLAG,
              {"examples", "N",
               "Score up to this many examples of each set (2000, or 100 with masks)."}},
    .summary = "Finds out why a model trains well and evaluates badly. It takes a checkpoint, or "
               "whatever import takes.",
    .run = run,
};
