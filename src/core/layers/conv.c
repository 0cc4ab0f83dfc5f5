#include "core/layers/standardize.h"
#include "core/layers/streams.h"

/* A transposed convolution is the adjoint of the ordinary one from its output to its input, with
 * the same weight. So its forward pass is that one's input gradient, and the other way round. */
ConvShape conv_shape(const ConvLayer *conv, int examples) {
    Shape in = input_of(&conv->layer)->shape, out = conv->layer.shape;
    ConvSpec spec = conv->spec;
    return (ConvShape){examples,
                       spec.transposed ? out : in,
                       spec.transposed ? in : out,
                       spec.window,
                       spec.groups,
                       conv->layer.net->settings.bundles_depthwise};
}

static void plan(Layer *layer) {
    const ConvLayer *conv = (ConvLayer *)layer;
    layer->state_size = conv->spec.standardized ? standardize_plan(conv) : 0;
    reserve_conv_scratch(layer, &kernels_of(layer)->conv, conv_shape(conv, 1));
}

static void stream(const Layer *layer, ConvPass pass, const ConvShape *shape) {
    pass.x = source_of(input_of(layer));
    if (pass.written.call)
        stream_clear_sums(layer->net);
    kernels_of(layer)->conv.pass(&pass, shape, &layer->net->workspace);
}

void conv_run(Layer *layer, const Chunk *chunk, void *y, const Epilogue *epilogue) {
    const ConvLayer *conv = (ConvLayer *)layer;
    ConvShape shape = conv_shape(conv, chunk->examples);
    const real *w =
        conv->spec.standardized ? standardize_forward(conv) : parameter_of(layer, conv->weight);
    const ConvKernels *kernels = &kernels_of(layer)->conv;
    Hook sums = {layer->norm && !as_norm(layer->norm)->uses_stored ? norm_take_values : NULL,
                 layer->norm};
    if (layer->streams)
        stream(layer, (ConvPass){.w = w, .result = y, .written = sums}, &shape);
    else if (conv->spec.transposed)
        kernels->backward_data(y, false, input_of(layer)->output, w, &shape,
                               &layer->net->workspace);
    else
        kernels->forward(y, input_of(layer)->output, w, epilogue, &shape, &layer->net->workspace);
}

static void forward(Layer *layer, const Chunk *chunk) {
    conv_run(layer, chunk, layer->output, &(Epilogue){0});
}

static void stream_backward(Layer *layer, const Chunk *chunk) {
    const ConvLayer *conv = (ConvLayer *)layer;
    ConvShape shape = conv_shape(conv, chunk->examples);
    void *dx = input_of(layer)->gradient;
    ConvPass pass = {.dy.values = layer->gradient,
                     .w = parameter_of(layer, conv->weight),
                     .result = dx,
                     .dw = gradient_of(layer, conv->weight),
                     .epilogue.skip = layer->inputs[0].adds_gradient ? dx : NULL,
                     .written = gradient_hook(layer)};
    if (layer->norm && layer->norm->streams)
        pass.dy = (Feed){layer->gradient, layer->output, {norm_input_gradient, layer->norm}};
    stream(layer, pass, &shape);
}

static void backward(Layer *layer, const Chunk *chunk) {
    if (layer->streams) {
        stream_backward(layer, chunk);
        return;
    }
    const ConvLayer *conv = (ConvLayer *)layer;
    const ConvKernels *kernels = &kernels_of(layer)->conv;
    const Workspace *workspace = &layer->net->workspace;
    ConvShape shape = conv_shape(conv, chunk->examples);
    bool standardized = conv->spec.standardized;
    real *w = standardized ? standardized_filters(conv) : parameter_of(layer, conv->weight);
    bool transposed = conv->spec.transposed, adds = layer->inputs[0].adds_gradient;
    void *x = input_of(layer)->output, *dx = input_of(layer)->gradient, *dy = layer->gradient;
    if (dx && transposed)
        kernels->forward(dx, dy, w, &(Epilogue){.skip = adds ? dx : NULL}, &shape, workspace);
    else if (dx)
        kernels->backward_data(dx, adds, dy, w, &shape, workspace);
    if (!layer->trainable)
        return;
    real *dw = standardized ? standardize_begin_gradient(conv) : gradient_of(layer, conv->weight);
    kernels->backward_weights(dw, transposed ? dy : x, transposed ? x : dy, &shape, workspace);
    if (standardized)
        standardize_backward(conv);
}

Layer *conv_layer(Layer *input, const char *name, ConvSpec spec, Initializer initial) {
    static const LayerType TYPE = {LAYER_CONV, plan, forward, backward,
                                   .phase = PHASE_CONVOLUTIONS};
    input = cast_layer(input, input->net->settings.precision);
    int (*side)(WindowAxis, int) = spec.transposed ? window_reach : window_positions;
    Shape out = {side(spec.window.down, input->shape.height),
                 side(spec.window.across, input->shape.width), spec.channels};
    ConvLayer *conv = net_add(input, &TYPE, sizeof *conv, name, out);
    conv->spec = spec;
    ConvShape shape = conv_shape(conv, 1);
    Tensor weight = {.name = "weight",
                     .rank = spec.is_linear ? 2 : 4,
                     .shape = {shape.out.channels, shape.in.channels / spec.groups},
                     .taps = conv_taps(&shape),
                     .initial = initial};
    if (!spec.is_linear) {
        weight.shape[2] = spec.window.down.kernel;
        weight.shape[3] = spec.window.across.kernel;
    }
    conv->weight = registry_declare(input->net->registry, name, weight);
    conv->layer.trainable = conv->layer.reads_input = tensor_is_trainable(conv->weight);
    conv->layer.multiply_adds = (double)shape_size(shape.out) * weight.taps * weight.shape[1];
    return input->net->head = &conv->layer;
}
