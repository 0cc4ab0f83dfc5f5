#include "infer/predict.h"
#include "base/log.h"
#include "cli/cli.h"
#include "infer/predict_masks.h"
#include "infer/tiles.h"
#include "infer/trained.h"
#include "io/csv_write.h"

#include <float.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* clang-format off */
static const char *const KEYS[] = {
    "data.resize", "data.size", "data.interpolation", "data.crop_rounding", "data.mean", "data.std",
    "data.exif_orientation", "data.background", "data.classes", "data.skip_unreadable",
    "data.images", "data.image_folder", "data.split", "data.split_column", "data.layout",
    "run.threads", "run.isa", "run.precision", "run.max_resident", NULL};
/* clang-format on */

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

static Status classify(Predictor *predictor, Trained *trained, const Strings *paths,
                       const Arguments *arguments, int top, Error *error) {
    int classes = trained->job.model.classes;
    if (classes == 1 && !flag_value(arguments, "logits") && !flag_value(arguments, "features"))
        return BAD_INPUT(error,
                         "%s has one output, so every probability would be 1; add --logits, or, if "
                         "it is a binary classifier, make two classes of it with `cohort import "
                         "CHECKPOINT OUT.h5`",
                         trained->path);
    TRY(predictor_open(predictor, &trained->job, paths, error));
    if (top > classes)
        notice("--top is %d, but the model has only %d class%s", top, classes,
               classes == 1 ? "" : "es");
    Table table = {.class_names = &trained->checkpoint.info.class_names,
                   .classes = classes,
                   .top = min_int(top, classes),
                   .logits = flag_value(arguments, "logits") ? classes : 0,
                   .features = flag_value(arguments, "features") ? predictor->features : 0};
    print_header(&table);
    return predictor_run(predictor, print_row, &table, error);
}

static void print_files(const char *image, const char *mask, const char *overlay, bool is_first) {
    if (is_first)
        puts(overlay ? "image,mask,overlay" : "image,mask");
    csv_write_cell(stdout, image, ',');
    csv_write_cell(stdout, mask, overlay ? ',' : '\n');
    if (overlay)
        csv_write_cell(stdout, overlay, '\n');
    fflush(stdout);
}

static Status segment(Trained *trained, const Strings *paths, const Arguments *arguments,
                      Error *error) {
    const char *out = flag_value(arguments, "out");
    if (!out || !*out)
        return BAD_INPUT(error, "%s segments images; add --out DIR, the folder for their masks",
                         trained->path);
    for (int i = 0; i < arguments->keys.count; i++) {
        const char *key = arguments->keys.items[i];
        if (key_matches(key, "data.@(size|crop_rounding)"))
            return BAD_INPUT(error,
                             "%s has no effect, as a U-Net takes each image whole; scale the "
                             "images with data.resize, or cut them up with --tile",
                             key);
        if (strcmp(key, "run.max_resident") == 0)
            notice("run.max_resident has no effect, as a U-Net takes one image at a time; --tile "
                   "bounds the memory");
    }
    double tile = 0;
    TRY(flag_number(arguments, "tile", SMALLEST_TILE_SIDE, 1e6, true, &tile, error));
    const CheckpointInfo *info = &trained->checkpoint.info;
    MaskRequest request = {
        *paths,    &info->class_names, &info->class_values, out, flag_value(arguments, "overlay"),
        (int)tile, print_files};
    return predict_masks(&trained->job, &request, error);
}

static Status check_flags(const Trained *trained, const Arguments *arguments, Error *error) {
    bool segments = trained->config.data.segments;
    for (int i = 0; i < MAX_FLAGS; i++) {
        const char *name = arguments->command->flags[i].name;
        if (arguments->flags[i] && !key_matches(name, "ema") &&
            key_matches(name, "@(out|overlay|tile|force)") != segments)
            return BAD_INPUT(error, "--%s is for %s; leave it out%s", name,
                             segments ? "a classifier, and this model segments images"
                                      : "a U-Net, and this model is a classifier",
                             segments ? "" : ", and redirect the table that is printed");
    }
    return STATUS_OK;
}

static Status predict(Predictor *predictor, Trained *trained, const Arguments *arguments,
                      World *world, Error *error) {
    double top = 1;
    TRY(flag_number(arguments, "top", 1, INT_MAX, true, &top, error));
    TRY(trained_open(trained, arguments->words.items[0], &arguments->overrides, world, error));
    TRY(check_flags(trained, arguments, error));
    if (flag_value(arguments, "ema"))
        TRY(trained_take_average(trained, error));
    Strings paths = {arguments->words.items + 1, arguments->words.count - 1};
    return trained->config.data.segments
               ? segment(trained, &paths, arguments, error)
               : classify(predictor, trained, &paths, arguments, (int)top, error);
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
               "Add a column for each of the classifier's inputs: the image's embedding."},
              {"ema", NULL, "Take the moving average that optim.ema kept."},
              {"out", "DIR", "For a U-Net: write each image's mask as DIR/STEM.png."},
              {"overlay", NULL, "Also write DIR/STEM.overlay.png, the mask over the image."},
              {"tile", "N",
               "Segment N×N pixels at a time at most. By default, what fits into 2 GB."},
              FORCE_FLAG},
    .summary = "Classifies or segments new images. It takes files, folders or data sets, and "
               "prints CSV: path,class,probability. With a U-Net, it writes their masks.",
    .run = run,
    .alone = true,
};
