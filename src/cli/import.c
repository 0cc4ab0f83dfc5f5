#include "exchange/import.h"
#include "cli/cli.h"
#include "exchange/export.h"

/* What describes the model, and what later commands take from the checkpoint. */
static const char KEYS[] =
    "model.arch, model.net, model.decoder, model.task, model.classes, model.blocks, model.width, "
    "model.preact, model.standardize_weights, model.dropout, model.zero_init_residual, norm.*, "
    "batch.*, data.*, eval.*";

static void print_summary(const char *out, const Checkpoint *checkpoint, const Config *config) {
    const Arrays *parameters = &checkpoint->sections[SECTION_PARAMETERS];
    size_t count = 0;
    for (int i = 0; i < parameters->count; i++)
        count += array_size(&parameters->items[i]);
    warn_if_named_as_export(out);
    printf("wrote %s: %s, %d classes, %zu parameters\n", out,
           config->model.net ? model_title(&config->model)
                             : choice_name(architecture_names, config->model.arch).text,
           config->model.classes, count);
}

static Status run(const Arguments *arguments, World *world, Error *error) {
    (void)world;
    const char *path = arguments->words.items[0], *out = arguments->words.items[1];
    SCOPED(checkpoint_free) Checkpoint checkpoint = {0};
    SCOPED(config_free) Config config = {0};
    TRY(import_weights(&checkpoint, &config, path, &arguments->overrides, false, &(bool){0},
                       error));
    TRY(checkpoint_write(&checkpoint, out, error));
    print_summary(out, &checkpoint, &config);
    return STATUS_OK;
}

const Command IMPORT_COMMAND = {
    "import",
    {"WEIGHTS", "OUT.h5"},
    .takes_overrides = true,
    .only_keys = KEYS,
    .flags = {FORCE_FLAG},
    .writes = &CHECKPOINT_OUTPUT,
    .summary =
        "Makes a checkpoint of weights from PyTorch. It takes a folder from cohort.save or the "
        "Hugging Face hub, safetensors or HDF5.",
    .run = run,
    .alone = true,
};
