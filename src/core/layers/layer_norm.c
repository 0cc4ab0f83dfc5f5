/* nn.LayerNorm over the channels of each pixel. With s = 1 / sqrt(var + eps):
 *
 *   x̂ = s·(x − mean)    y = γ·x̂ + β
 *   g = γ·dy            dx = s·(g − mean(g) − x̂·mean(g·x̂))
 */
#include "core/layers/layers.h"

#include <math.h>

/* The layer's state keeps these for each pixel. */
typedef struct {
    real mean, s;
} Statistics;

static int count_pixels(const Layer *layer, int examples) {
    return examples * layer->shape.height * layer->shape.width;
}

/* Each thread sums its own dγ and dβ, in doubles. */
static void plan(Layer *layer) {
    layer->state_size = count_pixels(layer, layer->net->capacity) * sizeof(Statistics);
    net_reserve_scratch(layer->net, 2 * sizeof(double) / sizeof(real) * layer->shape.channels);
}

static void forward(Layer *layer, const Chunk *chunk) {
    const LayerNormLayer *norm = (LayerNormLayer *)layer;
    const real *gamma = parameter_of(layer, norm->gamma);
    const real *beta = norm->beta ? parameter_of(layer, norm->beta) : NULL;
    ptrdiff_t channels = layer->shape.channels;
#pragma omp parallel for
    for (int pixel = 0; pixel < count_pixels(layer, chunk->examples); pixel++) {
        const real *x = (real *)input_of(layer)->output + pixel * channels;
        real *y = (real *)layer->output + pixel * channels, sum = 0, squares = 0;
#pragma omp simd reduction(+ : sum)
        for (int c = 0; c < channels; c++)
            sum += x[c];
        real mean = sum / channels;
#pragma omp simd reduction(+ : squares)
        for (int c = 0; c < channels; c++)
            squares += (x[c] - mean) * (x[c] - mean);
        real s = 1 / sqrt(squares / channels + norm->eps);
        for (int c = 0; c < channels; c++)
            y[c] = gamma[c] * s * (x[c] - mean) + (beta ? beta[c] : 0);
        ((Statistics *)layer->state)[pixel] = (Statistics){mean, s};
    }
}

/* sums: dγ, then dβ. */
static void backward_pixel(const Layer *layer, int pixel, double *sums) {
    ptrdiff_t channels = layer->shape.channels;
    const real *gamma = parameter_of(layer, ((const LayerNormLayer *)layer)->gamma);
    const real *x = (real *)input_of(layer)->output + pixel * channels;
    const real *dy = (real *)layer->gradient + pixel * channels;
    Statistics of = ((Statistics *)layer->state)[pixel];
    real g_sum = 0, g_normalized_sum = 0;
#pragma omp simd reduction(+ : g_sum, g_normalized_sum)
    for (int c = 0; c < channels; c++) {
        real dy_normalized = dy[c] * of.s * (x[c] - of.mean);
        sums[c] += dy_normalized;
        sums[channels + c] += dy[c];
        g_sum += gamma[c] * dy[c];
        g_normalized_sum += gamma[c] * dy_normalized;
    }
    if (!input_of(layer)->gradient)
        return;
    real *dx = (real *)input_of(layer)->gradient + pixel * channels;
    real shift = g_sum / channels, scale = of.s * g_normalized_sum / channels;
    bool adds = layer->inputs[0].adds_gradient;
    for (int c = 0; c < channels; c++)
        dx[c] = (adds ? dx[c] : 0) + of.s * (gamma[c] * dy[c] - shift - scale * (x[c] - of.mean));
}

static void backward(Layer *layer, const Chunk *chunk) {
    const LayerNormLayer *norm = (LayerNormLayer *)layer;
    const Workspace *workspace = &layer->net->workspace;
    int pixels = count_pixels(layer, chunk->examples), channels = layer->shape.channels;
#pragma omp parallel for
    for (int thread = 0; thread < workspace->threads; thread++) {
        double *sums = (double *)(workspace->scratch + thread * workspace->size);
        memset(sums, 0, 2 * sizeof(double) * channels);
        for (int pixel = share_start(pixels, thread, workspace->threads);
             pixel < share_start(pixels, thread + 1, workspace->threads); pixel++)
            backward_pixel(layer, pixel, sums);
    }
    real *gradients[] = {gradient_of(layer, norm->gamma), gradient_of(layer, norm->beta)};
    for (int thread = 0; thread < workspace->threads; thread++) {
        const double *sums = (double *)(workspace->scratch + thread * workspace->size);
        for (int i = 0; i < 2 * channels; i++)
            if (gradients[i / channels])
                gradients[i / channels][i % channels] += sums[i];
    }
}

Layer *layer_norm_layer(Layer *input, const char *name, double eps, bool has_bias) {
    static const LayerType TYPE = {LAYER_LAYER_NORM, plan,        forward,
                                   backward,         PHASE_NORMS, .recompute = forward};
    input = cast_layer(input, PRECISION_FULL);
    LayerNormLayer *norm = net_add(input, &TYPE, sizeof *norm, name, input->shape);
    Registry *registry = input->net->registry;
    Tensor tensor = {"weight", .rank = 1, .shape = {input->shape.channels}, .initial.constant = 1};
    norm->gamma = registry_declare(registry, name, tensor);
    tensor.name = "bias";
    tensor.initial.constant = 0;
    norm->beta = has_bias ? registry_declare(registry, name, tensor) : NULL;
    norm->eps = eps;
    norm->layer.reads_input = true;
    norm->layer.trainable = tensor_is_trainable(norm->gamma) || tensor_is_trainable(norm->beta);
    return &norm->layer;
}
