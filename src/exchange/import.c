#include "exchange/import.h"

#include "base/arena.h"
#include "base/memory.h"
#include "config/config.h"
#include "data/labels/classes.h"
#include "data/scale.h"
#include "data/transforms/geometry.h"
#include "exchange/pretrained.h"
#include "exchange/recognise.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *path;
    bool will_measure;
    Pretrained pretrained;
    Config *config;
    Model model;
} Import;

/* A ResNet's weights do not tell the size of their images, which is then stored as 0 × 0. */
static Shape input_shape(const Import *import) {
    const DataConfig *data = &import->config->data;
    const Checkpoint *weights = &import->pretrained.weights;
    const Array *first = model_find_stem(import->config, &weights->sections[SECTION_PARAMETERS]);
    Shape stored = weights->info.input;
    int features = first && first->rank == 2 ? first->shape[1] : 0; /* an MLP's */
    int channels = max_int(data->channels, 1);
    if (size_is_set(data->size))
        return shape_cropped((Shape){.channels = channels}, data->size);
    if (stored.height > 0 && stored.width > 0)
        return (Shape){stored.height, stored.width, channels};
    return features ? (Shape){1, 1, features} : (Shape){0, 0, channels};
}

/* A checkpoint has a mean and a std for each channel, where the config may have one for all. */
static Status expand_mean_std(DataConfig *data, Error *error) {
    TRY(mean_std_check(data, data->channels, error));
    Numbers *lists[] = {&data->mean, &data->std};
    for (int i = 0; i < COUNT_OF(lists); i++)
        while (lists[i]->count < data->channels)
            numbers_append(lists[i], lists[i]->values[0]);
    return STATUS_OK;
}

/* A file from Cohort has its config. Any other starts from the defaults, under a model.init that
 * leaves the same keys to the weights as it does in training. */
static Status parse_config(Import *import, const Strings *overrides, Error *error) {
    const char *stored = import->pretrained.weights.info.config;
    char *text = arena_text("%s", stored ? stored : "model.init: weights");
    char *derived = strstr(text, "\nderived:\n"); /* which matters only to a resume */
    if (derived)
        derived[1] = '\0';
    return config_parse(import->config, text, import->path, overrides, error);
}

static Status count_classes(Import *import, Error *error) {
    Config *config = import->config;
    Pretrained *pretrained = &import->pretrained;
    bool is_given = config_is_override(config, "model.classes");
    bool is_binary = !task_has_targets(config->model.task); /* if it has one output */
    bool keeps_one =
        is_binary && config->model.net && blueprint_head(config->model.net)->out_channels == 1;
    if (is_binary && pretrained_outputs(pretrained) == 1 && !keeps_one &&
        (!is_given || config->model.classes == 2))
        pretrained_make_binary(pretrained);
    int classes = pretrained->classes ? pretrained->classes
                  : keeps_one         ? 2
                                      : pretrained_outputs(pretrained);
    if (!is_given)
        config->model.classes = classes;
    if (keeps_one && classes == 2 && pretrained->weights.info.class_names.count == 1)
        strings_free(&pretrained->weights.info.class_names);
    int names = pretrained->weights.info.class_names.count;
    if (names && names != classes && !config->data.classes.count)
        return BAD_INPUT(error,
                         "%s has %d class names for %d outputs; give the names with data.classes",
                         import->path, names, classes);
    if (!config->model.classes)
        return BAD_INPUT(error, "%s: %s.weight is missing or has no rows; is it the right file?",
                         import->path, pretrained->head);
    return STATUS_OK;
}

static Status load(Import *import, const Strings *overrides, Error *error) {
    Config *config = import->config;
    Pretrained *pretrained = &import->pretrained;
    TRY(pretrained_read(pretrained, import->path, error));
    TRY(parse_config(import, overrides, error));
    TRY(config_take_history(config, &pretrained->weights.info.history, import->path, error));
    bool blends = config->eval.stats.kinds[0] == STATS_ADAPT; /* with the stored statistics */
    pretrained->will_be_measured = import->will_measure && !blends &&
                                   config_is_override(config, "norm.type") &&
                                   norm_kind(config->norm.type)->has_buffers;
    TRY(pretrained_configure(config, pretrained, USE_AS_IS, error));
    if (!pretrained->weights.info.config) {
        free(config->model.init);
        config->model.init = NULL;
    }
    TRY(count_classes(import, error));
    TRY(classes_name_outputs(&pretrained->weights.info.class_names, config->model.classes,
                             &config->data, error));
    Shape input = input_shape(import);
    config->data.channels = input.channels;
    if (config->model.net && !input.height && !blueprint_takes_any_size(config->model.net))
        return BAD_INPUT(error, "%s does not say which image size its net flattens; set data.size",
                         import->path);
    TRY(config_check(config, error));
    TRY(model_declare(&import->model, &config->model, &config->norm, input, config->model.classes,
                      error));
    TRY(pretrained_fill(&import->model, pretrained, NULL, 0, error));
    return expand_mean_std(&config->data, error);
}

static void fill_checkpoint(Checkpoint *checkpoint, const Import *import) {
    const Model *model = &import->model;
    const DataConfig *data = &import->config->data;
    const CheckpointInfo *source = &import->pretrained.weights.info;
    const Strings *names = &source->class_names;
    CheckpointInfo *info = &checkpoint->info;
    /* The release and the fingerprints prove that data.val_fraction holds out what training did. */
    *info = (CheckpointInfo){.began_with = source->began_with,
                             .best_top1 = -1,
                             .input = model->input,
                             .train_fingerprint = source->train_fingerprint,
                             .val_fingerprint = source->val_fingerprint};
    import->config->began_with = source->began_with;
    info->trained_on = hashes_copy(&source->trained_on);
    info->history = source->history ? format_text("%s", source->history) : NULL;
    for (int i = 0; source->class_values.count == names->count && i < names->count; i++)
        numbers_append(&info->class_values, source->class_values.values[i]);
    info->config = config_dump_for_checkpoint(import->config);
    for (int i = 0; i < names->count; i++)
        strings_append(&info->class_names, names->items[i]);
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
                      const Strings *overrides, bool will_measure, bool *leaves_norm_open,
                      Error *error) {
    *checkpoint = (Checkpoint){.format_version = CHECKPOINT_FORMAT_VERSION};
    *config = (Config){0};
    Import import = {.path = path, .will_measure = will_measure, .config = config};
    Status status = load(&import, overrides, error);
    *leaves_norm_open = import.pretrained.leaves_norm_open;
    if (status == STATUS_OK)
        fill_checkpoint(checkpoint, &import);
    checkpoint->checksum = weights_fingerprint(checkpoint); /* for the ranks to compare */
    registry_free(&import.model.registry);
    pretrained_free(&import.pretrained);
    return status;
}
