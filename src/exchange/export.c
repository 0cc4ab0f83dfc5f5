#include "exchange/export.h"

#include "config/config.h"
#include "core/layers/layers.h"
#include "core/log.h"
#include "exchange/fold.h"
#include "exchange/onnx.h"
#include "exchange/state.h"
#include "io/tensors.h"

#include <strings.h>

/* --fold promises a model without norms. Returns why this net cannot become one, or NULL. */
static const char *why_not_foldable(const Net *net) {
    int norms = 0;
    for (int i = 1; i < net->count; i++) {
        const NormLayer *norm = as_norm(net->layers[i]);
        if (norm && !norm->uses_stored)
            return "its norm takes new statistics from each image, which fixed weights cannot do";
        if (norm && !layer_can_fold(&norm->layer))
            return "with model.preact a block's first norm follows a sum, not a convolution";
        norms += norm != NULL;
    }
    return norms ? NULL : "it has no norms";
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

/* As JSON: null, one number, or [height, width]. */
static json_t *size_text(Size size) {
    if (size.height)
        return json_sprintf("[%d, %d]", size.height, size.width);
    return size.side ? json_sprintf("%d", size.side) : json_string("null");
}

static Status write_onnx(Arrays *arrays, const Net *net, const Model *model, const Export *export,
                         Error *error) {
    fold_standardization(arrays, net);
    fold_norms(arrays, net);
    const DataConfig *data = export->data;
    json_t *metadata = weights_metadata(&export->checkpoint->info);
    json_object_set_new(metadata, "cohort.resize", size_text(data->resize));
    json_object_set_new(metadata, "cohort.size",
                        size_text(data->segments ? (Size){0} : data->size));
    json_object_set_new(metadata, "cohort.interpolation",
                        json_string(choice_name(interpolation_names, data->interpolation).text));
    json_object_set_new(metadata, "cohort.crop_rounding",
                        json_string(choice_name(crop_rounding_names, data->crop_rounding).text));
    Status status =
        onnx_export(net, arrays, model_takes_any_size(model), metadata, export->out, error);
    json_decref(metadata);
    return status;
}

static Status write_safetensors(Arrays *arrays, const Net *net, const Export *export,
                                Error *error) {
    if (export->fold) {
        fold_standardization(arrays, net);
        if (!why_not_foldable(net))
            fold_norms(arrays, net);
    }
    for (int i = 0; i < arrays->count; i++)
        TRY(array_check_finite(&arrays->items[i], arrays->items[i].name, export->path, error));
    TRY(weights_write(arrays, &export->checkpoint->info, export->out, error));
    if (!has_ending(export->out, ".safetensors"))
        warning("%s is a safetensors file, whatever its ending: read it with "
                "safetensors.torch.load_file, not torch.load. End the name in .safetensors, or in "
                ".onnx to get ONNX",
                export->out);
    return STATUS_OK;
}

static Status write_net(Arrays *arrays, const Net *net, const Model *model, const Export *export,
                        Error *error) {
    const char *reason = export->fold ? why_not_foldable(net) : NULL;
    if (reason && !model->config->standardize_weights)
        return BAD_INPUT(error, "%s cannot be folded: %s; leave out --fold", export->path, reason);
    if (reason)
        notice("%s: --fold standardises the weights, but the norms stay: %s", export->path, reason);
    const Registry *registry = net->registry;
    for (int i = 0; i < registry->count; i++)
        arrays_append(arrays, tensor_to_array(registry->tensors[i], registry->weights));
    return has_ending(export->out, ".onnx") ? write_onnx(arrays, net, model, export, error)
                                            : write_safetensors(arrays, net, export, error);
}

Status export_model(int *tensors, Model *model, const Export *export, Error *error) {
    const Checkpoint *checkpoint = export->checkpoint;
    if (export->ema && !checkpoint->sections[SECTION_EMA_PARAMETERS].count)
        return BAD_INPUT(error,
                         "%s has no moving average; leave out --ema, or train with optim.ema",
                         export->path);
    if (export->ema)
        TRY(state_load_average(&model->registry, model->registry.weights, checkpoint, export->path,
                               error));
    Net net;
    Arrays arrays = {0};
    Status status = model_build(model, &net, &(NetSettings){.mode = NET_INFER}, error);
    if (status == STATUS_OK)
        status = write_net(&arrays, &net, model, export, error);
    *tensors = arrays.count;
    arrays_free(&arrays);
    net_free(&net);
    return status;
}
