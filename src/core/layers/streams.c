#include "core/layers/streams.h"

Feed source_of(const Layer *layer) {
    const Layer *stored = layer;
    while (stored->unstored)
        stored = input_of(stored);
    return (Feed){stored->output,
                  .compute = {layer->unstored ? layer->type->compute : NULL, layer}};
}

const void *stream_output(const Layer *layer, void *buffer, Piece piece) {
    if (!layer->unstored)
        return output_at(layer, piece);
    layer->type->compute(layer, buffer, piece);
    return buffer;
}

Hook gradient_hook(const Layer *layer) {
    const Layer *input = input_of(layer);
    bool takes = input->index + 1 == layer->index && gradient_is_taken(input);
    return (Hook){takes ? input->type->take_gradient : NULL, input};
}

static int block_pixels(const Layer *layer) {
    return max_int(2 * MASK_PIXELS, 4096 / layer->shape.channels);
}

void stream_pieces(Hook hook, const Layer *layer, const Chunk *chunk) {
    const Workspace *workspace = &layer->net->workspace;
    int pixels = chunk->examples * layer->shape.height * layer->shape.width,
        block = block_pixels(layer);
#pragma omp parallel for
    for (int thread = 0; thread < workspace->threads; thread++) {
        int end = share_start(pixels, thread + 1, workspace->threads);
        for (int first = share_start(pixels, thread, workspace->threads); first < end;
             first += block)
            call_on_pixels(hook, workspace->scratch + thread * workspace->size, 0, layer->shape,
                           (Range){first, min_int(block, end - first)}, thread);
    }
}

/* Threads take the examples in order, so example + thread is a slot that no other pair has. The
 * array begins with the example of each slot, plus 1. */
static size_t count_slots(const Net *net) {
    return (size_t)net->capacity + net->settings.threads;
}

void stream_plan(const Layer *layer) {
    Net *net = layer->net;
    net_reserve_scratch(net, (size_t)block_pixels(layer) * layer->shape.channels);
    size_t bytes = count_slots(net) * (1 + 2 * (size_t)layer->shape.channels) * sizeof(double);
    net->sums_bytes = bytes > net->sums_bytes ? bytes : net->sums_bytes;
}

void stream_clear_sums(const Net *net) {
    memset(net->sums, 0, count_slots(net) * sizeof(double));
}

Sums stream_sums(const Layer *layer, Piece piece) {
    const Net *net = layer->net;
    size_t slot = (size_t)piece.example + piece.thread, channels = layer->shape.channels;
    double *first = net->sums + count_slots(net) + 2 * slot * channels;
    Sums sums = {first, first + channels, .add = net->sums[slot] != 0};
    net->sums[slot] = piece.example + 1;
    return sums;
}

Sums stream_total(const Layer *layer, int example) {
    Sums total = {0};
    for (int thread = 0; thread < layer->net->settings.threads; thread++) {
        if (layer->net->sums[example + thread] != example + 1)
            continue;
        Sums sums = stream_sums(layer, (Piece){example, .thread = thread});
        for (int c = 0; total.first && c < 2 * layer->shape.channels; c++)
            total.first[c] += sums.first[c];
        total = total.first ? total : sums;
    }
    return total;
}
