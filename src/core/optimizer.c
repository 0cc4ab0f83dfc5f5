#include "core/optimizer.h"

#include "base/temporary.h"
#include "core/muon.h"

#include <stdlib.h>
#include <string.h>
#include <tgmath.h>

enum { WORTH_THREADS = 1 << 14 }; /* a tensor with fewer elements is updated by one thread */

static const double ADAM_BETA_2 = 0.999, ADAM_EPS = 1e-8; /* torch.optim.AdamW's defaults */
static const double LARS_TRUST_COEFFICIENT = 0.001;       /* η in the formula below */
static const double MUON_RMS = 0.2;        /* as adjust_lr_fn="match_rms_adamw" has it */
static const double CLIP_EPS = 1e-6;       /* as in clip_grad_norm_ */
static const double FIXUP_LR_DIVISOR = 10; /* Fixup's scalars learn at a tenth of the rate */

/* A tensor's part of one slice, and its settings, like a PyTorch param group of one. In the
 * formulas below, w is a weight and g its gradient times `gradient_scale`. Each update also zeroes
 * the gradients, as zero_grad() would. */
typedef struct {
    real *weights, *gradients;
    real *slots[MAX_SLOTS]; /* PyTorch's optimizer.state[tensor], in the order that TYPES gives */
    size_t size;
    bool is_matrix; /* not a norm's parameter or a bias */
    bool is_hidden; /* a matrix, but not the head's */
    int step;       /* from 0 */
    double lr, decay;
    double w_norm, g_norm; /* of the whole tensor, for LARS */
    double gradient_scale; /* turns the summed gradients into their mean, and clips it */
} Update;

static double sum_of_squares(const real *values, size_t size) {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (size_t i = 0; i < size; i++)
        sum += (double)values[i] * values[i];
    return sum;
}

/* What SGD and LARS share, with v the momentum buffer:
 *     d = gain·(g + decay·w)
 *     v = momentum·v + d
 *     w −= lr·v, or with Nesterov w −= lr·(d + momentum·v) */
static void momentum_step(const OptimizerConfig *config, Update u, real gain, real lr) {
    real *restrict w = u.weights, *restrict g = u.gradients, *restrict v = u.slots[0];
    real g_factor = gain * u.gradient_scale, w_factor = gain * u.decay, momentum = config->momentum;
    real d_lr = config->nesterov ? lr : 0, v_lr = config->nesterov ? lr * momentum : lr;
#pragma omp parallel for simd if (parallel : u.size > WORTH_THREADS)
    for (size_t i = 0; i < u.size; i++) {
        real d = g_factor * g[i] + w_factor * w[i];
        v[i] = momentum * v[i] + d;
        w[i] -= d_lr * d + v_lr * v[i];
        g[i] = 0;
    }
}

/* torch.optim.SGD: v = momentum·v + g + decay·w, then w −= lr·v */
static void sgd(const OptimizerConfig *config, Update u) {
    momentum_step(config, u, 1, u.lr);
}

/* Layer-wise adaptive rate scaling (You et al. 2017, Algorithm 1): SGD whose step is in proportion
 * to the tensor's own norm. Unlike in PyTorch's SGD, the rate is inside the momentum.
 *     trust = η·‖w‖ / (‖g‖ + decay·‖w‖), or 1 for norms and biases
 *     v = momentum·v + lr·trust·(g + decay·w), then w −= v */
static void lars(const OptimizerConfig *config, Update u) {
    double w_norm = u.w_norm, g_norm = u.gradient_scale * u.g_norm;
    double trust = u.is_matrix && w_norm > 0 && g_norm > 0
                       ? LARS_TRUST_COEFFICIENT * w_norm / (g_norm + u.decay * w_norm)
                       : 1;
    momentum_step(config, u, u.lr * trust, 1);
}

/* torch.optim.AdamW, at step t from 1:
 *     exp_avg    = β₁·exp_avg    + (1 − β₁)·g
 *     exp_avg_sq = β₂·exp_avg_sq + (1 − β₂)·g²
 *     w = (1 − lr·decay)·w − lr·(exp_avg / (1 − β₁ᵗ)) / (√(exp_avg_sq / (1 − β₂ᵗ)) + ε) */
static void adamw(const OptimizerConfig *config, Update u) {
    real *restrict w = u.weights, *restrict g = u.gradients;
    real *restrict exp_avg = u.slots[0], *restrict exp_avg_sq = u.slots[1];
    double beta_1 = config->momentum;
    double bias_correction_1 = 1 - pow(beta_1, u.step + 1);
    double bias_correction_2 = 1 - pow(ADAM_BETA_2, u.step + 1);
    real scale = u.gradient_scale, after_decay = 1 - u.lr * u.decay;
    real step_size = u.lr / bias_correction_1, square_scale = 1 / bias_correction_2;
#pragma omp parallel for simd if (parallel : u.size > WORTH_THREADS)
    for (size_t i = 0; i < u.size; i++) {
        real gradient = scale * g[i];
        exp_avg[i] += (real)(1 - beta_1) * (gradient - exp_avg[i]);
        exp_avg_sq[i] += (real)(1 - ADAM_BETA_2) * (gradient * gradient - exp_avg_sq[i]);
        real denominator = sqrt(square_scale * exp_avg_sq[i]) + (real)ADAM_EPS;
        w[i] = after_decay * w[i] - step_size * exp_avg[i] / denominator;
        g[i] = 0;
    }
}

/* torch.optim.Muon for hidden layers, and AdamW for the rest. Muon needs a whole matrix, so each
 * slice only leaves its part of the direction d in the second slot, for finish_muon.
 *     exp_avg = momentum·exp_avg + (1 − momentum)·g
 *     d = exp_avg, or with Nesterov momentum·exp_avg + (1 − momentum)·g */
static void muon(const OptimizerConfig *config, Update u) {
    if (!u.is_hidden) {
        adamw(config, u);
        return;
    }
    real *restrict g = u.gradients, *restrict exp_avg = u.slots[0], *restrict d = u.slots[1];
    real scale = u.gradient_scale, rate = 1 - config->momentum, ahead = config->nesterov ? rate : 0;
#pragma omp parallel for simd if (parallel : u.size > WORTH_THREADS)
    for (size_t i = 0; i < u.size; i++) {
        exp_avg[i] += rate * (scale * g[i] - exp_avg[i]);
        d[i] = exp_avg[i] + ahead * (scale * g[i] - exp_avg[i]);
        g[i] = 0;
    }
}

static const struct {
    const char *names;
    void (*update)(const OptimizerConfig *config, Update update);
    const char *slots[MAX_SLOTS];
} TYPES[] = {
    [OPTIMIZER_SGD] = {"sgd", sgd, {"momentum_buffer"}},
    [OPTIMIZER_ADAMW] = {"adamw", adamw, {"exp_avg", "exp_avg_sq"}},
    [OPTIMIZER_LARS] = {"lars", lars, {"momentum_buffer"}},
    [OPTIMIZER_MUON] = {"muon", muon, {"exp_avg", "exp_avg_sq"}},
};

const char *optimizer_type_names(int index) {
    return index < COUNT_OF(TYPES) ? TYPES[index].names : NULL;
}

static int slot_count(const OptimizerConfig *config) {
    return TYPES[config->type].slots[1] ? 2 : 1;
}

size_t optimizer_shared_bytes(const OptimizerConfig *config, const Registry *registry) {
    return sizeof(real) * (slot_count(config) * registry->trainable_size +
                           (config->ema ? 2 : 1) * registry->parameter_size);
}

/* The next `count` values of the host's memory, if there is any, as a copy of `from` or zeros. */
static real *take(const Optimizer *optimizer, size_t *used, size_t count, const real *from) {
    real *values = optimizer->shared ? optimizer->shared + *used : allocate_reals(count);
    if (from && (!optimizer->shared || peers_host_rank(optimizer->peers) == 0))
        memcpy(values, from, count * sizeof(real));
    *used += count;
    return values;
}

static size_t squares_of_an_owner(const Optimizer *optimizer) {
    return 2 * ((size_t)optimizer->registry->count + 1);
}

Status optimizer_create(Optimizer *optimizer, const OptimizerConfig *config, Registry *registry,
                        Peers *peers, Slices slices, Error *error) {
    size_t trainable = registry->trainable_size, all = registry->parameter_size, used = 0;
    slices.owners = min_int(slices.owners, (int)((trainable - 1) / slices.size + 1));
    slices.size = slices.owners > 1 ? slices.size : trainable;
    void *shared;
    TRY(peers_host_map(peers, &shared, optimizer_shared_bytes(config, registry), error));
    *optimizer =
        (Optimizer){config, registry, peers, slices, shared, .slot_count = slot_count(config)};
    optimizer->squares = allocate(slices.owners * squares_of_an_owner(optimizer), sizeof(double));
    Weights own = registry->weights;
    if (config->ema) {
        optimizer->average = (Weights){take(optimizer, &used, all, own.parameters),
                                       allocate(registry->buffer_size, sizeof(double))};
        memcpy(optimizer->average.buffers, own.buffers, registry->buffer_size * sizeof(double));
    }
    if (shared) {
        registry->weights.parameters = take(optimizer, &used, all, own.parameters);
        free(own.parameters);
    }
    for (int slot = 0; slot < optimizer->slot_count; slot++) {
        optimizer->slots[slot] = take(optimizer, &used, trainable, NULL);
        optimizer->slot_names[slot] = TYPES[config->type].slots[slot];
    }
    registry->gradients = allocate_reals(trainable);
    return peers_wait(peers, error);
}

void optimizer_free(Optimizer *optimizer) {
    if (optimizer->shared)
        optimizer->registry->weights.parameters = optimizer->average.parameters = NULL;
    for (int slot = 0; slot < optimizer->slot_count && !optimizer->shared; slot++)
        free(optimizer->slots[slot]);
    weights_free(&optimizer->average);
    free(optimizer->squares);
    peers_host_unmap(optimizer->peers, optimizer->shared);
}

/* The values from `first` up to `end`, or up to the end of their slice if that comes sooner. */
typedef struct {
    size_t first, size;
    bool is_own, is_updated; /* by this rank */
} Span;

static Span span_at(const Optimizer *optimizer, size_t first, size_t end) {
    size_t count = optimizer->registry->trainable_size, size = optimizer->slices.size;
    if (first == end)
        return (Span){0};
    size_t slice = (count - 1 - first) / size, slice_end = count - slice * size;
    bool is_own = (int)(slice % optimizer->slices.owners) == peers_host_rank(optimizer->peers);
    return (Span){first, (end < slice_end ? end : slice_end) - first, is_own,
                  is_own || !optimizer->shared};
}

#define EACH_SPAN(span, optimizer, begin, end)                    \
    for (Span span = span_at(optimizer, begin, end); (span).size; \
         (span) = span_at(optimizer, (span).first + (span).size, end))

static double own_squares(const Optimizer *optimizer, const real *values, size_t first,
                          size_t end) {
    double sum = 0;
    EACH_SPAN (span, optimizer, first, end) {
        sum += span.is_own ? sum_of_squares(values + span.first, span.size) : 0;
    }
    return sum;
}

/* Leaves the totals in the first owner's `squares`. The owners' sums are gathered and then added in
 * order, because MPI's order would differ between hosts of different sizes. */
static void measure_norms(Optimizer *optimizer, bool of_each, bool of_all) {
    const Registry *registry = optimizer->registry;
    size_t row = squares_of_an_owner(optimizer), size = row * optimizer->slices.owners;
    double *all = memset(optimizer->squares, 0, size * sizeof(double));
    int rank = peers_host_rank(optimizer->peers);
    if (rank < optimizer->slices.owners) {
        double *own = all + rank * row;
        for (int t = 0; t < registry->count; t++, own += 2) {
            const Tensor *tensor = registry->tensors[t];
            if (!of_each || !tensor_is_trainable(tensor))
                continue;
            size_t end = tensor->offset + tensor->size;
            own[0] = own_squares(optimizer, registry->weights.parameters, tensor->offset, end);
            own[1] = own_squares(optimizer, registry->gradients, tensor->offset, end);
        }
        if (of_all)
            own[1] = own_squares(optimizer, registry->gradients, 0, registry->trainable_size);
    }
    Peers *host = optimizer->peers ? optimizer->peers->host : NULL;
    if (host)
        host->sum(host, all, size);
    for (size_t i = row; i < size; i++)
        all[i % row] += all[i];
}

/* For parameters and running statistics alike, with d the decay, at update t from 1:
 *     average += (1 − d) / (1 − dᵗ)·(value − average)
 * The first update has the weight 1, so nothing of the start remains. */
static void update_average(Optimizer *optimizer, int step) {
    const Registry *registry = optimizer->registry;
    Weights now = registry->weights, average = optimizer->average;
    double decay = optimizer->config->ema;
    real rate = (1 - decay) / (optimizer->average_keeps_start ? 1 : 1 - pow(decay, step + 1));
    EACH_SPAN (span, optimizer, 0, registry->trainable_size) {
        size_t end = span.first + (span.is_updated ? span.size : 0);
#pragma omp parallel for simd
        for (size_t i = span.first; i < end; i++)
            average.parameters[i] += rate * (now.parameters[i] - average.parameters[i]);
    }
    for (int t = 0; t < registry->count; t++) {
        const Tensor *tensor = registry->tensors[t];
        if (tensor->role == ROLE_PARAMETER)
            continue;
        for (size_t i = tensor->offset; i < tensor->offset + tensor->size; i++) {
            /* Rounded as a checkpoint stores it, so that resuming is exact. */
            real moved = average.buffers[i] + rate * (now.buffers[i] - average.buffers[i]);
            average.buffers[i] = tensor->role == ROLE_COUNTER ? now.buffers[i] : moved;
        }
    }
}

static void update_span(const Optimizer *optimizer, Update update, Span span) {
    update.weights = optimizer->registry->weights.parameters + span.first;
    update.gradients = optimizer->registry->gradients + span.first;
    update.size = span.size;
    for (int slot = 0; slot < optimizer->slot_count; slot++)
        update.slots[slot] = optimizer->slots[slot] + span.first;
    if (span.is_updated)
        TYPES[optimizer->config->type].update(optimizer->config, update);
    else
        memset(update.gradients, 0, span.size * sizeof(real));
}

/* No rank may read shared values until all are written. */
static void wait_for_host(const Optimizer *optimizer) {
    if (optimizer->peers && optimizer->shared)
        optimizer->peers->host->sum(optimizer->peers->host, &(double){0}, 1);
}

/* The weight of a convolution or a linear layer, other than the last. */
static bool is_hidden(const Registry *registry, int t) {
    int head = registry->count - 1;
    while (head > t && !registry->tensors[head]->taps)
        head--;
    return registry->tensors[t]->taps && t < head;
}

static double rate_of(const OptimizerConfig *config, const Tensor *tensor, double lr) {
    return (tensor->slow ? lr / FIXUP_LR_DIVISOR : lr) *
           (tensor->pretrained ? config->pretrained_lr_scale : 1);
}

/* A host's ranks take the weights in turn, each as a matrix of its outputs by all the rest:
 *     w = (1 − lr·decay)·w − lr·0.2·√max(rows, columns)·orthogonalize(d) */
static void finish_muon(const Optimizer *optimizer, double lr) {
    const Registry *registry = optimizer->registry;
    int ranks = optimizer->shared ? peers_host_count(optimizer->peers) : 1;
    int rank = optimizer->shared ? peers_host_rank(optimizer->peers) : 0, count = 0, turn = 0;
    TEMPORARY const Tensor **own = allocate(registry->count, sizeof(Tensor *));
    for (int t = registry->count - 1; t >= 0; t--) /* the largest are usually the last */
        if (tensor_is_trainable(registry->tensors[t]) && is_hidden(registry, t) &&
            turn++ % ranks == rank)
            own[count++] = registry->tensors[t];
    wait_for_host(optimizer);
#pragma omp parallel for schedule(dynamic)
    for (int t = 0; t < count; t++) {
        real *w = registry->weights.parameters + own[t]->offset;
        real *d = optimizer->slots[1] + own[t]->offset;
        int columns = own[t]->shape[0], rows = (int)(own[t]->size / columns);
        orthogonalize(d, rows, columns, optimizer->kernels);
        double rate = rate_of(optimizer->config, own[t], lr);
        real after_decay = 1 - rate * optimizer->config->weight_decay;
        real step_size = rate * MUON_RMS * sqrt((double)max_int(rows, columns));
        for (size_t i = 0; i < own[t]->size; i++) {
            w[i] = after_decay * w[i] - step_size * d[i];
            d[i] = 0;
        }
    }
    wait_for_host(optimizer);
}

void optimizer_update(Optimizer *optimizer, int step, double lr, double scale) {
    const OptimizerConfig *config = optimizer->config;
    const Registry *registry = optimizer->registry;
    bool needs_norm = config->clip_norm || optimizer->wants_gradient_norm;
    if (needs_norm || config->type == OPTIMIZER_LARS)
        measure_norms(optimizer, config->type == OPTIMIZER_LARS, needs_norm);
    const double(*squares)[2] = (const double(*)[2])optimizer->squares;
    if (needs_norm)
        optimizer->gradient_norm = scale * sqrt(squares[registry->count][1]);
    if (config->clip_norm) /* clip_grad_norm_: g ×= min(1, clip_norm / (‖g‖ + ε)) */
        scale *= fmin(1, config->clip_norm / (optimizer->gradient_norm + CLIP_EPS));
    for (int t = 0; t < registry->count; t++) {
        const Tensor *tensor = registry->tensors[t];
        if (!tensor_is_trainable(tensor))
            continue;
        Update update = {.w_norm = sqrt(squares[t][0]),
                         .g_norm = sqrt(squares[t][1]),
                         .is_matrix = tensor->rank > 1,
                         .is_hidden = is_hidden(registry, t),
                         .step = step,
                         .lr = rate_of(config, tensor, lr),
                         .gradient_scale = scale};
        if (update.is_matrix || config->decay_norm_and_bias)
            update.decay = config->weight_decay;
        EACH_SPAN (span, optimizer, tensor->offset, tensor->offset + tensor->size) {
            update_span(optimizer, update, span);
        }
    }
    if (config->type == OPTIMIZER_MUON)
        finish_muon(optimizer, lr);
    if (config->ema)
        update_average(optimizer, step);
    wait_for_host(optimizer);
}
