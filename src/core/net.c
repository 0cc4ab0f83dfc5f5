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
    return append(net, sizeof(Layer), "images", input);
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

static void run_timed(void (*direction)(Layer *, const Chunk *), Layer *layer, const Chunk *chunk) {
    double start = machine_seconds();
    direction(layer, chunk);
    layer->net->seconds[layer->type->phase] += machine_seconds() - start;
}

void net_forward(Net *net, const Chunk *chunk) {
    for (int i = 1; i < net->count; i++)
        if (!net->layers[i]->folded)
            run_timed(net->layers[i]->type->forward, net->layers[i], chunk);
}

void net_backward(Net *net, const Chunk *chunk) {
    for (int i = net->count - 1; i > 0; i--)
        if (net->layers[i]->runs_backward)
            run_timed(net->layers[i]->type->backward, net->layers[i], chunk);
}
