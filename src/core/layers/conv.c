#include "core/layers/layers.h"

#include <math.h>

static ConvShape conv_shape(const ConvLayer *conv, int examples) {
    return (ConvShape){examples,     conv->layer.input->shape, conv->layer.shape, conv->kernel,
                       conv->stride, conv->kernel / 2};
}

static void plan(Layer *layer) {
    /* A smaller chunk may need more scratch memory than a larger one, so try every size. */
    int most = SCRATCH_SETTLES + layer->input->shape.channels + layer->shape.channels;
    for (int examples = 1; examples <= min_int(most, layer->net->capacity); examples++) {
        ConvShape shape = conv_shape((ConvLayer *)layer, examples);
        net_reserve_scratch(layer->net, layer->net->settings.kernels.conv.scratch_size(&shape));
    }
}

void conv_run(Layer *conv, const Chunk *chunk, real *y, const Epilogue *epilogue) {
    ConvShape shape = conv_shape((ConvLayer *)conv, chunk->examples);
    conv->net->settings.kernels.conv.forward(y, conv->input->output,
                                             parameter_of(conv, ((ConvLayer *)conv)->weight),
                                             epilogue, &shape, &conv->net->workspace);
}

static void forward(Layer *layer, const Chunk *chunk) {
    conv_run(layer, chunk, layer->output, &(Epilogue){0});
}

static void backward(Layer *layer, const Chunk *chunk) {
    const ConvLayer *conv = (ConvLayer *)layer;
    const ConvKernels *kernels = &layer->net->settings.kernels.conv;
    ConvShape shape = conv_shape(conv, chunk->examples);
    if (layer->trainable)
        kernels->backward_weights(gradient_of(layer, conv->weight), layer->input->output,
                                  layer->gradient, &shape, &layer->net->workspace);
    if (layer->input->gradient)
        kernels->backward_data(layer->input->gradient, layer->adds_gradient, layer->gradient,
                               parameter_of(layer, conv->weight), &shape, &layer->net->workspace);
}

Layer *conv_layer(Layer *input, const char *name, int channels, int kernel, int stride,
                  double gain) {
    static const LayerType TYPE = {
        LAYER_CONV, plan, forward, backward, PHASE_CONVOLUTIONS, .can_add_gradient = true};
    Shape in = input->shape;
    Shape out = {divide_up(in.height, stride), divide_up(in.width, stride), channels};
    ConvLayer *conv = net_add(input, &TYPE, sizeof *conv, name, out);
    int taps = kernel * kernel;
    conv->kernel = kernel;
    conv->stride = stride;
    conv->weight = registry_declare(input->net->registry, name,
                                    (Tensor){.name = "weight",
                                             .rank = 4,
                                             .shape = {channels, in.channels, kernel, kernel},
                                             .taps = taps,
                                             .initial.normal = gain * sqrt(2.0 / taps / channels)});
    conv->layer.trainable = conv->layer.reads_input = tensor_is_trainable(conv->weight);
    conv->layer.multiply_adds = (double)shape_size(out) * taps * in.channels;
    return &conv->layer;
}
