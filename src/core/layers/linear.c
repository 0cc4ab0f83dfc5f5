#include "core/kernels/blas.h"
#include "core/layers/pieces.h"

#include <math.h>
#include <string.h>

/* OpenBLAS runs on one thread. Where there are many, they share the layer as a 1×1 convolution.
 * Inference takes that way too, since it keeps the packed weights. */
static const ConvKernels *shared_kernels(const Layer *layer) {
    const NetSettings *settings = &layer->net->settings;
    bool gains = settings->threads > 2 || settings->mode == NET_INFER;
    return gains && !settings->rounds_as_before ? &settings->kernels.conv : NULL;
}

static ConvShape as_convolution(const LinearLayer *linear, int examples) {
    return (ConvShape){examples,
                       {1, 1, linear->inputs},
                       {1, 1, linear->outputs},
                       square_window(1, 1, 0),
                       .groups = 1};
}

static void plan(Layer *layer) {
    if (shared_kernels(layer))
        conv_reserve(layer, as_convolution((LinearLayer *)layer, 1), true);
}

static void forward(Layer *layer, const Chunk *chunk) {
    const LinearLayer *linear = (LinearLayer *)layer;
    const ConvKernels *shared = chunk->examples ? shared_kernels(layer) : NULL;
    ConvShape shape = as_convolution(linear, chunk->examples);
    const real *x = input_of(layer)->output, *w = parameter_of(layer, linear->weight);
    real *y = layer->output;
    for (int n = 0; linear->bias && n < chunk->examples; n++)
        memcpy(output_of(layer, n), parameter_of(layer, linear->bias),
               linear->outputs * sizeof(real));
    if (shared)
        conv_apply(layer, y, w, &(Epilogue){.skip = linear->bias ? y : NULL}, shape);
    else
        matrix_multiply(y, linear->bias != NULL, x, AS_IS, w, AS_IS, chunk->examples,
                        linear->outputs, linear->inputs);
}

static void backward(Layer *layer, const Chunk *chunk) {
    const LinearLayer *linear = (LinearLayer *)layer;
    const ConvKernels *shared = chunk->examples ? shared_kernels(layer) : NULL;
    ConvShape shape = as_convolution(linear, chunk->examples);
    const real *x = input_of(layer)->output, *w = parameter_of(layer, linear->weight),
               *dy = layer->gradient;
    real *dw = gradient_of(layer, linear->weight), *db = gradient_of(layer, linear->bias);
    real *dx = input_of(layer)->gradient;
    bool adds = layer->inputs[0].adds_gradient;
    if (dw && shared)
        shared->backward_weights(dw, x, dy, &shape, &layer->net->workspace);
    else if (dw)
        matrix_multiply(dw, true, x, TRANSPOSED, dy, AS_IS, linear->inputs, linear->outputs,
                        chunk->examples);
    for (int n = 0; db && n < chunk->examples; n++)
        for (int j = 0; j < linear->outputs; j++)
            db[j] += dy[(size_t)n * linear->outputs + j];
    if (dx && shared)
        shared->backward_data(dx, adds, dy, w, &shape, &layer->net->workspace);
    else if (dx)
        matrix_multiply(dx, adds, dy, AS_IS, w, TRANSPOSED, chunk->examples, linear->inputs,
                        linear->outputs);
}

Layer *linear_layer(Layer *input, const char *name, int features, bool has_bias, double gain) {
    static const LayerType TYPE = {LAYER_LINEAR, plan, forward, backward, .phase = PHASE_OTHER};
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
