#include "cli/cli.h"
#include "infer/trained.h"
#include "tasks/predictor.h"
#include "tasks/task.h"

#include <limits.h>

static const char KEYS[] =
    "data.resize, data.size, data.val_resize, data.val_size, data.interpolation, "
    "data.crop_rounding, data.mean, data.std, data.exif_orientation, data.background, "
    "data.classes, data.skip_unreadable, data.images, data.image_folder, data.split, "
    "data.split_column, data.layout, run.threads, run.isa, run.precision, run.max_resident";

static Status check_flags(const Task *task, const Arguments *arguments, Error *error) {
    for (int i = 0; i < MAX_FLAGS; i++) {
        const char *name = arguments->command->flags[i].name;
        if (!arguments->flags[i] || key_matches(name, task->predict_flags))
            continue;
        for (int other = 0; task_at(other); other++)
            if (key_matches(name, task_at(other)->predict_flags))
                return BAD_INPUT(error, "--%s is for %s, and this model %s", name,
                                 task_at(other)->model_name, task->refuses_flag);
    }
    return STATUS_OK;
}

static Status run(const Arguments *arguments, World *world, Error *error) {
    double top = 1, tile = 0;
    TRY(flag_number(arguments, "top", 1, INT_MAX, true, &top, error));
    SCOPED(trained_close) Trained trained = {0};
    TRY(trained_open(&trained, arguments->words.items[0], &arguments->overrides, world, error));
    TRY(trained_check_measured(&trained, error));
    TRY(check_flags(task_of(trained.job.config), arguments, error));
    TRY(flag_number(arguments, "tile", SMALLEST_TILE_SIDE, 1e6, true, &tile, error));
    if (flag_value(arguments, "ema"))
        TRY(trained_take_average(&trained, error));
    PredictRequest request = {.paths = {arguments->words.items + 1, arguments->words.count - 1},
                              .keys = arguments->keys,
                              .table = stdout,
                              .top = (int)top,
                              .logits = flag_value(arguments, "logits"),
                              .features = flag_value(arguments, "features"),
                              .heatmap = flag_value(arguments, "heatmap"),
                              .overlay = flag_value(arguments, "overlay"),
                              .probabilities = flag_value(arguments, "probabilities"),
                              .out = flag_value(arguments, "out"),
                              .tile_side = (int)tile};
    return predict(&trained, &request, error);
}

const Command PREDICT_COMMAND = {
    "predict",
    {"CHECKPOINT", "PATH"},
    .repeats_last = true,
    .takes_overrides = true,
    .only_keys = KEYS,
    .flags = {{"top", "K", "Give the K likeliest classes, each with its probability."},
              {"logits", NULL, "Add a column for each class's logit."},
              {"features", NULL, "Add the classifier's inputs: the image's embedding."},
              {"ema", NULL, "Take the moving average that optim.ema kept."},
              {"heatmap", NULL, "Write the prediction's Grad-CAM as DIR/STEM.heatmap.png."},
              {"out", "DIR", "For heat maps, or for masks: DIR/STEM.png."},
              {"overlay", NULL, "Also write DIR/STEM.overlay.png, the mask over the image."},
              {"probabilities", NULL, "Also write DIR/STEM.pK.png for each class K; 65535 is 1."},
              {"tile", "N", "Segment N×N pixels at a time; by default, what fits in 2 GB."},
              FORCE_FLAG},
    .summary = "Applies a model to new images. It prints CSV with each one's class, tags or "
               "numbers, or writes their masks. PATH is a file, folder or data set.",
    .run = run,
    .alone = true,
};
