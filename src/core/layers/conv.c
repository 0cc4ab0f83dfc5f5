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
                       conv->layer.net->settings.rounds_as_before};
}

enum { FEW_PIXELS = 2048 }; /* in a chunk: with more, packing the filters takes under 2% */

/* The kernels choose their method by the number of examples, so a short chunk may need more
 * scratch memory than a full one. This takes the most that any number needs. */
void conv_reserve(Layer *layer, ConvShape shape, bool can_pack) {
    Net *net = layer->net;
    const ConvKernels *kernels = &kernels_of(layer)->conv;
    int64_t most = scratch_settles(&shape, net->workspace.threads);
    for (shape.examples = 1; shape.examples <= most && shape.examples <= net->capacity;
         shape.examples++)
        net_reserve_scratch(net, layer->streams ? kernels->pass_scratch_size(&shape)
                                                : kernels->scratch_size(&shape, &net->workspace));
    shape.examples = net->capacity;
    bool packs = can_pack && kernels->pack && net->settings.mode == NET_INFER &&
                 net->settings.keeps_filters &&
                 (int64_t)net->capacity * shape.out.height * shape.out.width <= FEW_PIXELS;
    layer->packed_size = packs ? kernels->pack(NULL, NULL, &shape, &net->workspace) : 0;
}

/* The filters are packed at the second pass, so that a net that runs once never touches that
 * memory. */
void conv_apply(Layer *layer, void *y, const real *w, const Epilogue *epilogue, ConvShape shape) {
    const ConvKernels *kernels = &kernels_of(layer)->conv;
    Workspace workspace = layer->net->workspace;
    if (layer->packed_size && shape.examples == layer->net->capacity) {
        if (layer->full_passes < 2 && ++layer->full_passes == 2)
            kernels->pack(layer->packed, w, &shape, &workspace);
        workspace.packed_filters = layer->full_passes == 2 ? layer->packed : NULL;
    }
    kernels->forward(y, input_of(layer)->output, w, epilogue, &shape, &workspace);
}

static void plan(Layer *layer) {
    const ConvLayer *conv = (ConvLayer *)layer;
    layer->state_size = conv->spec.standardized ? standardize_plan(conv) : 0;
    conv_reserve(layer, conv_shape(conv, 1), !conv->spec.transposed);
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
        conv_apply(layer, y, w, epilogue, shape);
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
    static const LayerType TYPE = {LAYER_CONV,          plan, forward, backward, PHASE_CONVOLUTIONS,
                                   .recompute = forward};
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
