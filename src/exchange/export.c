#include "exchange/export.h"

#include "base/arena.h"
#include "base/log.h"
#include "base/memory.h"
#include "config/values.h"
#include "core/layers/layers.h"
#include "data/index/history.h"
#include "exchange/fold.h"
#include "exchange/names.h"
#include "exchange/onnx.h"
#include "exchange/units.h"
#include "io/weights/checkpoint.h"

#include <string.h>

/* Why some norm of this net cannot be folded, or NULL. Lists those norms, and counts the others. */
static const char *why_not_foldable(const Net *net, Strings *staying, int *folded) {
    const char *reason = NULL;
    for (int i = 1; i < net->count; i++) {
        const NormLayer *norm = as_norm(net->layers[i]);
        *folded += layer_can_fold(net->layers[i]);
        if (!norm || layer_can_fold(&norm->layer))
            continue;
        strings_append(staying, norm->layer.name);
        if (!reason)
            reason =
                !norm->uses_stored
                    ? "its norm takes new statistics from each image, which fixed weights cannot do"
                    : arena_text(
                          "%s follows a sum or the like, and not a convolution that it alone reads",
                          norm->layer.name);
    }
    return reason || *folded ? reason : "it has no norms";
}

static bool has_ending(const char *path, const char *ending) {
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, ending) == 0;
}

void warn_if_named_as_export(const char *checkpoint) {
    static const char *const ENDINGS[] = {".safetensors", ".onnx", ".pt", ".pth", ".bin"};
    for (int i = 0; i < COUNT_OF(ENDINGS); i++)
        if (has_ending(checkpoint, ENDINGS[i]))
            warning("%s is a Cohort checkpoint in HDF5, whatever its ending. End the name in .h5, "
                    "and use `cohort export` to get safetensors or ONNX",
                    checkpoint);
}

/* The config without any of the user's paths. */
static char *public_config(const Config *config) {
    SCOPED(config_free) Config copy = config_copy(config);
    numbers_free(&copy.data.target_mean); /* which are in the weights now */
    numbers_free(&copy.data.target_std);
    for (int i = 0; option_at(i); i++) {
        const Option *option = option_at(i);
        if (option->type != OPTION_PATH && option->type != OPTION_NAME)
            continue;
        const char *value = arena_keep(value_format(&copy, option));
        if (option->type == OPTION_PATH ? !is_synthetic(value) : strchr(value, '/') != NULL)
            value_set_default(&copy, option);
    }
    return arena_keep(config_dump_for_checkpoint(&copy));
}

/* Takes the value over. Metadata is text, so all but a text is written as JSON. */
static void put(json_t *metadata, const char *name, json_t *value) {
    arena_keep_json(value);
    const char *text = json_is_string(value) ? json_string_value(value)
                                             : arena_keep(json_dumps(value, JSON_ENCODE_ANY));
    json_object_set_new(metadata, arena_text("cohort.%s", name), json_string(text));
}

/* The steps that `predict` takes, from a file to the model's input. */
static void put_steps(json_t *metadata, const DataConfig *data, Shape input) {
    Fit fits[MAX_PACKINGS + 1];
    int count = model_steps(fits, data, input);
    json_t *steps = json_array(), *value;
    bool scales = false;
    for (int i = 0; i < count; i++) {
        json_array_append_new(steps, fit_as_json(fits[i]));
        scales |= size_is_set(fits[i].resize);
    }
    put(metadata, "steps", steps);
    Fit merged = fits_merge(fits, count);
    json_t *keys =
        scales == size_is_set(merged.resize) ? arena_keep_json(fit_as_json(merged)) : NULL;
    const char *name;
    json_object_foreach (keys, name, value)
        put(metadata, name, json_incref(value));
    DataConfig decoding = packing_decoding(data);
    put(metadata, "background", json_string(background_names(decoding.background)));
    put(metadata, "exif_orientation", json_boolean(decoding.exif_orientation));
}

static json_t *describe(const Model *model, const Export *export) {
    CheckpointInfo info = export->checkpoint->info;
    info.config = public_config(export->config);
    json_t *metadata = weights_metadata(&info);
    put(metadata, "task", json_string(choice_name(task_names, model_task(model->config) - 1).text));
    put_steps(metadata, &export->config->data, model->input);
    return metadata;
}

static Status write_safetensors(const Arrays *arrays, const Model *model, const Export *export,
                                Error *error) {
    for (int i = 0; i < arrays->count; i++)
        TRY(array_check_finite(&arrays->items[i], arrays->items[i].name, export->path, error));
    json_t *metadata = describe(model, export);
    json_object_set_new(metadata, "format", json_string("pt")); /* for Hugging Face's loaders */
    TRY(safetensors_write(export->out, arrays, metadata, error));
    if (!has_ending(export->out, ".safetensors"))
        warning("%s is a safetensors file, whatever its ending: read it with "
                "safetensors.torch.load_file, not torch.load. End the name in .safetensors, or in "
                ".onnx to get ONNX",
                export->out);
    return STATUS_OK;
}

/* A FrozenBatchNorm2d may have none, and nn.BatchNorm2d loads without it, even with strict=True. */
static bool is_idle_counter(const Tensor *tensor, const Registry *registry) {
    return tensor->role == ROLE_COUNTER && tensor->frozen &&
           registry->weights.buffers[tensor->offset] == 0;
}

static Status write_net(Arrays *arrays, const Net *net, const Model *model, const Export *export,
                        Error *error) {
    SCOPED(strings_free) Strings staying = {0};
    int folded = 0;
    const char *reason = export->fold ? why_not_foldable(net, &staying, &folded) : NULL;
    /* A built-in model is folded whole or not at all, so that a plain twin can load it. */
    bool folds = !reason || (model->config->net && folded),
         is_onnx = has_ending(export->out, ".onnx");
    if (!folds && !model->config->standardize_weights)
        return BAD_INPUT(error, "%s cannot be folded: %s; leave out --fold", export->path, reason);
    if (!folds)
        notice("%s: --fold standardises the weights, but the norms stay: %s", export->path, reason);
    else if (reason)
        notice("%s: --fold merges %d norm%s, and keeps %s: %s", export->path, folded,
               plural(folded), names_summary(&staying), reason);
    const Registry *registry = net->registry;
    for (int i = 0; i < registry->count; i++)
        if (!model->config->net || !is_idle_counter(registry->tensors[i], registry))
            arrays_append(arrays, tensor_to_array(registry->tensors[i], registry->weights));
    head_change_units(arrays, model_head_layer(model->config), &export->config->data,
                      &(DataConfig){0});
    if (is_onnx || export->fold)
        fold_standardization(arrays, net);
    if (is_onnx || (export->fold && folds))
        fold_norms(arrays, net);
    return is_onnx ? onnx_export(model, net, arrays, describe(model, export), export->out, error)
                   : write_safetensors(arrays, model, export, error);
}

Status export_model(int *tensors, Model *model, const Export *export, Error *error) {
    SCOPED(net_free) Net net = {0};
    SCOPED(arrays_free) Arrays arrays = {0};
    TRY(model_build(model, &net, &(NetSettings){.mode = NET_INFER}, error));
    TRY(write_net(&arrays, &net, model, export, error));
    *tensors = arrays.count;
    return STATUS_OK;
}
