/* Places a net's activations and gradients in one block of memory, the arena. Two buffers share
 * bytes if they are never needed at the same time. In a net of n layers, layer i runs forward at
 * time i and backward at time 2n − 1 − i. */
#include "base/memory.h"
#include "core/layers/layers.h"

#include <stdlib.h>

/* The kernels count a chunk's pixels in an int. */
static const double MAX_CHUNK_PIXELS = 2e9;

enum { MOST_STREAMED_WEIGHTS = 1 << 19 };

typedef struct {
    size_t size, offset; /* bytes; an unused buffer has no size */
    int first, last;     /* the times between which it is needed */
} Buffer;

typedef struct {
    Buffer output, second_output, own_gradient, mask, state;
    Buffer *result;   /* `output`, or that of the skip which it overwrites */
    Buffer *gradient; /* own_gradient, or a later layer's buffer; NULL until first written */
} Memory;

enum { BUFFERS_OF_A_LAYER = 5 };

/* A few cache lines more, so that equal tensors do not fall on the same cache sets. */
static size_t padded(size_t bytes) {
    return (bytes + 63) / 64 * 64 + (size_t)5 * 64;
}

static void use(Buffer *buffer, size_t bytes, int time) {
    if (!bytes)
        return;
    if (!buffer->size)
        *buffer = (Buffer){.size = padded(bytes), .first = time};
    buffer->first = min_int(buffer->first, time);
    buffer->last = max_int(buffer->last, time);
}

static size_t output_bytes(const Layer *layer) {
    return layer->net->capacity * shape_size(layer->shape) * precision_bytes(layer->precision);
}

/* What a layer keeps from forward to backward, besides activations. */
static void use_state(Memory *memory, const Layer *layer, int time) {
    size_t mask_bytes = layer->net->capacity * mask_words(layer->shape) * sizeof(MaskWord);
    bool has_mask =
        activation_has_mask(layer->activation) && layer->runs_backward && !layer->streams;
    use(&memory[layer->index].mask, has_mask ? mask_bytes : 0, time);
    use(&memory[layer->index].state, layer->state_size, time);
}

/* A layer that has no output of its own is run by its reader, who needs its input. */
static void use_output(Memory *memory, const Layer *layer, int time) {
    for (; layer->folded || layer->unstored; layer = input_of(layer))
        use_state(memory, layer, time);
    use(memory[layer->index].result, output_bytes(layer), time);
}

static bool is_depthwise(const Layer *layer) {
    ConvShape shape = as_conv(layer) ? conv_shape(as_conv(layer), 1) : (ConvShape){0};
    return conv_is_depthwise(&shape);
}

/* Each thread of a streaming convolution keeps all the filters and their gradient in its cache. */
static bool can_stream(const Layer *layer) {
    const ConvLayer *conv = as_conv(layer);
    if (layer->type->kind == LAYER_GLOBAL_POOL)
        return true;
    if (layer->net->settings.mode != NET_TRAIN) /* tools read any output, and inference folds */
        return false;
    if (!conv)
        return as_norm(layer) ? !skip_of(layer) && !as_norm(layer)->tau
                              : layer->type->compute != NULL;
    ConvShape shape = conv_shape(conv, 1);
    const Layer *input = input_of(layer); /* of a stem: the images, perhaps cast or normalised */
    bool is_stem = shape.groups == 1 && input->index <= 1 && !input->trainable && !as_norm(input);
    return !conv->spec.transposed && !conv->spec.standardized &&
           conv->weight->size <= MOST_STREAMED_WEIGHTS && shape.out.height * shape.out.width > 1 &&
           (conv_is_depthwise(&shape) || conv_is_pixelwise(&shape) || is_stem);
}

/* Whether all its readers can compute its output as they read it. A gate's needs a 1×1 convolution.
 */
static bool readers_stream(const Layer *layer) {
    const Net *net = layer->net;
    for (int i = layer->index + 1; i < net->count; i++)
        for (int n = 0; n < net->layers[i]->input_count; n++) {
            const Layer *reader = net->layers[i];
            bool can = as_norm(layer) ? !as_norm(reader) : as_conv(reader) && !is_depthwise(reader);
            if (reader->inputs[n].layer == layer && !(n == 0 && reader->streams && can))
                return false;
        }
    return layer != net_logits(net);
}

/* See layers/streams.h. Nets without a depthwise convolution wait on arithmetic, and gain little.
 */
static void choose_streams(Net *net) {
    bool streams = false;
    for (int i = 1; i < net->count; i++)
        streams |= is_depthwise(net->layers[i]);
    streams &= net->settings.kernels.conv.pass != NULL;
    for (int i = 1; i < net->count; i++)
        net->layers[i]->streams = streams && can_stream(net->layers[i]);
    for (int i = 1; streams && i + 1 < net->count; i++) {
        Layer *layer = net->layers[i], *next = net->layers[i + 1];
        layer->unstored = layer->streams && layer->type->compute && readers_stream(layer);
        if (layer->streams && as_conv(layer) && as_norm(next) && input_of(next) == layer &&
            net_count_readers(layer) == 1)
            layer->norm = next;
    }
}

static bool takes_gradient(const Layer *layer) {
    return layer->runs_backward || layer == layer->net->probe;
}

/* In inference a residual block is `skip += …`, if nothing reads the skip later. That spares a
 * third of its last convolution's trips to memory. */
static bool overwrites_skip(const Layer *layer) {
    const Layer *skip = skip_of(layer), *conv = input_of(layer);
    const NetSettings *settings = &layer->net->settings;
    if (settings->kernels.isa == ISA_IM2COL || settings->rounds_as_before)
        return false;
    return skip && conv->folded && skip->index && input_of(conv) != skip && !layer->net->probe &&
           !net_count_readers_after(skip, layer);
}

static void plan_forward(Net *net, Memory *memory) {
    memory[0].result = &memory[0].output;
    use_output(memory, net_images(net), 0);
    for (int i = 1; i < net->count; i++) {
        Layer *layer = net->layers[i], *next = i + 1 < net->count ? net->layers[i + 1] : NULL;
        layer->folded = net->settings.mode == NET_INFER && as_conv(layer) &&
                        !as_conv(layer)->spec.transposed && next && next->foldable &&
                        input_of(next) == layer && net_count_readers(layer) == 1 &&
                        !(net->probe && i >= net->probe->index);
        layer->runs_backward = net->settings.mode == NET_TRAIN && layer->trainable;
        layer->recomputed_before = 0;
        memory[i].result =
            overwrites_skip(layer) ? memory[skip_of(layer)->index].result : &memory[i].output;
        for (int n = 0; n < layer->input_count; n++) {
            layer->runs_backward |= takes_gradient(layer->inputs[n].layer);
            use_output(memory, layer->inputs[n].layer, i);
        }
        if (layer->type->plan)
            layer->type->plan(layer);
        net->packed_bytes += layer->packed_size * sizeof(real);
        use_output(memory, layer, i);
        use_state(memory, layer, i);
    }
}

/* Recomputing takes a few percent of a step, so it is for nets whose activations are large. A chunk
 * counts as at least 8 examples, as one of a few large images cannot be made any smaller. */
static bool needs_recomputing(const Net *net) {
    size_t values = 0, examples = max_int(net->capacity, 8);
    for (int i = 1; i < net->count; i++)
        if (net->layers[i]->runs_backward && net->layers[i]->reads_input &&
            !input_of(net->layers[i])->unstored)
            values += examples * shape_size(input_of(net->layers[i])->shape);
    return net->settings.recompute_above && values > net->settings.recompute_above;
}

/* A bottleneck's last convolution has the block's largest output. In the first stage, bf16 computes
 * it again for about 1% of a step. */
static bool is_cheap_conv(const Layer *layer) {
    ConvShape shape = conv_shape(as_conv(layer), 1);
    return layer->precision == PRECISION_BF16 && !layer->streams && !shape.rounds_as_before &&
           conv_is_pixelwise(&shape) && shape.in.channels <= 64 &&
           shape.out.channels >= 4 * shape.in.channels;
}

/* Makes a layer's output available to the backward pass of `reader`, by keeping or by recomputing
 * it. A residual block's output needs the one before, so a whole stage may be recomputed at once.
 */
// NOLINTNEXTLINE(misc-no-recursion): as deep as a stage has blocks
static void provide_output(Memory *memory, Layer *layer, const Layer *reader, bool recomputing,
                           int time) {
    /* A norm that keeps no input would have to keep it just for this. */
    bool saves_memory = layer->runs_backward && (layer->reads_input || !layer->type->in_place);
    saves_memory &= !as_conv(layer) || is_cheap_conv(layer);
    if (!recomputing || layer->unstored || !layer->type->recompute || !saves_memory) {
        use_output(memory, layer, time);
        return;
    }
    use(&memory[layer->index].second_output, output_bytes(layer), time);
    if (layer->recomputed_before)
        return;
    layer->recomputed_before = reader->index;
    for (int n = 0; n < layer->input_count; n++)
        provide_output(memory, layer->inputs[n].layer, reader, true, time);
}

/* A gradient that has no buffer yet takes `reusable`, or a new one if that is NULL. */
static void use_gradient(Memory *memory, const Layer *layer, Buffer *reusable, int time) {
    Memory *own = &memory[layer->index];
    if (!own->gradient)
        own->gradient = reusable ? reusable : &own->own_gradient;
    use(own->gradient, output_bytes(layer), time);
}

static void use_input_gradient(Memory *memory, LayerInput *input, Buffer *reusable, int time) {
    input->adds_gradient = memory[input->layer->index].gradient != NULL;
    if (takes_gradient(input->layer))
        use_gradient(memory, input->layer, reusable, time);
}

/* In the order in which they are written. One of them may take over dy's buffer: the skip's, which
 * equals dy, or else that of the first input of a layer that works in place. */
static void use_input_gradients(Memory *memory, Layer *layer, int time) {
    Buffer *dy = memory[layer->index].gradient;
    const Layer *skip = skip_of(layer);
    for (int n = layer->input_count - 1; n > 0 && !skip; n--)
        use_input_gradient(memory, &layer->inputs[n], NULL, time);
    bool overwrites_dy = layer->type->in_place && !(skip && takes_gradient(skip));
    use_input_gradient(memory, &layer->inputs[0], overwrites_dy ? dy : NULL, time);
    if (skip)
        use_input_gradient(memory, &layer->inputs[1], dy, time);
}

static void plan_backward(Net *net, Memory *memory) {
    use_output(memory, net_logits(net), 2 * net->count);
    if (net->settings.mode == NET_INFER && net->head && net_logits(net)->shape.height == 1)
        use_output(memory, input_of(net->head), 2 * net->count); /* the features, for `predict` */
    bool recomputing = needs_recomputing(net);
    for (int i = net->count - 1, time = net->count; i > 0; i--, time++) {
        Layer *layer = net->layers[i];
        if (!layer->runs_backward)
            continue;
        use_gradient(memory, layer, NULL, time);
        use_input_gradients(memory, layer, time);
        for (int n = 0; layer->reads_input && n < layer->input_count - !!skip_of(layer); n++)
            provide_output(memory, layer->inputs[n].layer, layer, recomputing, time);
        use_state(memory, layer, time);
        if (layer->norm && layer->norm->streams) { /* it computes the norm's dx */
            use_output(memory, layer, time);
            use_state(memory, layer->norm, time);
        }
        if (input_of(layer)->unstored) /* for its take_gradient */
            use_output(memory, input_of(layer), time);
    }
    if (net->probe) {
        use_output(memory, net_images(net), 2 * net->count);
        use_output(memory, net->probe, 2 * net->count);
        use_gradient(memory, net->probe, NULL, 2 * net->count);
    }
}

static int larger_first(const void *a, const void *b) {
    const Buffer *x = *(Buffer *const *)a, *y = *(Buffer *const *)b;
    return x->size != y->size ? (x->size < y->size) - (x->size > y->size) : x->first - y->first;
}

/* Places the largest buffer first, each at the lowest offset where it overlaps no buffer that is
 * needed at the same time. Returns the arena's size. */
static size_t place_buffers(Buffer **buffers, int count) {
    qsort(buffers, count, sizeof(Buffer *), larger_first);
    size_t end = 0;
    for (int placed = 0; placed < count; placed++) { /* the placed ones are in order of offset */
        Buffer *buffer = buffers[placed];
        for (int i = 0; i < placed && buffers[i]->offset < buffer->offset + buffer->size; i++) {
            const Buffer *other = buffers[i];
            if (other->first <= buffer->last && buffer->first <= other->last &&
                buffer->offset < other->offset + other->size)
                buffer->offset = other->offset + other->size;
        }
        int slot = placed;
        for (; slot > 0 && buffers[slot - 1]->offset > buffer->offset; slot--)
            buffers[slot] = buffers[slot - 1];
        buffers[slot] = buffer;
        if (end < buffer->offset + buffer->size)
            end = buffer->offset + buffer->size;
    }
    return end;
}

void net_reserve_scratch(Net *net, size_t size) {
    size = padded(size * sizeof(real)) / sizeof(real);
    if (net->workspace.size < size)
        net->workspace.size = size;
}

size_t net_scratch_bytes(const Net *net) {
    return net->workspace.threads * net->workspace.size * sizeof(real) + net->packed_bytes +
           (net->sums_bytes + 63) / 64 * 64;
}

static Memory *plan(Net *net, int capacity) {
    net->capacity = capacity;
    net->workspace = (Workspace){.threads = net->settings.threads};
    Memory *memory = allocate(net->count, sizeof *memory);
    net->sums_bytes = net->packed_bytes = 0;
    choose_streams(net);
    plan_forward(net, memory);
    plan_backward(net, memory);
    Buffer **buffers = allocate(BUFFERS_OF_A_LAYER * (size_t)net->count, sizeof(Buffer *));
    int count = 0;
    for (int i = 0; i < net->count; i++) {
        buffers[count++] = &memory[i].output;
        buffers[count++] = &memory[i].second_output;
        buffers[count++] = &memory[i].own_gradient;
        buffers[count++] = &memory[i].mask;
        buffers[count++] = &memory[i].state;
    }
    net->bytes = net_scratch_bytes(net) + place_buffers(buffers, count);
    free(buffers);
    return memory;
}

/* What plan_backward assumes of a layer. Returns the rule that it breaks, or NULL. */
static const char *broken_rule(const Layer *layer) {
    if (!net_count_readers(layer) && layer != net_logits(layer->net))
        return "no layer reads its output";
    if (layer->type->in_place && !shapes_equal(layer->shape, input_of(layer)->shape))
        return "it works in place, but its input has another shape";
    for (int n = 1; n < layer->input_count; n++) {
        const Layer *input = layer->inputs[n].layer;
        if (layer->type->takes_skip && !shapes_equal(layer->shape, input->shape))
            return "it must have the skip's shape";
        if (input->precision != layer->precision)
            return "its inputs differ in precision";
    }
    return NULL;
}

static Status check_wiring(const Net *net, Error *error) {
    for (int i = 1; i < net->count; i++) {
        const char *rule = broken_rule(net->layers[i]);
        if (rule)
            return FAILED(error, "the model is wired wrongly at layer %d, %s: %s", i,
                          net->layers[i]->name, rule);
    }
    return STATUS_OK;
}

static Status check_net(const Net *net, int capacity, Error *error) {
    for (int i = 0; i < net->count; i++) {
        Shape shape = net->layers[i]->shape;
        double pixels = (double)capacity * shape.height * shape.width;
        if (pixels > MAX_CHUNK_PIXELS)
            return BAD_INPUT(error,
                             "%d examples of %d×%d at once are %.3g pixels, over the limit of "
                             "%.0g; lower batch.per_device, run.max_resident or data.size",
                             capacity, shape.height, shape.width, pixels, MAX_CHUNK_PIXELS);
    }
    return check_wiring(net, error);
}

Status net_plan(Net *net, int capacity, Error *error) {
    TRY(check_net(net, capacity, error));
    free(plan(net, capacity));
    return STATUS_OK;
}

size_t net_example_bytes(Net *net) {
    free(plan(net, 1));
    return net->bytes - net_scratch_bytes(net);
}

void net_release(Net *net) {
    free(net->arena);
    net->arena = NULL;
}

Status net_allocate(Net *net, int capacity, Error *error) {
    TRY(check_net(net, capacity, error));
    Memory *memory = plan(net, capacity);
    net->arena = allocate_aligned(net->bytes, 1);
    net->workspace.scratch = (real *)net->arena;
    real *packed = net->workspace.scratch + net->workspace.threads * net->workspace.size;
    net->sums = (double *)((char *)packed + net->packed_bytes);
    for (int i = 0; i < net->count && net->arena; i++) {
        char *base = net->arena + net_scratch_bytes(net);
        Layer *layer = net->layers[i];
        layer->output = layer->first_output = base + memory[i].result->offset;
        layer->second_output = base + memory[i].second_output.offset;
        layer->gradient = memory[i].gradient ? base + memory[i].gradient->offset : NULL;
        layer->mask = memory[i].mask.size ? (MaskWord *)(base + memory[i].mask.offset) : NULL;
        layer->state = base + memory[i].state.offset;
        layer->packed = packed;
        layer->full_passes = 0;
        packed += layer->packed_size;
    }
    free(memory);
    if (!net->arena)
        return BAD_INPUT(error,
                         "%d examples at once need %.1f GB, more than there is; lower "
                         "batch.per_device, run.max_resident or data.size",
                         capacity, net->bytes / 1e9);
    return STATUS_OK;
}
