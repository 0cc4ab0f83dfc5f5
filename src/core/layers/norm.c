/* Every norm. A norm takes its statistics over a set of values: all pixels of some channels of
 * some examples. Kernels sum each channel of each example over its pixels, scalar code adds up
 * those sums for each set, and kernels apply the result. With s = 1 / sqrt(var + eps):
 *
 *   x̂ = s·(x − mean)    y = γ·(r·x̂ + d) + β         r = 1 and d = 0, except in Renorm
 *   g = γ·r·dy          dx = s·(g − mean(g) − x̂·mean(g·x̂))
 *
 * RMSNorm and FRN take the mean as 0, so their dx has no mean(g). */
#include "core/layers/layers.h"

#include <math.h>
#include <string.h>

/* One set's statistics, which the layer's state keeps for backward. */
typedef struct {
    double mean, s, r, d;
} Set;

/* How a chunk divides into sets, and the scratch memory that works on them. */
typedef struct {
    int channels, norm_batch_size, norm_batches;
    int sets_across; /* the channels of one norm batch */
    Set *sets;       /* [norm_batches][sets_across] */
    double *sums;    /* [examples][SUMS][channels]: a Sums, and the sums for dτ */
    double *pooled;  /* [sets][2], then the number of values in a set */
    real *factors;   /* [examples][FACTORS][channels]: an Affine, and dy's factor in backward */
} Work;

enum { SUMS = 3, FACTORS = 4 };

static void plan(Layer *layer) {
    const NormLayer *norm = (NormLayer *)layer;
    size_t channels = layer->shape.channels, cells = layer->net->capacity * channels;
    layer->state_size = cells / norm->set_channels * sizeof(Set);
    if (layer->input->folded) /* for the scale and shift, as the convolution uses the scratch */
        layer->state_size += 2 * channels * sizeof(real);
    size_t doubles = (SUMS + 2) * cells + 1;
    net_reserve_scratch(layer->net, doubles * (sizeof(double) / sizeof(real)) + FACTORS * cells);
}

static Work work_of(const NormLayer *norm, const Chunk *chunk) {
    const Layer *layer = &norm->layer;
    Work work = {
        .channels = layer->shape.channels, .norm_batch_size = 1, .norm_batches = chunk->examples};
    if (norm->uses_stored || (norm->kind->pools_examples && chunk->peers)) {
        work.norm_batch_size = chunk->examples;
        work.norm_batches = 1;
    } else if (norm->kind->pools_examples) {
        work.norm_batch_size = chunk->norm_batch_size;
        work.norm_batches = chunk->examples / chunk->norm_batch_size;
    }
    size_t cells = (size_t)layer->net->capacity * work.channels;
    work.sets_across = work.channels / norm->set_channels;
    work.sets = layer->state;
    work.sums = (double *)layer->net->workspace.scratch;
    work.pooled = work.sums + SUMS * cells;
    work.factors = (real *)(work.pooled + 2 * cells + 1);
    return work;
}

static Sums sums_of(const Work *work, size_t n) {
    double *first = work->sums + n * SUMS * work->channels;
    return (Sums){first, first + work->channels};
}

static Affine affine_of(const Work *work, size_t n) {
    real *mean = work->factors + n * FACTORS * work->channels, *scale = mean + work->channels;
    return (Affine){mean, scale, scale + work->channels};
}

static Relu relu_of(const NormLayer *norm, const Work *work, size_t n) {
    return (Relu){norm->layer.relu, norm->tau ? parameter_of(&norm->layer, norm->tau) : NULL,
                  sums_of(work, n).second + work->channels};
}

/* The index of the first of example n's sets. */
static size_t first_set(const Work *work, int n) {
    return (size_t)(n / work->norm_batch_size) * work->sets_across;
}

/* Turns the sums into means over each set, with an all-reduce if the set spans ranks (SyncBN).
 * Returns the number of values in a set. */
static double pool(const NormLayer *norm, const Work *work, const Chunk *chunk) {
    size_t count = (size_t)2 * work->norm_batches * work->sets_across;
    memset(work->pooled, 0, count * sizeof(double));
    for (int n = 0; n < chunk->examples; n++) {
        Sums sums = sums_of(work, n);
        double *pooled = work->pooled + 2 * first_set(work, n);
        for (int c = 0; c < work->channels; pooled += 2)
            for (int end = c + norm->set_channels; c < end; c++) {
                pooled[0] += sums.first[c];
                pooled[1] += sums.second[c];
            }
    }
    Shape shape = norm->layer.shape;
    work->pooled[count] =
        (double)work->norm_batch_size * norm->set_channels * shape.height * shape.width;
    if (norm->kind->pools_examples && chunk->peers)
        chunk->peers->sum(chunk->peers, work->pooled, count + 1);
    double size = work->pooled[count];
    for (size_t i = 0; i < count; i++)
        work->pooled[i] /= size;
    return size;
}

static Set set_of(const NormLayer *norm, Moments moments) {
    return (Set){moments.mean, 1 / sqrt(moments.variance + norm->config->eps), .r = 1};
}

static Moments stored_moments(const NormLayer *norm, int channel) {
    return (Moments){buffer_of(&norm->layer, norm->running_mean)[channel],
                     buffer_of(&norm->layer, norm->running_var)[channel]};
}

/* The set of a kind with running statistics, to which it also adds this norm batch's. */
static Set tracked_set(const NormLayer *norm, const Chunk *chunk, int norm_batch, int channel,
                       Moments batch, double size) {
    if (chunk->batch_statistics) {
        double weight = chunk->running_weights[norm_batch];
        double variance = norm->layer.net->settings.mode == NET_MEASURE
                              ? batch.variance + batch.mean * batch.mean
                              : running_variance_sample(norm->config, batch.variance, size);
        chunk->batch_statistics[norm->running_mean->offset + channel] += weight * batch.mean;
        chunk->batch_statistics[norm->running_var->offset + channel] += weight * variance;
    }
    Moments stored = stored_moments(norm, channel);
    Set set = set_of(norm, chunk->stored_share ? blend(stored, batch, chunk->stored_share) : batch);
    if (norm->config->type == NORM_RENORM)
        renorm_correction(&set.r, &set.d, norm->config, chunk->progress, batch, stored);
    return set;
}

static void measure_sets(const NormLayer *norm, const Work *work, const Chunk *chunk) {
    const Layer *layer = &norm->layer;
#pragma omp parallel for
    for (int n = 0; n < chunk->examples; n++)
        layer->net->settings.kernels.sum_values(
            sums_of(work, n), example_of(layer->input->output, layer->shape, n), layer->shape);
    double size = pool(norm, work, chunk);
    const double *pooled = work->pooled;
    Set *set = work->sets;
    for (int norm_batch = 0; norm_batch < work->norm_batches; norm_batch++)
        for (int across = 0; across < work->sets_across; across++, pooled += 2) {
            Moments batch = moments_of(norm->kind->centres ? pooled[0] : 0, pooled[1]);
            *set++ = norm->running_mean ? tracked_set(norm, chunk, norm_batch, across, batch, size)
                                        : set_of(norm, batch);
        }
}

/* The scale and shift of example n, which give y from x. */
static Affine forward_affine(const NormLayer *norm, const Work *work, int n) {
    const real *gamma = parameter_of(&norm->layer, norm->gamma);
    const real *beta = norm->beta ? parameter_of(&norm->layer, norm->beta) : NULL;
    const Set *set = work->sets + first_set(work, n);
    Affine affine = affine_of(work, n);
    for (int c = 0; c < work->channels; set++)
        for (int end = c + norm->set_channels; c < end; c++) {
            affine.mean[c] = set->mean;
            affine.scale[c] = gamma[c] * set->r * set->s;
            affine.shift[c] = gamma[c] * set->d + (beta ? beta[c] : 0);
        }
    return affine;
}

static void forward_folded(const NormLayer *norm, const Work *work, const Chunk *chunk) {
    const Layer *layer = &norm->layer;
    Affine affine = forward_affine(norm, work, 0);
    real *scale = (real *)(work->sets + work->channels), *shift = scale + work->channels;
    for (int c = 0; c < work->channels; c++) {
        scale[c] = affine.scale[c];
        shift[c] = affine.shift[c] - work->sets[c].mean * affine.scale[c];
    }
    conv_run(layer->input, chunk, layer->output,
             &(Epilogue){scale, shift, skip_of(layer, 0), layer->relu});
}

static void forward(Layer *layer, const Chunk *chunk) {
    const NormLayer *norm = (NormLayer *)layer;
    Work work = work_of(norm, chunk);
    if (norm->uses_stored)
        for (int c = 0; c < work.channels; c++)
            work.sets[c] = set_of(norm, stored_moments(norm, c));
    else
        measure_sets(norm, &work, chunk);
    if (layer->input->folded) {
        forward_folded(norm, &work, chunk);
        return;
    }
#pragma omp parallel for
    for (int n = 0; n < chunk->examples; n++)
        layer->net->settings.kernels.apply(example_of(layer->output, layer->shape, n),
                                           example_of(layer->input->output, layer->shape, n),
                                           forward_affine(norm, &work, n), skip_of(layer, n),
                                           relu_of(norm, &work, n), layer->shape);
}

/* Adds example n to dγ, dβ and dτ. Then turns its Σdy and Σdy·(x − mean) into Σg and Σg·x̂. */
static void use_gradient_sums(const NormLayer *norm, const Work *work, int n) {
    const real *gamma = parameter_of(&norm->layer, norm->gamma);
    real *dgamma = gradient_of(&norm->layer, norm->gamma);
    real *dbeta = gradient_of(&norm->layer, norm->beta);
    real *dtau = gradient_of(&norm->layer, norm->tau);
    const double *tau_sums = relu_of(norm, work, n).tau_sums;
    const Set *set = work->sets + first_set(work, n);
    Sums sums = sums_of(work, n);
    for (int c = 0; c < work->channels; set++)
        for (int end = c + norm->set_channels; c < end; c++) {
            double dy = sums.first[c], dy_normalized = sums.second[c] * set->s;
            if (dgamma)
                dgamma[c] += set->r * dy_normalized + set->d * dy;
            if (dbeta)
                dbeta[c] += dy;
            if (dtau)
                dtau[c] += tau_sums[c];
            sums.first[c] = gamma[c] * set->r * dy;
            sums.second[c] = gamma[c] * set->r * dy_normalized;
        }
}

/* dx = gain·dy + scale·(x − mean) + shift, where the gain is forward's scale γ·r·s. */
static void backward_example(const NormLayer *norm, const Work *work, int n) {
    const Layer *layer = &norm->layer;
    const Set *set = work->sets + first_set(work, n);
    const double *means = work->pooled + 2 * first_set(work, n); /* of g and g·x̂ */
    Affine affine = affine_of(work, n);
    real *gain = affine.shift + work->channels;
    for (int c = 0; c < work->channels; set++, means += 2)
        for (int end = c + norm->set_channels; c < end; c++) {
            gain[c] = affine.scale[c];
            affine.scale[c] = norm->uses_stored ? 0 : -set->s * set->s * means[1];
            affine.shift[c] = norm->uses_stored || !norm->kind->centres ? 0 : -set->s * means[0];
        }
    layer->net->settings.kernels.apply_gradient(
        example_of(layer->input->gradient, layer->shape, n), layer->adds_gradient,
        example_of(layer->gradient, layer->shape, n), gain,
        example_of(layer->input->output, layer->shape, n), affine, layer->shape);
}

static void backward(Layer *layer, const Chunk *chunk) {
    const NormLayer *norm = (NormLayer *)layer;
    Work work = work_of(norm, chunk);
#pragma omp parallel for
    for (int n = 0; n < chunk->examples; n++)
        layer->net->settings.kernels.sum_gradients(
            sums_of(&work, n), example_of(layer->gradient, layer->shape, n),
            relu_of(norm, &work, n), example_of(layer->output, layer->shape, n),
            example_of(layer->input->output, layer->shape, n), forward_affine(norm, &work, n).mean,
            layer->shape);
    for (int n = 0; n < chunk->examples; n++)
        use_gradient_sums(norm, &work, n);
    if (!layer->input->gradient)
        return;
    if (!norm->uses_stored)
        pool(norm, &work, chunk);
#pragma omp parallel for
    for (int n = 0; n < chunk->examples; n++)
        backward_example(norm, &work, n);
}

static Tensor *declare(const NormLayer *norm, char *name, Role role, double initial) {
    return registry_declare(norm->layer.net->registry, norm->layer.name,
                            (Tensor){.name = name,
                                     .role = role,
                                     .rank = role != ROLE_COUNTER,
                                     .shape = {norm->layer.shape.channels},
                                     .initial.constant = initial,
                                     .frozen = !norm->kind->set_channels});
}

Layer *norm_layer(Layer *input, const char *name, const NormConfig *config, double initial_gamma,
                  Tail tail) {
    static const LayerType TYPE = {LAYER_NORM,      plan,        forward,
                                   backward,        PHASE_NORMS, .can_add_gradient = true,
                                   .in_place = true};
    Net *net = input->net;
    NormLayer *norm = net_add(input, &TYPE, sizeof *norm, name, input->shape);
    Layer *layer = &norm->layer;
    norm->config = config;
    norm->kind = norm_kind(config->type);
    norm->gamma = declare(norm, "weight", ROLE_PARAMETER, initial_gamma);
    if (!norm->kind->lacks_beta)
        norm->beta = declare(norm, "bias", ROLE_PARAMETER, 0);
    if (norm->kind->has_tau && tail.relu)
        norm->tau = declare(norm, "tau", ROLE_PARAMETER, 0);
    if (norm->kind->has_buffers) {
        norm->running_mean = declare(norm, "running_mean", ROLE_MEAN, 0);
        norm->running_var = declare(norm, "running_var", ROLE_VARIANCE, 1);
        norm->counter = declare(norm, "num_batches_tracked", ROLE_COUNTER, 0);
        norm->uses_stored = net->settings.mode == NET_INFER || norm->running_mean->frozen;
    }
    norm->set_channels = 1;
    if (!norm->uses_stored && net->status == STATUS_OK)
        net->status = norm_choose_set(&norm->set_channels, config, name, layer->shape,
                                      net->settings.norm_batch, net->error);
    layer->relu = layer->reads_output = tail.relu;
    layer->skip = tail.skip;
    layer->reads_input = true;
    layer->trainable = tensor_is_trainable(norm->gamma) || tensor_is_trainable(norm->beta) ||
                       tensor_is_trainable(norm->tau);
    layer->foldable = norm->uses_stored;
    layer->pools_examples = norm->kind->pools_examples && !norm->uses_stored;
    return layer;
}
