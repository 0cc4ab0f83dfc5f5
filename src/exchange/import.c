#include "exchange/import.h"

#include "core/memory.h"
#include "data/mean_std.h"
#include "data/transforms/geometry.h"
#include "exchange/state.h"

#include <limits.h>
#include <stdio.h>

typedef struct {
    const char *path;
    Checkpoint weights;
    Config *config;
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
    ModelConfig config = import->config->model;
    int nearest = config.arch, fewest = INT_MAX;
    for (config.arch = 0; architecture_names(config.arch); config.arch++) {
        Model model;
        Status status = model_sketch(&model, &config, &import->config->norm, &(Error){0});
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
    const DataConfig *data = &import->config->data;
    Shape stored = import->weights.info.input;
    int features = length_of(import, "fc1.weight", 1), channels = max_int(data->channels, 1);
    if (size_is_set(data->size))
        return shape_cut((Shape){.channels = channels}, data->size);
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

static Status load(Import *import, const Strings *overrides, Error *error) {
    Config *config = import->config;
    TRY(weights_read(&import->weights, import->path, error));
    const char *stored = import->weights.info.config;
    TRY(config_parse(config, stored ? stored : "", import->path, overrides, error));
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

static void fill_checkpoint(Checkpoint *checkpoint, const Import *import) {
    const Model *model = &import->model;
    const DataConfig *data = &import->config->data;
    const Strings *names = &import->weights.info.class_names;
    CheckpointInfo *info = &checkpoint->info;
    *info = (CheckpointInfo){.best_top1 = -1,
                             .config = config_dump_for_checkpoint(import->config),
                             .input = model->input};
    for (int i = 0; i < model->classes; i++) {
        char number[16];
        snprintf(number, sizeof number, "%d", i);
        strings_append(&info->class_names,
                       names->count == model->classes ? names->items[i] : number);
    }
    for (int i = 0; i < data->mean.count; i++) {
        numbers_append(&info->mean, data->mean.values[i]);
        numbers_append(&info->std, data->std.values[i]);
    }
    for (int i = 0; i < model->registry.count; i++) {
        const Tensor *tensor = model->registry.tensors[i];
        Section section = tensor->role == ROLE_PARAMETER ? SECTION_PARAMETERS : SECTION_BUFFERS;
        arrays_append(&checkpoint->sections[section],
                      tensor_to_array(tensor, model->registry.weights));
    }
}

Status import_weights(Checkpoint *checkpoint, Config *config, const char *path,
                      const Strings *overrides, Error *error) {
    *checkpoint = (Checkpoint){.format_version = CHECKPOINT_FORMAT_VERSION};
    *config = (Config){0};
    Import import = {.path = path, .config = config};
    Status status = load(&import, overrides, error);
    if (status == STATUS_OK)
        fill_checkpoint(checkpoint, &import);
    checkpoint->checksum = weights_fingerprint(checkpoint); /* for the ranks to compare */
    registry_free(&import.model.registry);
    checkpoint_free(&import.weights);
    return status;
}
