/* Nets of depthwise and 1×1 convolutions wait on memory, not on arithmetic. So in training their
 * layers stream: they hand each other a few pixels at a time, which stay in the cache.
 *
 *   forward    norm A, computed from its x  →  convolution  →  the sums of norm B
 *   backward   norm B's dx, computed        →  convolution  →  the gradient sums of norm A
 *
 * Norm A's output and the convolution's gradient are then never stored. planner.c decides who
 * streams. Sums pass only between neighbours, so all layers share one array of them. */
#pragma once

#include "core/layers/pieces.h"

/* The layer's output, stored or not. */
Feed source_of(const Layer *layer);
/* A piece of it: where it lies, or else computed into the buffer. */
const void *stream_output(const Layer *layer, void *buffer, Piece piece);
/* For a layer that streams: what to call on each piece of its input's gradient, once complete. */
Hook gradient_hook(const Layer *layer);

/* Calls the hook on all the pixels of a layer's output, with a buffer of the piece's size. */
void stream_pieces(Hook hook, const Layer *layer, const Chunk *chunk);
void stream_plan(const Layer *layer); /* reserves the memory for that, and for the layer's sums */

void stream_clear_sums(const Net *net);
/* Where a piece's sums are to be added. */
Sums stream_sums(const Layer *layer, Piece piece);
/* All of one example's. They are valid until the next stream_clear_sums. */
Sums stream_total(const Layer *layer, int example);

/* A norm's part in the passes of the convolution before it. */
void norm_take_values(const void *norm, void *unused, Piece piece);
void norm_input_gradient(const void *norm, void *dx, Piece piece);
