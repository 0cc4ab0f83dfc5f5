#include "exchange/export.h"

#include "core/layers/layers.h"
#include "core/log.h"
#include "exchange/fold.h"
#include "exchange/state.h"
#include "io/tensors.h"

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

static bool standardizes_weights(const Net *net) {
    for (int i = 1; i < net->count; i++)
        if (as_conv(net->layers[i]) && as_conv(net->layers[i])->spec.standardized)
            return true;
    return false;
}

static Status write_net(Arrays *arrays, const Net *net, const CheckpointInfo *info,
                        const Export *export, Error *error) {
    const char *reason = export->fold ? why_not_foldable(net) : NULL;
    if (reason && !standardizes_weights(net))
        return BAD_INPUT(error, "%s cannot be folded: %s; leave out --fold", export->path, reason);
    if (reason)
        notice("%s: the weights are standardised, but no norm is folded: %s", export->path, reason);
    const Registry *registry = net->registry;
    for (int i = 0; i < registry->count; i++)
        arrays_append(arrays, tensor_to_array(registry->tensors[i], registry->weights));
    if (export->fold)
        fold_standardization(arrays, net);
    if (export->fold && !reason)
        fold_norms(arrays, net);
    for (int i = 0; i < arrays->count; i++)
        TRY(array_check_finite(&arrays->items[i], arrays->items[i].name, export->path, error));
    return weights_write(arrays, info, export->out, error);
}

Status export_model(int *tensors, Model *model, const Checkpoint *checkpoint, const Export *export,
                    Error *error) {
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
        status = write_net(&arrays, &net, &checkpoint->info, export, error);
    *tensors = arrays.count;
    arrays_free(&arrays);
    net_free(&net);
    return status;
}
