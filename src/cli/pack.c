#include "data/pack.h"
#include "base/arena.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "cli/cli.h"
#include "data/output_kinds.h"
#include "train/job.h"
#include "train/progress.h"

#include <stdlib.h>

/* clang-format off */
static const char *const KEYS[] = {
    "data.resize", "data.size", "data.interpolation", "data.crop_rounding", "data.channels",
    "data.background", "data.exif_orientation", "data.skip_unreadable", "data.classes",
    "data.layout", "data.images", "data.labels", "data.image_folder", "data.split",
    "data.split_column", "data.group_by", "data.ignore_label", "data.synthetic.*",
    "model.decoder", "run.threads", "run.cache_mb", NULL};
/* clang-format on */

static Status pack(const Job *job, DataConfig *config, const char *source, const char *path,
                   Error *error) {
    Progress progress = progress_start(log_current().notices);
    DataRequest request = {.cache_mb = job->config->run.cache_mb,
                           .threads = job->threads,
                           .progress = {progress_of_task, &progress}};
    Packed packed;
    Status status = data_pack(config, &request, path, &packed, error);
    progress_clear(&progress);
    if (status == STATUS_OK)
        printf("packed %s into %s: %d examples of %dx%dx%d, %d bits, %d classes\n", source, path,
               packed.count, packed.shape.height, packed.shape.width, packed.shape.channels,
               packed.bits, packed.classes);
    return status;
}

static Status run(const Arguments *arguments, World *world, Error *error) {
    const char *source = arguments->words.items[0];
    SCOPED(config_free) Config config = {0};
    SCOPED(job_close) Job job = {0};
    /* A path need not be valid YAML, so it is set afterwards. */
    char *text = arena_text(
        "%s%s", is_synthetic(source) ? "data.train: synthetic\n" : "",
        /* The keys for masks apply only to a model that segments. */
        strings_find(&arguments->keys, "data.ignore_label") >= 0 ? "model.decoder: unet" : "");
    TRY(config_parse(&config, text, "pack", &arguments->overrides, error));
    free(config.data.train);
    config.data.train = format_text("%s", source);
    config.model.decoder = DECODER_NONE; /* only the data is opened */
    TRY(job_start(&job, &config, world, error));
    return pack(&job, &config.data, source, arguments->words.items[1], error);
}

const Command PACK_COMMAND = {
    "pack",
    {"SOURCE", "OUT.h5"},
    .takes_overrides = true,
    .only_keys = KEYS,
    .flags = {FORCE_FLAG},
    .writes = &PACKED_OUTPUT,
    .summary = "Checks any data source and writes it as one HDF5 data set.",
    .run = run,
    .alone = true,
};
