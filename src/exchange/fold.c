#include "exchange/fold.h"

#include "base/arena.h"
#include "core/layers/layers.h"
#include "io/weights/checkpoint.h"

#include <math.h>

static const Tensor *weight_of(const Layer *layer) {
    return as_conv(layer)     ? as_conv(layer)->weight
           : as_linear(layer) ? as_linear(layer)->weight
                              : NULL;
}

bool layer_is_conv_bias(const Layer *layer) {
    const ConvLayer *conv = layer->type->kind == LAYER_POINTWISE ? as_conv(input_of(layer)) : NULL;
    return conv && conv->bias && conv->bias == ((const PointwiseLayer *)layer)->bias;
}

/* The layer that the norm reads, or the convolution whose bias that is. */
static const Layer *source_of(const Layer *norm) {
    const Layer *before = input_of(norm);
    bool only_adds_bias = layer_is_conv_bias(before) && !before->activation && !skip_of(before);
    return only_adds_bias ? input_of(before) : before;
}

bool layer_can_fold(const Layer *layer) {
    return as_norm(layer) && as_norm(layer)->uses_stored && weight_of(source_of(layer)) &&
           net_count_readers(input_of(layer)) == 1;
}

Array *folded_bias(const Arrays *arrays, const Layer *layer) {
    return arrays_find(arrays, arena_text("%s.bias", layer->name));
}

/* The output channel of a weight's value. A transposed convolution has [in][out / groups][taps]. */
static size_t channel_of(const Layer *layer, const Array *weight, size_t index) {
    size_t row_size = array_size(weight) / weight->shape[0], row = index / row_size;
    if (!as_conv(layer) || !as_conv(layer)->spec.transposed)
        return row;
    size_t group = row / (weight->shape[0] / as_conv(layer)->spec.groups);
    return group * weight->shape[1] + index % row_size / (row_size / weight->shape[1]);
}

/* With k = γ / sqrt(variance + eps) for each output channel: W′ = k·W and b′ = k·(b − mean) + β. */
static void fold_norm(Arrays *arrays, const NormLayer *norm) {
    const Layer *layer = &norm->layer, *before = source_of(layer);
    int channels = layer->shape.channels;
    if (!folded_bias(arrays, before))
        arrays_append(
            arrays, array_create(arena_text("%s.bias", before->name), ELEMENT_REAL, 1, &channels));
    Array *weight = arrays_find(arrays, weight_of(before)->name),
          *bias = folded_bias(arrays, before);
    const double *mean = buffer_of(layer, norm->running_mean);
    const double *variance = buffer_of(layer, norm->running_var);
    double *k = arena_allocate(channels, sizeof *k);
    for (int c = 0; c < channels; c++) {
        double gamma = norm->gamma ? parameter_of(layer, norm->gamma)[c] : 1;
        double beta = norm->beta ? parameter_of(layer, norm->beta)[c] : 0;
        k[c] = gamma / sqrt(variance[c] + norm->settings.eps);
        array_set(bias, c, k[c] * (array_get(bias, c) - mean[c]) + beta);
    }
    for (size_t i = 0, size = array_size(weight); i < size; i++)
        array_set(weight, i, k[channel_of(before, weight, i)] * array_get(weight, i));
    const Tensor *merged[] = {norm->gamma, norm->beta, norm->running_mean, norm->running_var,
                              norm->counter};
    for (int i = 0; i < COUNT_OF(merged); i++) {
        Array *array = merged[i] ? arrays_find(arrays, merged[i]->name) : NULL;
        if (array)
            arrays_remove(arrays, array);
    }
}

static void standardize(Array *weight) {
    size_t size = array_size(weight) / weight->shape[0];
    for (size_t first = 0; first < array_size(weight); first += size) {
        double mean = 0, variance = 0;
        for (size_t i = first; i < first + size; i++)
            mean += array_get(weight, i) / size;
        for (size_t i = first; i < first + size; i++)
            variance += pow(array_get(weight, i) - mean, 2) / size;
        for (size_t i = first; i < first + size; i++)
            array_set(weight, i, (array_get(weight, i) - mean) / sqrt(variance + STANDARDIZE_EPS));
    }
}

void fold_net(Arrays *arrays, const Net *net, bool merges_norms) {
    for (int i = 1; i < net->count; i++) {
        const ConvLayer *conv = as_conv(net->layers[i]);
        if (conv && conv->spec.standardized)
            standardize(arrays_find(arrays, conv->weight->name));
        if (merges_norms && layer_can_fold(net->layers[i]))
            fold_norm(arrays, as_norm(net->layers[i]));
    }
}

void fold_units(Arrays *arrays, const char *head, const DataConfig *from, const DataConfig *to) {
    for (int is_bias = 0; is_bias < 2; is_bias++) {
        Array *array = arrays_find(arrays, arena_text("%s.%s", head, is_bias ? "bias" : "weight"));
        for (size_t i = 0; array && array->rank && i < array_size(array); i++) {
            int output = (int)(i / (array_size(array) / array->shape[0]));
            TargetScale old = target_scale(from, output), new = target_scale(to, output);
            double shift = is_bias * (old.mean - new.mean);
            if (old.std != new.std || old.mean != new.mean)
                array_set(array, i, (array_get(array, i) * old.std + shift) / new.std);
        }
    }
}
