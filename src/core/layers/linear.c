#include "core/kernels/blas.h"
#include "core/layers/layers.h"

#include <math.h>
#include <string.h>

static void forward(Layer *layer, const Chunk *chunk) {
    const LinearLayer *linear = (LinearLayer *)layer;
    for (int n = 0; linear->bias && n < chunk->examples; n++)
        memcpy(output_of(layer, n), parameter_of(layer, linear->bias),
               linear->outputs * sizeof(real));
    matrix_multiply(layer->output, linear->bias != NULL, input_of(layer)->output, AS_IS,
                    parameter_of(layer, linear->weight), AS_IS, chunk->examples, linear->outputs,
                    linear->inputs);
}

static void backward(Layer *layer, const Chunk *chunk) {
    const LinearLayer *linear = (LinearLayer *)layer;
    const real *dy = layer->gradient;
    real *dw = gradient_of(layer, linear->weight), *db = gradient_of(layer, linear->bias);
    if (dw)
        matrix_multiply(dw, true, input_of(layer)->output, TRANSPOSED, dy, AS_IS, linear->inputs,
                        linear->outputs, chunk->examples);
    for (int n = 0; db && n < chunk->examples; n++)
        for (int j = 0; j < linear->outputs; j++)
            db[j] += dy[(size_t)n * linear->outputs + j];
    if (input_of(layer)->gradient)
        matrix_multiply(input_of(layer)->gradient, layer->inputs[0].adds_gradient, dy, AS_IS,
                        parameter_of(layer, linear->weight), TRANSPOSED, chunk->examples,
                        linear->inputs, linear->outputs);
}

Layer *linear_layer(Layer *input, const char *name, int features, bool has_bias, double gain) {
    static const LayerType TYPE = {LAYER_LINEAR, NULL, forward, backward, .phase = PHASE_OTHER};
    input = cast_layer(input, PRECISION_FULL);
    LinearLayer *linear = net_add(input, &TYPE, sizeof *linear, name, (Shape){1, 1, features});
    Registry *registry = input->net->registry;
    linear->inputs = (int)shape_size(input->shape);
    linear->outputs = features;
    Initializer initial = {.uniform = gain / sqrt(linear->inputs)};
    /* PyTorch flattens channels first and we pixels first, so the pixels are the weight's taps. */
    linear->weight = registry_declare(registry, name,
                                      (Tensor){.name = "weight",
                                               .rank = 2,
                                               .shape = {features, linear->inputs},
                                               .taps = input->shape.height * input->shape.width,
                                               .initial = initial});
    if (has_bias)
        linear->bias = registry_declare(
            registry, name,
            (Tensor){.name = "bias", .rank = 1, .shape = {features}, .initial = initial});
    linear->layer.reads_input = tensor_is_trainable(linear->weight);
    linear->layer.trainable = linear->layer.reads_input || tensor_is_trainable(linear->bias);
    linear->layer.multiply_adds = (double)linear->inputs * features;
    return input->net->head = &linear->layer;
}
