#include "study/diagnose/diagnose.h"
#include "cli/cli.h"
#include "io/text.h"
#include "train/trained.h"

#include <stdlib.h>

static const char *const SET_NAMES[SET_COUNT] = {"train", "val"};

/* The verdict comes first, then any other faults. */
typedef struct {
    Verdict verdicts[FAULT_COUNT];
    Advice advice[FAULT_COUNT];
    int count;
} Opinion;

static json_t *scores_by_set(const Diagnosis *diagnosis) {
    json_t *sets = json_object();
    for (int set = 0; set < SET_COUNT && set < diagnosis->sets; set++) {
        json_t *kinds = json_object();
        for (int stats = 0; stats < EVAL_STATS_COUNT; stats++)
            if (diagnosis->scores[set][stats].count)
                json_object_set_new(kinds, choice_name(eval_stats_names, stats).text,
                                    scores_json(&diagnosis->scores[set][stats], NULL));
        json_object_set_new(sets, SET_NAMES[set], kinds);
    }
    return sets;
}

static json_t *layers_json(const Diagnosis *diagnosis) {
    json_t *layers = json_array();
    for (int i = 0; i < diagnosis->layer_count; i++) {
        json_t *layer = json_pack("{s:s}", "name", diagnosis->layers[i].name);
        for (int set = 0; set < SET_COUNT && set < diagnosis->sets; set++) {
            Drift drift = diagnosis->layers[i].drift[set];
            json_object_set_new(layer, SET_NAMES[set],
                                json_pack("{s:o, s:o}", "mean_shift",
                                          json_measure(drift.mean_shift), "variance_factor",
                                          json_measure(drift.variance_factor)));
        }
        json_array_append_new(layers, layer);
    }
    return layers;
}

static void print_json(const Diagnosis *diagnosis, const Opinion *opinion) {
    json_t *findings = json_array();
    for (int i = 0; i < opinion->count && diagnosis->verdict != VERDICT_HEALTHY; i++) {
        Finding finding = diagnosis->findings[opinion->verdicts[i]];
        json_array_append_new(findings,
                              json_pack("{s:s, s:f, s:f, s:s, s:o}", "verdict",
                                        verdict_names(opinion->verdicts[i]), "points",
                                        finding.higher - finding.lower, "threshold",
                                        finding.threshold, "text", opinion->advice[i].text,
                                        "command", text_as_json(opinion->advice[i].command)));
    }
    json_t *json =
        json_pack("{s:s, s:o, s:o, s:o}", "verdict", verdict_names(diagnosis->verdict), "findings",
                  findings, "scores", scores_by_set(diagnosis), "layers", layers_json(diagnosis));
    json_print(json, stdout);
    json_decref(json);
}

static void print_scores(const Diagnosis *diagnosis) {
    printf("%-24s", "top-1 and loss");
    for (int set = 0; set < SET_COUNT && set < diagnosis->sets; set++)
        printf("%10s, %6d", SET_NAMES[set], diagnosis->scores[set][STATS_RUNNING].count);
    puts(" examples");
    for (int stats = 0; stats < EVAL_STATS_COUNT; stats++) {
        if (!diagnosis->scores[ON_TRAIN][stats].count)
            continue;
        printf("%-24s", choice_name(eval_stats_names, stats).text);
        for (int set = 0; set < diagnosis->sets; set++)
            printf("%8.2f%% %8.3g", diagnosis->scores[set][stats].top1,
                   diagnosis->scores[set][stats].loss);
        putchar('\n');
    }
}

static void print_layers(const Diagnosis *diagnosis) {
    if (diagnosis->layer_count)
        puts("\nstored against measured: means apart, in deviations; variances apart, as a factor");
    for (int i = 0; i < diagnosis->layer_count; i++) {
        printf("%-24s", diagnosis->layers[i].name);
        for (int set = 0; set < diagnosis->sets; set++)
            printf("%9.2f %8.2f", diagnosis->layers[i].drift[set].mean_shift,
                   diagnosis->layers[i].drift[set].variance_factor);
        putchar('\n');
    }
}

static void print_text(const Diagnosis *diagnosis, const Opinion *opinion) {
    print_scores(diagnosis);
    print_layers(diagnosis);
    for (int i = 0; i < opinion->count; i++) {
        printf("\n%s: %s\n%s\n", i ? "also" : "verdict", verdict_names(opinion->verdicts[i]),
               opinion->advice[i].text);
        if (opinion->advice[i].command)
            printf("    %s\n", opinion->advice[i].command);
    }
}

static void print(const Diagnosis *diagnosis, const Job *job, const Arguments *arguments) {
    Opinion opinion = {{diagnosis->verdict}, .count = 1};
    for (int fault = (int)diagnosis->verdict + 1; fault < FAULT_COUNT; fault++)
        if (diagnosis->findings[fault].found)
            opinion.verdicts[opinion.count++] = fault;
    for (int i = 0; i < opinion.count; i++)
        opinion.advice[i] = diagnosis_advice(diagnosis, opinion.verdicts[i], job,
                                             arguments->words.items[0], &arguments->overrides);
    (flag_value(arguments, "json") ? print_json : print_text)(diagnosis, &opinion);
    for (int i = 0; i < opinion.count; i++) {
        free(opinion.advice[i].text);
        free(opinion.advice[i].command);
    }
}

static Status run(const Arguments *arguments, World *world, Error *error) {
    double examples = 2000;
    TRY(flag_number(arguments, "examples", 2, 1e8, true, &examples, error));
    if (strings_find(&arguments->keys, "eval.stats") >= 0)
        return BAD_INPUT(error, "diagnose compares every kind of statistics; leave out eval.stats");
    Trained trained;
    Diagnosis diagnosis = {0};
    Status status =
        trained_open(&trained, arguments->words.items[0], &arguments->overrides, world, error);
    if (status == STATUS_OK)
        status = trained_open_data(&trained, true, true, error);
    if (status == STATUS_OK)
        status = diagnose(&diagnosis, &trained.job, (int)examples, error);
    if (status == STATUS_OK && world->peers.rank == 0)
        print(&diagnosis, &trained.job, arguments);
    diagnosis_free(&diagnosis);
    trained_close(&trained);
    return status;
}

const Command DIAGNOSE_COMMAND = {
    "diagnose",
    {"CHECKPOINT"},
    .takes_overrides = true,
    .idle_keys = TRAINING_KEYS,
    .flags = {JSON_FLAG, {"examples", "N", "Score up to this many examples of each set (2000)."}},
    .summary = "Finds out whether the weights or the stored statistics are at fault.",
    .run = run,
};
