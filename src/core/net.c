#include "core/net.h"

#include "core/machine.h"
#include "core/memory.h"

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
    layer->input = input;
    return layer;
}

void net_free(Net *net) {
    for (int i = 0; i < net->count; i++) {
        free(net->layers[i]->name);
        free(net->layers[i]);
    }
    free(net->layers);
    free(net->arena);
    *net = (Net){0};
}

int net_count_readers(const Layer *layer) {
    const Net *net = layer->net;
    int readers = 0;
    for (int i = layer->index + 1; i < net->count; i++)
        readers += (net->layers[i]->input == layer) + (net->layers[i]->skip == layer);
    return readers;
}

void net_forward(Net *net, const Chunk *chunk) {
    for (int i = 1; i < net->count; i++) {
        Layer *layer = net->layers[i];
        if (layer->folded)
            continue;
        double start = machine_seconds();
        layer->type->forward(layer, chunk);
        net->seconds[layer->type->phase] += machine_seconds() - start;
    }
}

void net_backward(Net *net, const Chunk *chunk) {
    for (int i = net->count - 1; i > 0; i--) {
        Layer *layer = net->layers[i];
        if (!layer->runs_backward)
            continue;
        double start = machine_seconds();
        layer->type->backward(layer, chunk);
        net->seconds[layer->type->phase] += machine_seconds() - start;
    }
}
