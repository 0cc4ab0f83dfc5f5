#include "core/optimizer.h"

#include "base/memory.h"

#include <stdlib.h>
#include <tgmath.h>

enum { WORTH_THREADS = 1 << 14 }; /* a tensor with fewer elements is updated by one thread */

static const double ADAM_BETA_2 = 0.999, ADAM_EPS = 1e-8; /* torch.optim.AdamW's defaults */
static const double LARS_TRUST_COEFFICIENT = 0.001;       /* η in the formula below */
static const double CLIP_EPS = 1e-6;                      /* as in clip_grad_norm_ */
static const double FIXUP_LR_DIVISOR = 10; /* Fixup's scalars learn at a tenth of the rate */

/* One tensor and its settings, like a PyTorch param group of one. In the formulas below, w is a
 * weight and g its gradient times `gradient_scale`. Each update also zeroes the gradients, as
 * zero_grad() would. */
typedef struct {
    real *weights, *gradients;
    real *slots[MAX_SLOTS]; /* PyTorch's optimizer.state[tensor], in the order that TYPES gives */
    size_t size;
    bool is_matrix; /* not a norm's parameter or a bias */
    int step;       /* from 0 */
    double lr, decay;
    double gradient_scale; /* turns the summed gradients into their mean, and clips it */
} Update;

static double l2_norm(const real *values, size_t size) {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (size_t i = 0; i < size; i++)
        sum += (double)values[i] * values[i];
    return sqrt(sum);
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
    double w_norm = l2_norm(u.weights, u.size);
    double g_norm = u.gradient_scale * l2_norm(u.gradients, u.size);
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

static const struct {
    const char *names;
    void (*update)(const OptimizerConfig *config, Update update);
    const char *slots[MAX_SLOTS];
} TYPES[] = {
    [OPTIMIZER_SGD] = {"sgd", sgd, {"momentum_buffer"}},
    [OPTIMIZER_ADAMW] = {"adamw", adamw, {"exp_avg", "exp_avg_sq"}},
    [OPTIMIZER_LARS] = {"lars", lars, {"momentum_buffer"}},
};

const char *optimizer_type_names(int index) {
    return index < COUNT_OF(TYPES) ? TYPES[index].names : NULL;
}

static int slot_count(const OptimizerConfig *config) {
    return TYPES[config->type].slots[1] ? 2 : 1;
}

void optimizer_create(Optimizer *optimizer, const OptimizerConfig *config, Registry *registry) {
    *optimizer = (Optimizer){config, registry, .slot_count = slot_count(config)};
    registry->gradients = allocate_reals(registry->trainable_size);
    for (int slot = 0; slot < optimizer->slot_count; slot++) {
        optimizer->slots[slot] = allocate_reals(registry->trainable_size);
        optimizer->slot_names[slot] = TYPES[config->type].slots[slot];
    }
    if (config->ema)
        optimizer->average = weights_copy(registry, registry->weights);
}

void optimizer_free(Optimizer *optimizer) {
    for (int slot = 0; slot < optimizer->slot_count; slot++)
        free(optimizer->slots[slot]);
    weights_free(&optimizer->average);
}

size_t optimizer_bytes(const OptimizerConfig *config, const Registry *registry) {
    return sizeof(real) * ((1 + slot_count(config)) * registry->trainable_size +
                           (config->ema ? registry->parameter_size : 0));
}

/* For parameters and running statistics alike, with d the decay, at update t from 1:
 *     average += (1 − d) / (1 − dᵗ)·(value − average)
 * The first update has the weight 1, so nothing of the start remains. */
static void update_average(Optimizer *optimizer, int step) {
    const Registry *registry = optimizer->registry;
    Weights now = registry->weights, average = optimizer->average;
    double decay = optimizer->config->ema;
    real rate = (1 - decay) / (optimizer->average_keeps_start ? 1 : 1 - pow(decay, step + 1));
#pragma omp parallel for simd
    for (size_t i = 0; i < registry->trainable_size; i++)
        average.parameters[i] += rate * (now.parameters[i] - average.parameters[i]);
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

void optimizer_update(Optimizer *optimizer, int step, double lr, double scale) {
    const OptimizerConfig *config = optimizer->config;
    const Registry *registry = optimizer->registry;
    if (config->clip_norm || optimizer->wants_gradient_norm)
        optimizer->gradient_norm = scale * l2_norm(registry->gradients, registry->trainable_size);
    if (config->clip_norm) /* clip_grad_norm_: g ×= min(1, clip_norm / (‖g‖ + ε)) */
        scale *= fmin(1, config->clip_norm / (optimizer->gradient_norm + CLIP_EPS));
    for (int t = 0; t < registry->count; t++) {
        const Tensor *tensor = registry->tensors[t];
        if (!tensor_is_trainable(tensor))
            continue;
        Update update = {.weights = registry->weights.parameters + tensor->offset,
                         .gradients = registry->gradients + tensor->offset,
                         .size = tensor->size,
                         .is_matrix = tensor->rank > 1,
                         .step = step,
                         .lr = tensor->slow ? lr / FIXUP_LR_DIVISOR : lr,
                         .gradient_scale = scale};
        if (tensor->pretrained)
            update.lr *= config->pretrained_lr_scale;
        if (update.is_matrix || config->decay_norm_and_bias)
            update.decay = config->weight_decay;
        for (int slot = 0; slot < optimizer->slot_count; slot++)
            update.slots[slot] = optimizer->slots[slot] + tensor->offset;
        TYPES[config->type].update(config, update);
    }
    if (config->ema)
        update_average(optimizer, step);
}
