#include "cli/cli.h"
#include "core/memory.h"
#include "data/mean_std.h"
#include "exchange/state.h"
#include "io/files.h"

#include <limits.h>
#include <stdlib.h>

/* What describes the model, and what later commands take from the checkpoint. */
static const char *const KEYS[] = {"model.arch",
                                   "model.classes",
                                   "model.blocks",
                                   "model.width",
                                   "model.preact",
                                   "model.dropout",
                                   "model.zero_init_residual",
                                   "norm.*",
                                   "batch.*",
                                   "data.*",
                                   "eval.*",
                                   NULL};

typedef struct {
    const char *path;
    Checkpoint weights;
    Config config;
    Model model;
} Import;

/* Length of an axis of a tensor in the file, or 0. */
static int length_of(const Import *import, const char *name, int axis) {
    const Array *array = arrays_find(&import->weights.sections[SECTION_PARAMETERS], name);
    return array && axis < array->rank ? array->shape[axis] : 0;
}

/* How many names only one of the model and the file has. */
static int count_strangers(const Registry *registry, const Arrays *sections) {
    int count = registry->count;
    for (Section section = SECTION_PARAMETERS; section <= SECTION_BUFFERS; section++)
        for (int i = 0; i < sections[section].count; i++)
            count += registry_find(registry, sections[section].items[i].name) ? -1 : 1;
    return count;
}

/* The nearest one rather than an exact match, so that loading can name what is wrong. */
static int nearest_architecture(const Import *import) {
    ModelConfig config = import->config.model;
    int nearest = config.arch, fewest = INT_MAX;
    for (config.arch = 0; architecture_names(config.arch); config.arch++) {
        Model model;
        Status status = model_sketch(&model, &config, &import->config.norm, &(Error){0});
        int strangers = count_strangers(&model.registry, import->weights.sections);
        if (status == STATUS_OK && strangers < fewest) {
            nearest = config.arch;
            fewest = strangers;
        }
        registry_free(&model.registry);
    }
    return nearest;
}

/* A ResNet's weights do not tell the size of their images, which is then stored as 0 × 0. */
static Shape input_shape(const Import *import) {
    const DataConfig *data = &import->config.data;
    Shape stored = import->weights.info.input;
    int features = length_of(import, "fc1.weight", 1), channels = max_int(data->channels, 1);
    if (data->size)
        return (Shape){data->size, data->size, channels};
    if (stored.height > 0 && stored.width > 0)
        return (Shape){stored.height, stored.width, channels};
    return features ? (Shape){1, 1, features} : (Shape){0, 0, channels};
}

static Status settle_normalisation(DataConfig *data, const char *path, Error *error) {
    if (!data->mean.count || !data->std.count)
        return BAD_INPUT(error,
                         "%s does not say how its input was normalised; set data.mean and "
                         "data.std",
                         path);
    TRY(mean_std_check(data, data->channels, error));
    Numbers *lists[] = {&data->mean, &data->std};
    for (int i = 0; i < COUNT_OF(lists); i++)
        while (lists[i]->count < data->channels)
            numbers_append(lists[i], lists[i]->values[0]);
    return STATUS_OK;
}

static Status load(Import *import, const Arguments *arguments, Error *error) {
    Config *config = &import->config;
    TRY(weights_read(&import->weights, import->path, error));
    const char *stored = import->weights.info.config;
    TRY(config_parse(config, stored ? stored : "", import->path, &arguments->overrides, error));
    if (config_origin(config, "model.arch") == ORIGIN_DEFAULT)
        config->model.arch = nearest_architecture(import);
    if (config_origin(config, "model.classes") != ORIGIN_OVERRIDE)
        config->model.classes = max_int(length_of(import, "fc.weight", 0), 1);
    TRY(state_adopt_input(config, &import->weights, import->path, error));
    Shape input = input_shape(import);
    config->data.channels = input.channels;
    TRY(config_check(config, error));
    TRY(model_declare(&import->model, &config->model, &config->norm, input, config->model.classes,
                      error));
    TRY(state_load(&import->model.registry, &import->weights, import->path, NULL, 0, error));
    return settle_normalisation(&config->data, import->path, error);
}

static Status save(Import *import, const char *path, Error *error) {
    Strings *names = &import->weights.info.class_names;
    if (names->count != import->model.classes)
        strings_free(names);
    while (names->count < import->model.classes) {
        char number[16];
        snprintf(number, sizeof number, "%d", names->count);
        strings_append(names, number);
    }
    CheckpointInfo info = {.best_top1 = -1,
                           .config = config_dump_for_checkpoint(&import->config),
                           .class_names = *names,
                           .input = import->model.input,
                           .mean = import->config.data.mean,
                           .std = import->config.data.std};
    CheckpointWriter *writer = checkpoint_create(path, &info);
    free(info.config);
    state_put(writer, &import->model.registry, NULL);
    return checkpoint_commit(writer, NULL, error);
}

static Status run(const Arguments *arguments, World *world, Error *error) {
    (void)world;
    Import import = {.path = arguments->words.items[0]};
    const char *out = arguments->words.items[1];
    TRY(file_check_output(out, import.path, error));
    Status status = load(&import, arguments, error);
    if (status == STATUS_OK)
        status = save(&import, out, error);
    if (status == STATUS_OK)
        printf("wrote %s: %s, %d classes, %zu parameters\n", out,
               choice_name(architecture_names, import.config.model.arch).text, import.model.classes,
               model_parameter_count(&import.model));
    registry_free(&import.model.registry);
    config_free(&import.config);
    checkpoint_free(&import.weights);
    return status;
}

const Command IMPORT_COMMAND = {
    "import",
    {"WEIGHTS", "OUT.h5"},
    .takes_overrides = true,
    .only_keys = KEYS,
    .summary = "Makes a checkpoint of a PyTorch state dict in safetensors, or of weights in HDF5.",
    .run = run,
    .alone = true,
};
