#include "base/memory.h"
#include "cli/cli.h"
#include "data/output_kinds.h"
#include "data/pictures/picture.h"
#include "tasks/task.h"
#include "train/job.h"

#include <math.h>
#include <string.h>

static double class_size(const Dataset *set, int class) {
    return set->count ? set->class_sizes[class] : 0;
}

static void print_rows(const Data *data, const Config *config, const Numbers *rows,
                       const char *path) {
    printf("wrote %s, with a row for each of these %s:\n%8s%8s  %s\n", path,
           outputs_text(config, rows->count), "train", "val", task_of(config)->noun);
    for (int row = 0; row < rows->count; row++) {
        int class = (int)rows->values[row];
        printf("%8.0f%8.0f  %s\n", class_size(&data->train, class), class_size(&data->val, class),
               data->class_names.items[class]);
    }
}

/* Every class, since one that the training masks lack is worth seeing. */
static void print_pixel_shares(const Data *data, const char *path) {
    printf("wrote %s: each image, its mask, and the mask over the image\n"
           "the classes' shares of the pixels that count:\n%8s%8s  class\n",
           path, "train", "val");
    double train = 0, val = 0;
    for (int c = 0; c < data->classes; c++) {
        train += class_size(&data->train, c);
        val += class_size(&data->val, c);
    }
    for (int c = 0; c < data->classes; c++) {
        printf("%7.2f%%", 100 * class_size(&data->train, c) / fmax(train, 1));
        if (val)
            printf("%7.2f%%", 100 * class_size(&data->val, c) / val);
        printf("%*s  %s\n", val ? 0 : 8, val ? "" : "-", data->class_names.items[c]);
    }
}

/* The examples are the first epoch's, with the augmentations that they get in it. */
static Status run(const Arguments *arguments, World *world, Error *error) {
    const char *path = arguments->words.items[1], *ending = strrchr(path, '.');
    if (!ending || strcasecmp(ending, ".png") != 0)
        return BAD_INPUT(error, "preview writes a PNG file; end the name %s with .png", path);
    SCOPED(config_free) Config config = {0};
    SCOPED(job_close) Job job = {0};
    TRY(config_load(&config, arguments->words.items[0], &arguments->overrides, error));
    TRY(job_start(&job, &config, world, error));
    TRY(job_open_for_training(&job, &config, NULL, NULL, false, error));
    int *order = arena_allocate(job.data.train.count, sizeof *order);
    data_order(order, &job.data.train, config.data.order, config.data.class_run, config.train.seed,
               0);
    Draw draw = {order, .augment = true, .seed = config.train.seed,
                 .step_batch = step_batch(&config.batch)};
    SCOPED(numbers_free) Numbers rows = {0};
    TRY(data_preview(&job.data, &draw, path, &rows, error));
    const Data *data = &job.data;
    printf("%d training and %d validation examples of %dx%dx%d, in %s\n", data->train.count,
           data->val.count, data->shape.height, data->shape.width, data->shape.channels,
           outputs_text(&config, data->classes));
    if (task_of(&config)->labels_pixels)
        print_pixel_shares(data, path);
    else
        print_rows(data, &config, &rows, path);
    return STATUS_OK;
}

const Command PREVIEW_COMMAND = {
    "preview",
    {"CONFIG", "OUT.png"},
    .takes_overrides = true,
    .flags = {FORCE_FLAG},
    .writes = &PREVIEW_OUTPUT,
    .summary = "Checks the data and draws training examples as the net gets them.",
    .run = run,
    .alone = true,
};
