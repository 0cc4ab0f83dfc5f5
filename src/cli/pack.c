#include "data/pack.h"
#include "base/log.h"
#include "cli/cli.h"
#include "data/output_kinds.h"
#include "tasks/task.h"
#include "train/job.h"
#include "train/progress.h"

static const char KEYS[] =
    "data.resize, data.size, data.interpolation, data.crop_rounding, data.channels, "
    "data.background, data.exif_orientation, data.skip_unreadable, data.classes, data.layout, "
    "data.images, data.labels, data.image_folder, data.split, data.split_column, data.group_by, "
    "data.ignore_label, data.masks, data.synthetic.*, model.decoder, model.task, run.threads, "
    "run.cache_mb";

static Status run(const Arguments *arguments, World *world, Error *error) {
    bool encodes = flag_value(arguments, "encoded"), is_first = world->peers.rank == 0;
    if (!encodes && !is_first)
        return STATUS_OK;
    const char *source = arguments->words.items[0], *path = arguments->words.items[1];
    SCOPED(config_free) Config config = {0};
    TRY(config_for_packing(&config, source, &arguments->overrides, error));
    SCOPED(progress_clear) Progress progress = progress_start(log_current().notices);
    DataRequest request = {.cache_mb = config.run.cache_mb,
                           .threads = threads_start(config.run.threads),
                           .peers = encodes ? &world->peers : NULL,
                           .progress = {progress_of_task, &progress}};
    Packed packed;
    TRY(data_pack(&config.data, &request, path, encodes, &packed, error));
    progress_clear(&progress);
    const char *outputs = outputs_text(&config, packed.classes);
    if (encodes && is_first)
        printf("packed %s into %s: %d examples as they were encoded, %s\n", source, path,
               packed.count, outputs);
    else if (is_first)
        printf("packed %s into %s: %d examples of %dx%dx%d, %d bits, %s\n", source, path,
               packed.count, packed.shape.height, packed.shape.width, packed.shape.channels,
               packed.bits, outputs);
    return STATUS_OK;
}

const Command PACK_COMMAND = {
    "pack",
    {"SOURCE", "OUT.h5"},
    .takes_overrides = true,
    .only_keys = KEYS,
    .flags = {{"encoded", NULL, "Keep each file's own bytes and size, and work on all ranks."},
              FORCE_FLAG},
    .writes = &PACKED_OUTPUT,
    .summary = "Checks any data source and writes it as one HDF5 data set.",
    .run = run,
};
