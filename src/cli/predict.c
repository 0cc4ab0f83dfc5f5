#include "train/predict.h"
#include "cli/cli.h"
#include "core/log.h"
#include "io/csv_write.h"
#include "train/trained.h"

#include <float.h>
#include <limits.h>
#include <stdlib.h>

static const char *const KEYS[] = {
    "data.resize",           "data.size",        "data.interpolation",
    "data.crop_rounding",    "data.mean",        "data.std",
    "data.exif_orientation", "data.background",  "data.classes",
    "data.skip_unreadable",  "run.threads",      "run.isa",
    "run.precision",         "run.max_resident", NULL};

/* The CSV that is printed, and how many columns of each kind it has. */
typedef struct {
    const Strings *class_names;
    int classes;
    int top, logits, features;
} Table;

static void print_header(const Table *table) {
    fputs("path,class,probability", stdout);
    for (int place = 2; place <= table->top; place++)
        printf(",class_%d,probability_%d", place, place);
    for (int i = 0; i < table->logits; i++)
        printf(",logit_%d", i);
    for (int i = 0; i < table->features; i++)
        printf(",feature_%d", i);
    putchar('\n');
}

/* With enough digits to give the same bits when they are read back. */
static void print_exactly(const real *values, int count) {
    for (int i = 0; i < count; i++)
        printf(",%.*g", sizeof(real) == sizeof(float) ? FLT_DECIMAL_DIG : DBL_DECIMAL_DIG,
               values[i]);
}

static bool print_row(void *context, const Prediction *prediction) {
    const Table *table = context;
    Guess *guesses = rank_classes(prediction->logits, table->classes);
    csv_write_cell(stdout, prediction->path, ',');
    for (int place = 0; place < table->top; place++) {
        int label = guesses[place].label;
        if (place)
            putchar(',');
        if (label < table->class_names->count)
            csv_write_cell(stdout, table->class_names->items[label], ',');
        else
            printf("%d,", label);
        printf("%.6g", guesses[place].probability);
    }
    free(guesses);
    print_exactly(prediction->logits, table->logits);
    print_exactly(prediction->features, table->features);
    putchar('\n');
    return !ferror(stdout);
}

static Status predict(Predictor *predictor, Trained *trained, const Arguments *arguments,
                      World *world, Error *error) {
    double top = 1;
    TRY(flag_number(arguments, "top", 1, INT_MAX, true, &top, error));
    TRY(trained_open(trained, arguments->words.items[0], &arguments->overrides, world, error));
    Strings paths = {arguments->words.items + 1, arguments->words.count - 1};
    TRY(predictor_open(predictor, &trained->job, &paths, error));
    int classes = trained->job.model.classes;
    if (top > classes)
        notice("--top is %.0f, but the model has only %d class%s", top, classes,
               classes == 1 ? "" : "es");
    Table table = {.class_names = &trained->checkpoint.info.class_names,
                   .classes = classes,
                   .top = min_int((int)top, classes),
                   .logits = flag_value(arguments, "logits") ? classes : 0,
                   .features = flag_value(arguments, "features") ? predictor->features : 0};
    print_header(&table);
    return predictor_run(predictor, print_row, &table, error);
}

static Status run(const Arguments *arguments, World *world, Error *error) {
    Trained trained = {0};
    Predictor predictor = {0};
    Status status = predict(&predictor, &trained, arguments, world, error);
    predictor_close(&predictor);
    trained_close(&trained);
    return status;
}

const Command PREDICT_COMMAND = {
    "predict",
    {"CHECKPOINT", "PATH"},
    .repeats_last = true,
    .takes_overrides = true,
    .only_keys = KEYS,
    .flags = {{"top", "K", "Give the K likeliest classes, each with its probability."},
              {"logits", NULL, "Add a column for each class's logit."},
              {"features", NULL,
               "Add a column for each of the classifier's inputs: the image's embedding."}},
    .summary = "Classifies image files or folders, and prints CSV: path,class,probability.",
    .run = run,
    .alone = true,
};
