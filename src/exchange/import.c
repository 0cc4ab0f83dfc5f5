#include "exchange/import.h"

#include "base/arena.h"
#include "base/memory.h"
#include "data/labels/classes.h"
#include "data/scale.h"
#include "data/transforms/geometry.h"
#include "exchange/pretrained.h"

#include <stdlib.h>
#include <string.h>

/* A ResNet's weights do not tell the size of their images, which is then stored as 0 × 0. */
static Shape input_shape(const Pretrained *pretrained, const DataConfig *data) {
    const Array *first = pretrained_stem(pretrained);
    Shape stored = pretrained->weights.info.input, any = {.channels = max_int(data->channels, 1)};
    if (size_is_set(data->size))
        return shape_cropped(any, data->size);
    if (stored.height > 0 && stored.width > 0)
        return (Shape){stored.height, stored.width, any.channels};
    bool is_mlp = first && first->rank == 2 && first->shape[1];
    return is_mlp ? (Shape){1, 1, first->shape[1]} : any;
}

/* A file from Cohort has its config. Any other starts from the defaults, under a model.init that
 * leaves the same keys to the weights as it does in training. */
static Status configure(Config *config, Pretrained *pretrained, const Strings *overrides,
                        bool will_measure, Error *error) {
    CheckpointInfo *info = &pretrained->weights.info;
    char *text = arena_text("%s", info->config ? info->config : "model.init: weights");
    char *derived = strstr(text, "\nderived:\n"); /* which matters only to a resume */
    if (derived)
        derived[1] = '\0';
    TRY(config_parse(config, text, pretrained->path, overrides, error));
    TRY(config_take_history(config, &info->history, pretrained->path, error));
    bool blends = config->eval.stats.kinds[0] == STATS_ADAPT; /* with the stored statistics */
    pretrained->will_be_measured = will_measure && !blends &&
                                   config_is_override(config, "norm.type") &&
                                   norm_kind(config->norm.type)->has_buffers;
    TRY(pretrained_configure(config, pretrained, USE_AS_IS, error));
    if (!info->config) {
        free(config->model.init);
        config->model.init = NULL;
    }
    return STATUS_OK;
}

static Status count_classes(Config *config, Pretrained *pretrained, Error *error) {
    ModelConfig *model = &config->model;
    Strings *names = &pretrained->weights.info.class_names;
    bool is_given = config_is_override(config, "model.classes");
    bool is_binary = !task_has_targets(model->task); /* if it has one output */
    bool keeps_one = is_binary && model->net && blueprint_head(model->net)->out_channels == 1;
    if (is_binary && pretrained_outputs(pretrained) == 1 && !keeps_one &&
        (!is_given || model->classes == 2))
        pretrained_make_binary(pretrained);
    int classes = pretrained->classes ? pretrained->classes
                  : keeps_one         ? 2
                                      : pretrained_outputs(pretrained);
    if (!is_given)
        model->classes = classes;
    if (keeps_one && classes == 2 && names->count == 1)
        strings_free(names);
    if (names->count && names->count != classes && !config->data.classes.count)
        return BAD_INPUT(error,
                         "%s has %d class names for %d outputs; give the names with data.classes",
                         pretrained->path, names->count, classes);
    if (!model->classes)
        return BAD_INPUT(error, "%s: %s.weight is missing or has no rows; is it the right file?",
                         pretrained->path, model_head_layer(model));
    return classes_name_outputs(names, model->classes, &config->data, error);
}

/* The release and the fingerprints prove that data.val_fraction holds out what training did. */
static void describe(CheckpointInfo *info, const CheckpointInfo *source, Config *config) {
    info->began_with = config->began_with = source->began_with;
    info->train_fingerprint = source->train_fingerprint;
    info->val_fingerprint = source->val_fingerprint;
    info->trained_on = hashes_copy(&source->trained_on);
    info->history = source->history ? format_text("%s", source->history) : NULL;
    for (int i = 0; i < source->class_names.count; i++) {
        strings_append(&info->class_names, source->class_names.items[i]);
        if (source->class_values.count == source->class_names.count)
            numbers_append(&info->class_values, source->class_values.values[i]);
    }
    /* A checkpoint has a mean and a std for each channel, where the config may have one for all. */
    Numbers *given[] = {&config->data.mean, &config->data.std}, *kept[] = {&info->mean, &info->std};
    for (int i = 0; i < COUNT_OF(given); i++)
        for (int c = 0; c < config->data.channels; c++) {
            if (c == given[i]->count)
                numbers_append(given[i], given[i]->values[0]);
            numbers_append(kept[i], given[i]->values[c]);
        }
    info->config = config_dump_for_checkpoint(config);
}

Status import_weights(Checkpoint *checkpoint, Config *config, const char *path,
                      const Strings *overrides, bool will_measure, bool *leaves_norm_open,
                      Error *error) {
    *checkpoint = (Checkpoint){CHECKPOINT_FORMAT_VERSION, .info.best_top1 = -1};
    *config = (Config){0};
    *leaves_norm_open = false;
    SCOPED(pretrained_free) Pretrained pretrained = {0};
    TRY(pretrained_read(&pretrained, path, error));
    Status status = configure(config, &pretrained, overrides, will_measure, error);
    *leaves_norm_open = pretrained.leaves_norm_open;
    TRY(status);
    TRY(count_classes(config, &pretrained, error));
    Shape input = checkpoint->info.input = input_shape(&pretrained, &config->data);
    config->data.channels = input.channels;
    if (config->model.net && !input.height && !blueprint_takes_any_size(config->model.net))
        return BAD_INPUT(error, "%s does not say which image size its net flattens; set data.size",
                         path);
    TRY(config_check(config, error));
    SCOPED(model_free) Model model = {0};
    TRY(model_declare(&model, &config->model, &config->norm, input, config->model.classes, error));
    TRY(pretrained_fill(&model, &pretrained, error));
    TRY(mean_std_check(&config->data, input.channels, error));

    describe(&checkpoint->info, &pretrained.weights.info, config);
    for (int i = 0; i < model.registry.count; i++) {
        const Tensor *tensor = model.registry.tensors[i];
        Section section = tensor->role == ROLE_PARAMETER ? SECTION_PARAMETERS : SECTION_BUFFERS;
        arrays_append(&checkpoint->sections[section],
                      tensor_to_array(tensor, model.registry.weights));
    }
    checkpoint->checksum = weights_fingerprint(checkpoint); /* for the ranks to compare */
    return STATUS_OK;
}
