#include "exchange/export.h"

#include "base/arena.h"
#include "base/log.h"
#include "base/memory.h"
#include "config/values.h"
#include "core/layers/layers.h"
#include "data/index/history.h"
#include "exchange/fold.h"
#include "exchange/names.h"

#include <fnmatch.h>
#include <string.h>

/* A built-in model is folded whole or not at all, so that a plain twin can load it. */
static Status check_foldable(bool *folds, const Net *net, const ModelConfig *config,
                             const char *path, Error *error) {
    SCOPED(strings_free) Strings staying = {0};
    const char *reason = "it has no norms";
    int folded = 0;
    for (int i = 1; i < net->count; i++) {
        const NormLayer *norm = as_norm(net->layers[i]);
        folded += layer_can_fold(net->layers[i]);
        if (!norm || layer_can_fold(&norm->layer))
            continue;
        if (!staying.count && norm->uses_stored)
            reason = arena_text(
                "%s follows a sum or the like, and not a convolution that it alone reads",
                norm->layer.name);
        else if (!staying.count)
            reason = "its norm takes new statistics from each image, which fixed weights cannot do";
        strings_append(&staying, norm->layer.name);
    }
    *folds = folded && (config->net || !staying.count);
    if (!*folds && !config->standardize_weights)
        return BAD_INPUT(error, "%s cannot be folded: %s; leave out --fold", path, reason);
    if (!*folds)
        notice("%s: --fold standardises the weights, but the norms stay: %s", path, reason);
    else if (staying.count)
        notice("%s: --fold merges %d norm%s, and keeps %s: %s", path, folded, plural(folded),
               names_summary(&staying), reason);
    return STATUS_OK;
}

static bool has_ending(const char *path, const char *pattern) {
    return fnmatch(arena_text("*.%s", pattern), path, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

void warn_if_named_as_export(const char *checkpoint) {
    if (has_ending(checkpoint, "@(safetensors|onnx|pt|pth|bin)"))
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
        if (option->type == OPTION_PATH
                ? !is_synthetic(value_text(&copy, option))
                : option->type == OPTION_NAME && strchr(value_text(&copy, option), '/'))
            value_set_default(&copy, option);
    }
    return arena_keep(config_dump_for_checkpoint(&copy));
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
    metadata_put(metadata, "steps", steps);
    Fit merged = fits_merge(fits, count);
    json_t *keys =
        scales == size_is_set(merged.resize) ? arena_keep_json(fit_as_json(merged)) : NULL;
    const char *name;
    json_object_foreach (keys, name, value)
        metadata_put(metadata, name, json_incref(value));
    DataConfig decoding = packing_decoding(data);
    metadata_put(metadata, "background", json_string(background_names(decoding.background)));
    metadata_put(metadata, "exif_orientation", json_boolean(decoding.exif_orientation));
}

static json_t *describe(const Model *model, const Export *export) {
    CheckpointInfo info = export->checkpoint->info;
    info.config = public_config(export->config);
    json_t *metadata = weights_metadata(&info);
    metadata_put(metadata, "task",
                 json_string(choice_name(task_names, model_task(model->config) - 1).text));
    put_steps(metadata, &export->config->data, model->input);
    return metadata;
}

static Status write_safetensors(const Arrays *arrays, json_t *metadata, const Export *export,
                                Error *error) {
    for (int i = 0; i < arrays->count; i++)
        TRY(array_check_finite(&arrays->items[i], arrays->items[i].name, export->path, error));
    json_object_set_new(metadata, "format", json_string("pt")); /* for Hugging Face's loaders */
    TRY(safetensors_write(export->out, arrays, metadata, error));
    if (!has_ending(export->out, "safetensors"))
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

Status export_model(int *tensors, Model *model, const Export *export, Error *error) {
    SCOPED(net_free) Net net = {0};
    SCOPED(arrays_free) Arrays arrays = {0};
    TRY(model_build(model, &net, &(NetSettings){.mode = NET_INFER}, error));
    bool folds = false, is_onnx = has_ending(export->out, "onnx");
    if (export->fold)
        TRY(check_foldable(&folds, &net, model->config, export->path, error));
    const Registry *registry = &model->registry;
    for (int i = 0; i < registry->count; i++)
        if (!model->config->net || !is_idle_counter(registry->tensors[i], registry))
            arrays_append(&arrays, tensor_to_array(registry->tensors[i], registry->weights));
    fold_units(&arrays, model_head_layer(model->config), &export->config->data, &(DataConfig){0});
    if (is_onnx || export->fold)
        fold_net(&arrays, &net, is_onnx || folds);
    *tensors = arrays.count;
    json_t *metadata = describe(model, export);
    return is_onnx ? onnx_export(model, &net, &arrays, metadata, export->out, error)
                   : write_safetensors(&arrays, metadata, export, error);
}
