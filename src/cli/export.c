#include "cli/cli.h"
#include "core/memory.h"
#include "exchange/state.h"
#include "io/files.h"
#include "io/tensors.h"
#include "train/trained.h"

#include <math.h>
#include <stdlib.h>

static Array *array_of(const Arrays *arrays, const Layer *layer, const char *part) {
    char *name = format_text("%s.%s", layer->name, part);
    Array *array = arrays_find(arrays, name);
    free(name);
    return array;
}

static void drop_layer(Arrays *arrays, const Layer *layer) {
    int kept = 0;
    for (int i = 0; i < arrays->count; i++)
        if (name_has_prefix(arrays->items[i].name, layer->name))
            array_free(&arrays->items[i]);
        else
            arrays->items[kept++] = arrays->items[i];
    arrays->count = kept;
}

/* With k = γ / sqrt(variance + eps) for each output channel: W′ = k·W and b′ = k·(b − mean) + β. */
static void fold_norm(Arrays *arrays, const Layer *norm, double eps) {
    int channels = norm->shape.channels;
    if (!array_of(arrays, norm->input, "bias")) {
        char *name = format_text("%s.bias", norm->input->name);
        arrays_append(arrays, array_create(name, ELEMENT_REAL, 1, &channels));
        free(name);
    }
    Array *weight = array_of(arrays, norm->input, "weight");
    Array *bias = array_of(arrays, norm->input, "bias");
    const Array *gamma = array_of(arrays, norm, "weight"), *beta = array_of(arrays, norm, "bias");
    const Array *mean = array_of(arrays, norm, "running_mean");
    const Array *variance = array_of(arrays, norm, "running_var");
    size_t row = array_size(weight) / channels;
    for (size_t c = 0; c < (size_t)channels; c++) {
        double k = array_get(gamma, c) / sqrt(array_get(variance, c) + eps);
        for (size_t i = c * row; i < (c + 1) * row; i++)
            array_set(weight, i, k * array_get(weight, i));
        array_set(bias, c, k * (array_get(bias, c) - array_get(mean, c)) + array_get(beta, c));
    }
    drop_layer(arrays, norm);
}

static const char *why_not_foldable(const Config *config) {
    if (config->norm.type == NORM_NONE)
        return "it has no norms";
    if (!norm_kind(config->norm.type)->has_buffers)
        return "its norm takes new statistics from each image, which fixed weights cannot do";
    if (config->model.preact)
        return "with model.preact a block's first norm follows a sum, not a convolution";
    return NULL;
}

static Status fold(Arrays *arrays, Job *job, const char *path, Error *error) {
    const char *reason = why_not_foldable(job->config);
    if (reason)
        return BAD_INPUT(error, "%s cannot be folded: %s; leave out --fold", path, reason);
    Net net;
    Status status = job_build_net(job, &net, NET_INFER, 0, error);
    for (int i = 1; status == STATUS_OK && i < net.count; i++)
        if (array_of(arrays, net.layers[i], "running_var"))
            fold_norm(arrays, net.layers[i], job->config->norm.eps);
    net_free(&net);
    for (int i = 0; status == STATUS_OK && i < arrays->count; i++)
        status = array_check_finite(&arrays->items[i], arrays->items[i].name, path, error);
    return status;
}

static Status export(Trained *trained, Arrays *arrays, const Arguments *arguments, Error *error) {
    const char *path = arguments->words.items[0], *out = arguments->words.items[1];
    const Registry *registry = &trained->job.model.registry;
    if (flag_value(arguments, "ema") && !trained->checkpoint.sections[SECTION_EMA_PARAMETERS].count)
        return BAD_INPUT(
            error, "%s has no moving average; leave out --ema, or train with optim.ema", path);
    if (flag_value(arguments, "ema"))
        TRY(state_load_average(registry, registry->weights, &trained->checkpoint, path, error));
    for (int i = 0; i < registry->count; i++)
        arrays_append(arrays, tensor_to_array(registry->tensors[i], registry->weights));
    if (flag_value(arguments, "fold"))
        TRY(fold(arrays, &trained->job, path, error));
    TRY(weights_write(arrays, &trained->checkpoint.info, out, error));
    printf("wrote %s: %d tensors\n", out, arrays->count);
    return STATUS_OK;
}

static Status run(const Arguments *arguments, World *world, Error *error) {
    const char *path = arguments->words.items[0];
    TRY(file_check_output(arguments->words.items[1], path, error));
    Trained trained;
    Arrays arrays = {0};
    Status status = trained_open(&trained, path, &arguments->overrides, world, error);
    if (status == STATUS_OK)
        status = export(&trained, &arrays, arguments, error);
    arrays_free(&arrays);
    trained_close(&trained);
    return status;
}

const Command EXPORT_COMMAND = {
    "export",
    {"CHECKPOINT", "OUT.safetensors"},
    .flags = {{"fold", NULL, "Merge each BatchNorm into the layer before it, which gains a bias."},
              {"ema", NULL, "Take the moving average that optim.ema kept."}},
    .summary = "Writes a checkpoint's weights as a PyTorch state dict.",
    .run = run,
    .alone = true,
};
