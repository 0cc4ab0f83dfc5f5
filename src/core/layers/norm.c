/* Every norm. A norm takes its statistics over a set of values: all pixels of some channels of
 * some examples. For BatchNorm a set is one channel of a norm batch, and for GroupNorm one group of
 * one example. With s = 1 / sqrt(var + eps):
 *
 *   x̂ = s·(x − mean)    y = γ·(r·x̂ + d) + β         r = 1 and d = 0, except in Renorm
 *   g = γ·r·dy          dx = s·(g − mean(g) − x̂·mean(g·x̂))
 *
 * RMSNorm and FRN take the mean as 0, so their dx has no mean(g).
 *
 * Each direction has three stages. A kernel sums each channel over the pixels of each piece of an
 * example (see pieces.h). Scalar code averages those sums over each set, and turns them into a few
 * factors for each channel. A second kernel applies the factors to the pixels. */
#include "core/layers/streams.h"

#include <math.h>
#include <string.h>

/* The layer's state keeps these for backward. */
typedef struct {
    double mean, s, r, d;
} SetStatistics;

/* How a chunk divides into sets, and the scratch memory that works on them. */
typedef struct {
    int channels, pieces;
    int norm_batch_size, norm_batches; /* a norm batch is the examples of one set */
    int sets_across;                   /* sets in one norm batch: channels, or GroupNorm's groups */
    SetStatistics *sets;               /* [norm_batches][sets_across] */

    /* These lie in the scratch memory, one after the other. */
    double *sums;      /* [pieces][SUMS][channels]: the two of a Sums, and the sums for dτ */
    double *set_means; /* [sets][2]: the means of a Sums; then the number of values in a set */
} Work;

/* The state begins with each norm batch's factors, [FACTORS][channels]. */
typedef struct {
    Affine forward, backward; /* they share the mean, and forward's scale is backward's gain */
} Factors;

enum { SUMS = 3, FACTORS = 6 /* five, but the sets must be aligned */ };
enum { LEAST_CELLS = 4096 }; /* pieces × channels that are worth another thread */

static Factors factors_of(const NormLayer *norm, int example) {
    size_t channels = norm->layer.shape.channels;
    real *mean = (real *)norm->layer.state + example / norm->batch_size * channels * FACTORS;
    return (Factors){{mean, mean + channels, mean + 2 * channels},
                     {mean, mean + 3 * channels, mean + 4 * channels}};
}

static size_t factor_count(const Layer *layer) {
    return (size_t)layer->net->capacity * FACTORS * layer->shape.channels;
}

static void plan(Layer *layer) {
    const NormLayer *norm = (NormLayer *)layer;
    size_t channels = layer->shape.channels, examples = layer->net->capacity;
    layer->state_size = examples * channels / norm->set_channels * sizeof(SetStatistics);
    layer->state_size += factor_count(layer) * sizeof(real);
    layer->reads_input |= layer->streams;
    bool keeps_factors = input_of(layer)->folded && layer->net->settings.keeps_filters;
    layer->packed_size = keeps_factors ? (2 * channels + 15) / 16 * 16 : 0;
    if (layer->streams || input_of(layer)->norm)
        stream_plan(layer);
    size_t cells = count_pieces(layer, layer->net->capacity) * channels;
    size_t doubles = (SUMS + 2) * cells + 1;
    net_reserve_scratch(layer->net, doubles * (sizeof(double) / sizeof(real)));
}

static NormBatches batches_of(const NormLayer *norm, const Chunk *chunk) {
    if (norm->uses_stored) /* all examples share the running statistics */
        return (NormBatches){.size = chunk->examples};
    if (!norm->kind->pools_examples) /* GroupNorm and its like */
        return (NormBatches){.size = 1};
    return norm->kind->spans_devices ? chunk->synced : chunk->per_device;
}

static Work work_of(const NormLayer *norm, const Chunk *chunk) {
    const Layer *layer = &norm->layer;
    Work work = {.channels = layer->shape.channels,
                 .pieces = count_pieces(layer, chunk->examples),
                 .norm_batch_size = batches_of(norm, chunk).size,
                 .sets_across = layer->shape.channels / norm->set_channels,
                 .sets = (SetStatistics *)((real *)layer->state + factor_count(layer)),
                 .sums = (double *)layer->net->workspace.scratch};
    size_t cells = (size_t)work.pieces * work.channels;
    /* A peer without examples still takes part in its norm batch. */
    work.norm_batches = chunk->examples ? chunk->examples / work.norm_batch_size : 1;
    work.set_means = work.sums + SUMS * cells;
    return work;
}

static Sums sums_of(const Work *work, size_t piece) {
    double *first = work->sums + piece * SUMS * work->channels;
    return (Sums){first, first + work->channels, false};
}

static double *tau_sums_of(const Work *work, size_t piece) {
    return sums_of(work, piece).second + work->channels;
}

static Activator activator_of(const NormLayer *norm, Piece piece) {
    Activator activator = activator_at(&norm->layer, piece);
    activator.tau = norm->tau ? parameter_of(&norm->layer, norm->tau) : NULL;
    return activator;
}

/* Takes over the sums that a streaming neighbour made. An example's first piece gets them all. */
static void collect_sums(const Layer *layer, const Work *work) {
    size_t bytes = 2 * sizeof(double) * work->channels;
    for (int i = 0, parts = pieces_per_example(layer); i < work->pieces; i++)
        if (i % parts)
            memset(sums_of(work, i).first, 0, bytes);
        else
            memcpy(sums_of(work, i).first, stream_total(layer, i / parts).first, bytes);
}

void norm_take_values(const void *norm, void *unused, Piece piece) {
    (void)unused;
    kernels_of(norm)->sum_values(stream_sums(norm, piece), output_at(input_of(norm), piece),
                                 piece.shape);
}

/* The index of the first of the sets that a piece has values of. */
static size_t first_set(const NormLayer *norm, const Work *work, int piece) {
    int example = piece / pieces_per_example(&norm->layer);
    return (size_t)(example / work->norm_batch_size) * work->sets_across;
}

typedef void PieceStage(const NormLayer *norm, const Work *work, int piece, Range sets);

/* Threads share a scalar stage by sets across, so each channel meets its pieces in order. */
static void for_each_piece(PieceStage *stage, const NormLayer *norm, const Work *work) {
    int parts = min_int(norm->layer.net->settings.threads,
                        1 + (int)((int64_t)work->pieces * work->channels / LEAST_CELLS));
#pragma omp parallel for if (parts > 1)
    for (int part = 0; part < parts; part++)
        for (int i = 0; i < work->pieces; i++)
            stage(norm, work, i, share_range(work->sets_across, part, parts));
}

static void add_to_sets(const NormLayer *norm, const Work *work, int piece, Range sets) {
    Sums sums = sums_of(work, piece);
    double *totals = work->set_means + 2 * (first_set(norm, work, piece) + sets.first);
    for (int c = sets.first * norm->set_channels; sets.count--; totals += 2)
        for (int end = c + norm->set_channels; c < end; c++) {
            totals[0] += sums.first[c];
            totals[1] += sums.second[c];
        }
}

/* Turns the pieces' sums into `set_means`, with an all-reduce if a set spans ranks (SyncBN).
 * Returns the number of values in a set. */
static double average_over_sets(const NormLayer *norm, const Work *work, const Chunk *chunk) {
    size_t count = (size_t)2 * work->norm_batches * work->sets_across;
    memset(work->set_means, 0, count * sizeof(double));
    for_each_piece(add_to_sets, norm, work);
    Shape shape = norm->layer.shape;
    work->set_means[count] =
        (double)work->norm_batch_size * norm->set_channels * shape.height * shape.width;
    Peers *peers = batches_of(norm, chunk).peers;
    if (peers)
        peers->sum(peers, work->set_means, count + 1);
    double size = work->set_means[count];
    for (size_t i = 0; i < count; i++)
        work->set_means[i] /= size;
    return size;
}

static SetStatistics statistics_of(const NormLayer *norm, Moments moments) {
    return (SetStatistics){moments.mean, 1 / sqrt(moments.variance + norm->settings.eps), .r = 1};
}

static Moments stored_moments(const NormLayer *norm, int channel) {
    return (Moments){buffer_of(&norm->layer, norm->running_mean)[channel],
                     buffer_of(&norm->layer, norm->running_var)[channel]};
}

/* For a norm with running statistics. It also adds the batch's to the chunk's batch_statistics. */
static SetStatistics tracked_statistics(const NormLayer *norm, const Chunk *chunk, double weight,
                                        int channel, Moments batch, double size) {
    if (chunk->batch_statistics) {
        double variance = norm->layer.net->settings.mode == NET_MEASURE
                              ? batch.variance + batch.mean * batch.mean
                              : running_variance_sample(&norm->settings, batch.variance, size);
        chunk->batch_statistics[norm->running_mean->offset + channel] += weight * batch.mean;
        chunk->batch_statistics[norm->running_var->offset + channel] += weight * variance;
    }
    Moments stored = stored_moments(norm, channel);
    SetStatistics set = statistics_of(
        norm, chunk->stored_share ? blend(stored, batch, chunk->stored_share) : batch);
    if (norm->settings.type == NORM_RENORM)
        renorm_correction(&set.r, &set.d, &norm->settings, chunk->progress, batch, stored);
    return set;
}

/* With what weight a norm batch's statistics are added to the chunk's batch_statistics. */
static double weight_of(const NormLayer *norm, const Chunk *chunk, int norm_batch) {
    const BatchWeight *weights = batches_of(norm, chunk).weights;
    if (!weights)
        return 0;
    BatchWeight weight = weights[norm_batch];
    return norm->layer.net->settings.mode == NET_MEASURE
               ? weight.share
               : running_weight(weight, norm->settings.momentum);
}

static void measure_sets(const NormLayer *norm, const Work *work, const Chunk *chunk) {
    const Layer *layer = &norm->layer;
    if (input_of(layer)->norm) {
        collect_sums(layer, work);
    } else {
#pragma omp parallel for
        for (int i = 0; i < work->pieces; i++) {
            Piece piece = piece_of(layer, i);
            kernels_of(layer)->sum_values(sums_of(work, i), output_at(input_of(layer), piece),
                                          piece.shape);
        }
    }
    double size = average_over_sets(norm, work, chunk);
    const double *means = work->set_means; /* of x and x² */
    SetStatistics *set = work->sets;
    for (int norm_batch = 0; norm_batch < work->norm_batches; norm_batch++) {
        double weight = weight_of(norm, chunk, norm_batch);
        for (int across = 0; across < work->sets_across; across++, means += 2) {
            Moments batch = moments_of(norm->kind->centres ? means[0] : 0, means[1]);
            *set++ = norm->running_mean
                         ? tracked_statistics(norm, chunk, weight, across, batch, size)
                         : statistics_of(norm, batch);
        }
    }
}

/* The factors that give a norm batch's y from its x. */
static void set_forward_factors(const NormLayer *norm, const Work *work, int norm_batch) {
    const real *gamma = norm->gamma ? parameter_of(&norm->layer, norm->gamma) : NULL;
    const real *beta = norm->beta ? parameter_of(&norm->layer, norm->beta) : NULL;
    const SetStatistics *set = work->sets + (size_t)norm_batch * work->sets_across;
    Affine affine = factors_of(norm, norm_batch * norm->batch_size).forward;
    for (int c = 0; c < work->channels; set++)
        for (int end = c + norm->set_channels; c < end; c++) {
            affine.mean[c] = set->mean;
            affine.scale[c] = (gamma ? gamma[c] : 1) * set->r * set->s;
            affine.shift[c] = (gamma ? gamma[c] : 1) * set->d + (beta ? beta[c] : 0);
        }
}

static void forward_folded(Layer *layer, const Work *work, const Chunk *chunk) {
    Affine affine = factors_of((NormLayer *)layer, 0).forward;
    for (int c = 0; c < work->channels; c++)
        affine.shift[c] = affine.shift[c] - work->sets[c].mean * affine.scale[c];
    if (layer->packed_size) { /* the shift lies right after the scale */
        memcpy(layer->packed, affine.scale, 2 * sizeof(real) * work->channels);
        layer->full_passes = 1;
    }
    run_folded(layer, chunk, affine.scale, affine.shift);
}

static void compute(const void *norm, void *y, Piece piece) {
    kernels_of(norm)->apply(
        y, output_at(input_of(norm), piece), factors_of(norm, piece.example).forward,
        output_at(skip_of(norm), piece), activator_of(norm, piece), piece.shape);
}

static void forward(Layer *layer, const Chunk *chunk) {
    if (layer->full_passes && chunk->examples) {
        run_folded(layer, chunk, layer->packed, layer->packed + layer->shape.channels);
        return;
    }
    const NormLayer *norm = (NormLayer *)layer;
    Work work = work_of(norm, chunk);
    if (norm->uses_stored)
        for (int c = 0; c < work.channels; c++)
            work.sets[c] = statistics_of(norm, stored_moments(norm, c));
    else
        measure_sets(norm, &work, chunk);
    if (!chunk->examples)
        return;
    ((NormLayer *)layer)->batch_size = work.norm_batch_size;
#pragma omp parallel for if (work.norm_batches > 1)
    for (int i = 0; i < work.norm_batches; i++)
        set_forward_factors(norm, &work, i);
    if (input_of(layer)->folded)
        forward_folded(layer, &work, chunk);
    else
        compute_output(layer, chunk);
}

/* Adds a piece to dγ, dβ and dτ. Then turns its Σdy and Σdy·(x − mean) into Σg and Σg·x̂. */
static void use_gradient_sums(const NormLayer *norm, const Work *work, int piece, Range sets) {
    const real *gamma = norm->gamma ? parameter_of(&norm->layer, norm->gamma) : NULL;
    real *dgamma = gradient_of(&norm->layer, norm->gamma);
    real *dbeta = gradient_of(&norm->layer, norm->beta);
    real *dtau = gradient_of(&norm->layer, norm->tau);
    const SetStatistics *set = work->sets + first_set(norm, work, piece) + sets.first;
    Sums sums = sums_of(work, piece);
    for (int c = sets.first * norm->set_channels; sets.count--; set++)
        for (int end = c + norm->set_channels; c < end; c++) {
            double dy = sums.first[c], dy_normalized = sums.second[c] * set->s;
            if (dgamma)
                dgamma[c] += set->r * dy_normalized + set->d * dy;
            if (dbeta)
                dbeta[c] += dy;
            if (dtau)
                dtau[c] += tau_sums_of(work, piece)[c];
            sums.first[c] = (gamma ? gamma[c] : 1) * set->r * dy;
            sums.second[c] = (gamma ? gamma[c] : 1) * set->r * dy_normalized;
        }
}

/* The formula for dx, multiplied out so that each channel needs three factors:
 *
 *   dx = (γ·r·s)·dy + (−s²·mean(g·x̂))·(x − mean) + (−s·mean(g))
 *          gain              scale                     shift
 *
 * Running statistics do not depend on x, so with them only the gain is left. */
static void set_backward_factors(const NormLayer *norm, const Work *work, int norm_batch) {
    size_t first = (size_t)norm_batch * work->sets_across;
    const SetStatistics *set = work->sets + first;
    const double *means = work->set_means + 2 * first; /* of g and g·x̂ */
    Affine affine = factors_of(norm, norm_batch * norm->batch_size).backward;
    for (int c = 0; c < work->channels; set++, means += 2)
        for (int end = c + norm->set_channels; c < end; c++) {
            affine.scale[c] = norm->uses_stored ? 0 : -set->s * set->s * means[1];
            affine.shift[c] = norm->uses_stored || !norm->kind->centres ? 0 : -set->s * means[0];
        }
}

static void input_gradient(const NormLayer *norm, void *dx, bool add, Piece piece) {
    const Layer *layer = &norm->layer;
    Factors factors = factors_of(norm, piece.example);
    kernels_of(layer)->apply_gradient(dx, add, gradient_at(layer, piece), activator_of(norm, piece),
                                      factors.forward.scale, saved_input_at(layer, piece),
                                      factors.backward, piece.shape);
}

void norm_input_gradient(const void *norm, void *dx, Piece piece) {
    input_gradient(norm, dx, false, piece);
}

static void sum_gradients(const NormLayer *norm, Sums sums, double *tau_sums, Piece piece) {
    const Layer *layer = &norm->layer;
    Activator activator = activator_of(norm, piece);
    activator.tau_sums = tau_sums;
    kernels_of(layer)->sum_gradients(sums, gradient_at(layer, piece), activator,
                                     saved_input_at(layer, piece),
                                     factors_of(norm, piece.example).forward, piece.shape);
}

static void take_gradient(const void *norm, void *unused, Piece piece) {
    (void)unused;
    sum_gradients(norm, stream_sums(norm, piece), NULL, piece);
}

/* The kernels also do the activation's backward pass, and the skip's gradient is dy: see
 * activator_at. */
static void backward(Layer *layer, const Chunk *chunk) {
    const NormLayer *norm = (NormLayer *)layer;
    Work work = work_of(norm, chunk);
    bool has_sums = layer->reads_input || skip_of(layer); /* a frozen norm needs none */
    if (gradient_is_taken(layer)) {
        collect_sums(layer, &work);
    } else if (has_sums) {
#pragma omp parallel for
        for (int i = 0; i < work.pieces; i++)
            sum_gradients(norm, sums_of(&work, i), tau_sums_of(&work, i), piece_of(layer, i));
    }
    if (has_sums)
        for_each_piece(use_gradient_sums, norm, &work);
    if (!input_of(layer)->gradient)
        return;
    if (!norm->uses_stored)
        average_over_sets(norm, &work, chunk);
    if (!chunk->examples)
        return;
#pragma omp parallel for if (work.norm_batches > 1)
    for (int i = 0; i < work.norm_batches; i++)
        set_backward_factors(norm, &work, i);
    if (layer->streams && input_of(layer)->norm) /* the convolution computes dx as it reads */
        return;
#pragma omp parallel for
    for (int i = 0; i < work.pieces; i++) {
        Piece piece = piece_of(layer, i);
        input_gradient(norm, gradient_at(input_of(layer), piece), layer->inputs[0].adds_gradient,
                       piece);
    }
}

static Tensor *declare(const NormLayer *norm, char *name, Role role, double initial) {
    return registry_declare(norm->layer.net->registry, norm->layer.name,
                            (Tensor){.name = name,
                                     .role = role,
                                     .rank = role != ROLE_COUNTER,
                                     .shape = {norm->layer.shape.channels},
                                     .initial.constant = initial,
                                     .frozen = norm->settings.type == NORM_FROZEN});
}

Layer *norm_layer(Layer *input, const char *name, NormSettings settings, double initial_gamma,
                  Tail tail) {
    static const LayerType TYPE = {LAYER_NORM,
                                   plan,
                                   forward,
                                   backward,
                                   PHASE_NORMS,
                                   .in_place = true,
                                   .takes_skip = true,
                                   .recompute = compute_output,
                                   .compute = compute,
                                   .take_gradient = take_gradient};
    Net *net = input->net;
    NormLayer *norm = net_add(input, &TYPE, sizeof *norm, name, input->shape);
    Layer *layer = &norm->layer;
    norm->settings = settings;
    norm->kind = norm_kind(settings.type);
    if (!settings.lacks_affine)
        norm->gamma = declare(norm, "weight", ROLE_PARAMETER, initial_gamma);
    if (!settings.lacks_affine && !norm->kind->lacks_beta)
        norm->beta = declare(norm, "bias", ROLE_PARAMETER, 0);
    set_tail(layer, tail);
    if (norm->kind->has_tau && tail.activation == ACTIVATION_RELU) {
        layer->activation = ACTIVATION_TLU;
        norm->tau = declare(norm, "tau", ROLE_PARAMETER, 0);
    }
    if (norm->kind->has_buffers) {
        norm->running_mean = declare(norm, "running_mean", ROLE_MEAN, 0);
        norm->running_var = declare(norm, "running_var", ROLE_VARIANCE, 1);
        norm->running_mean->momentum = norm->running_var->momentum = settings.momentum;
        norm->running_var->renorm_eps = settings.type == NORM_RENORM ? settings.eps : 0;
        norm->counter = declare(norm, "num_batches_tracked", ROLE_COUNTER, 0);
        norm->uses_stored = net->settings.mode == NET_INFER || norm->running_mean->frozen;
    }
    norm->set_channels = 1;
    if (!norm->uses_stored && net->status == STATUS_OK)
        net->status = norm_choose_set(&norm->set_channels, &settings, name, layer->shape,
                                      net->settings.norm_batch, net->error);
    layer->trainable = tensor_is_trainable(norm->gamma) || tensor_is_trainable(norm->beta) ||
                       tensor_is_trainable(norm->tau);
    layer->reads_input |= layer->trainable || !norm->uses_stored;
    layer->foldable = norm->uses_stored;
    layer->pools_examples = norm->kind->pools_examples && !norm->uses_stored;
    return layer;
}
