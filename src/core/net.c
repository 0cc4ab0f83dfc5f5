#include "core/net.h"

#include "base/machine.h"
#include "base/memory.h"
#include "core/layers/layers.h"

#include <stdlib.h>

static Layer *append(Net *net, size_t size, const char *name, Shape shape) {
    Layer *layer = allocate(1, size);
    *layer =
        (Layer){.net = net, .shape = shape, .name = format_text("%s", name), .index = net->count};
    net->layers = reallocate(net->layers, net->count + 1, sizeof(Layer *));
    return net->layers[net->count++] = layer;
}

Layer *net_begin(Net *net, const NetSettings *settings, Registry *registry, Shape input,
                 Error *error) {
    *net = (Net){.settings = *settings, .registry = registry, .error = error};
    static const LayerType TYPE = {.kind = LAYER_IMAGES};
    Layer *images = append(net, sizeof(Layer), "images", input);
    images->type = &TYPE;
    return images;
}

void *net_add(Layer *input, const LayerType *type, size_t size, const char *name, Shape shape) {
    Layer *layer = append(input->net, size, name, shape);
    layer->type = type;
    layer_add_input(layer, input);
    layer->precision = input->precision;
    return layer;
}

void layer_add_input(Layer *layer, Layer *input) {
    if (!input)
        return;
    layer->inputs = reallocate(layer->inputs, layer->input_count + 1, sizeof(LayerInput));
    layer->inputs[layer->input_count++] = (LayerInput){.layer = input};
}

void net_free(Net *net) {
    for (int i = 0; i < net->count; i++) {
        free(net->layers[i]->name);
        free(net->layers[i]->inputs);
        free(net->layers[i]);
    }
    free(net->layers);
    free(net->arena);
    *net = (Net){0};
}

int net_count_readers_after(const Layer *layer, const Layer *after) {
    const Net *net = layer->net;
    int readers = 0;
    for (int i = after->index + 1; i < net->count; i++)
        for (int n = 0; n < net->layers[i]->input_count; n++)
            readers += net->layers[i]->inputs[n].layer == layer;
    return readers;
}

static void run_timed(void (*pass)(Layer *, const Chunk *), Layer *layer, const Chunk *chunk) {
    double start = machine_seconds();
    pass(layer, chunk);
    /* A layer runs the convolution that is folded into it, and that takes nearly all the time. */
    const Layer *working = input_of(layer)->folded ? input_of(layer) : layer;
    layer->net->seconds[working->type->phase] += machine_seconds() - start;
}

void net_forward(Net *net, const Chunk *chunk) {
    for (int i = 1; i < net->count; i++) {
        Layer *layer = net->layers[i];
        layer->output = layer->first_output;
        if (!layer->folded)
            run_timed(layer->type->forward, layer, chunk);
    }
}

static void recompute_before(const Layer *reader, const Chunk *chunk) {
    for (int i = 1; i < reader->index; i++) {
        Layer *layer = reader->net->layers[i];
        if (layer->recomputed_before != reader->index)
            continue;
        layer->output = layer->second_output;
        run_timed(layer->type->recompute, layer, chunk);
    }
}

/* Tensors lie in the order of their layers, and these two kinds hold nearly all the values. */
static void report_gradients(const Layer *layer, const Chunk *chunk) {
    const ConvLayer *conv = as_conv(layer);
    const LinearLayer *linear = as_linear(layer);
    const Tensor *weight = conv ? conv->weight : linear ? linear->weight : NULL;
    if (chunk->gradients_done && tensor_is_trainable(weight))
        chunk->gradients_done(chunk->context, weight->offset);
}

/* d(x + skip)/d(skip) = 1. Usually dy's buffer is the skip's gradient, and nothing is to do. */
static void add_to_skips_gradient(Layer *layer, const Chunk *chunk) {
    enum { BLOCK = 1024 };
    size_t size = chunk->examples * shape_size(layer->shape);
#pragma omp parallel for
    for (size_t first = 0; first < size; first += BLOCK) {
        real dy[BLOCK];
        size_t count = size - first < BLOCK ? size - first : BLOCK;
        kernels_of(layer)->to_reals(dy, false, value_at(layer, layer->gradient, first), count);
        kernels_of(layer)->from_reals(value_at(layer, skip_of(layer)->gradient, first), true, dy,
                                      count);
    }
}

void net_backward(Net *net, const Chunk *chunk) {
    for (int i = net->count - 1; i > 0; i--) {
        Layer *layer = net->layers[i];
        if (!layer->runs_backward)
            continue;
        recompute_before(layer, chunk);
        run_timed(layer->type->backward, layer, chunk);
        if (skip_of(layer) && layer->inputs[1].adds_gradient)
            run_timed(add_to_skips_gradient, layer, chunk);
        report_gradients(layer, chunk);
    }
}
