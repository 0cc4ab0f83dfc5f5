#include "core/layers/layers.h"
#include "core/layers/standardize.h"

#include <math.h>

static ConvShape conv_shape(const ConvLayer *conv, int examples) {
    ConvSpec spec = conv->spec;
    return (ConvShape){examples,          input_of(&conv->layer)->shape,
                       conv->layer.shape, spec.kernel,
                       spec.stride,       spec.kernel / 2,
                       spec.groups};
}

static void plan(Layer *layer) {
    const ConvLayer *conv = (ConvLayer *)layer;
    layer->state_size = conv->spec.standardized ? standardize_state_size(conv) : 0;
    /* The kernels choose their method by the number of examples, so a short chunk may need more
     * scratch memory than a full one. Take the most that any number needs. */
    int most = SCRATCH_SETTLES + input_of(layer)->shape.channels + layer->shape.channels;
    for (int examples = 1; examples <= min_int(most, layer->net->capacity); examples++) {
        ConvShape shape = conv_shape(conv, examples);
        net_reserve_scratch(layer->net, kernels_of(layer)->conv.scratch_size(&shape));
    }
}

void conv_run(Layer *layer, const Chunk *chunk, void *y, const Epilogue *epilogue) {
    const ConvLayer *conv = (ConvLayer *)layer;
    ConvShape shape = conv_shape(conv, chunk->examples);
    const real *w =
        conv->spec.standardized ? standardize_forward(conv) : parameter_of(layer, conv->weight);
    kernels_of(layer)->conv.forward(y, input_of(layer)->output, w, epilogue, &shape,
                                    &layer->net->workspace);
}

static void forward(Layer *layer, const Chunk *chunk) {
    conv_run(layer, chunk, layer->output, &(Epilogue){0});
}

static void backward(Layer *layer, const Chunk *chunk) {
    const ConvLayer *conv = (ConvLayer *)layer;
    const ConvKernels *kernels = &kernels_of(layer)->conv;
    const Workspace *workspace = &layer->net->workspace;
    ConvShape shape = conv_shape(conv, chunk->examples);
    bool standardized = conv->spec.standardized;
    real *w = standardized ? standardized_filters(conv) : parameter_of(layer, conv->weight);
    if (input_of(layer)->gradient)
        kernels->backward_data(input_of(layer)->gradient, layer->inputs[0].adds_gradient,
                               layer->gradient, w, &shape, workspace);
    if (!layer->trainable)
        return;
    /* The standardised filters are needed no more, so their gradient takes their place. */
    real *dw = standardized ? memset(w, 0, conv->weight->size * sizeof(real))
                            : gradient_of(layer, conv->weight);
    kernels->backward_weights(dw, input_of(layer)->output, layer->gradient, &shape, workspace);
    if (standardized)
        standardize_backward(conv);
}

Layer *conv_layer(Layer *input, const char *name, ConvSpec spec, double gain) {
    static const LayerType TYPE = {LAYER_CONV, plan, forward, backward,
                                   .phase = PHASE_CONVOLUTIONS};
    input = cast_layer(input, input->net->settings.precision);
    Shape in = input->shape;
    Shape out = {divide_up(in.height, spec.stride), divide_up(in.width, spec.stride),
                 spec.channels};
    ConvLayer *conv = net_add(input, &TYPE, sizeof *conv, name, out);
    int taps = spec.kernel * spec.kernel, group_inputs = in.channels / spec.groups;
    conv->spec = spec;
    /* It starts as kaiming_normal_(mode="fan_out"), like torchvision's. */
    conv->weight =
        registry_declare(input->net->registry, name,
                         (Tensor){.name = "weight",
                                  .rank = 4,
                                  .shape = {spec.channels, group_inputs, spec.kernel, spec.kernel},
                                  .taps = taps,
                                  .initial.normal = gain * sqrt(2.0 / taps / spec.channels)});
    conv->layer.trainable = conv->layer.reads_input = tensor_is_trainable(conv->weight);
    conv->layer.multiply_adds = (double)shape_size(out) * taps * group_inputs;
    return input->net->head = &conv->layer;
}
