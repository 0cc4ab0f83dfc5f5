#include "core/optimizer.h"

#include "core/memory.h"

#include <stdlib.h>
#include <tgmath.h>

enum { WORTH_THREADS = 1 << 14 }; /* elements */

/* One tensor's update. In the formulas below, w is a weight and g its gradient times `scale`. */
typedef struct {
    real *weights, *gradients, *slots[MAX_SLOTS];
    size_t size;
    bool is_matrix; /* not a norm's parameter or a bias */
    int step;
    double lr, decay, scale;
} Update;

static double l2_norm(const real *values, size_t size) {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (size_t i = 0; i < size; i++)
        sum += (double)values[i] * values[i];
    return sqrt(sum);
}

/* v = momentum·v + gain·(g + decay·w), then w −= lr·v */
static void follow_momentum(const OptimizerConfig *config, Update u, real gain, real lr) {
    real *restrict w = u.weights, *restrict g = u.gradients, *restrict v = u.slots[0];
    real scale = gain * u.scale, decay = gain * u.decay, momentum = config->momentum;
    /* Nesterov's step is that direction plus momentum·v. */
    real direct_lr = config->nesterov ? lr : 0, momentum_lr = config->nesterov ? lr * momentum : lr;
#pragma omp parallel for simd if (parallel : u.size > WORTH_THREADS)
    for (size_t i = 0; i < u.size; i++) {
        real direction = scale * g[i] + decay * w[i];
        v[i] = momentum * v[i] + direction;
        w[i] -= direct_lr * direction + momentum_lr * v[i];
        g[i] = 0;
    }
}

/* torch.optim.SGD: v = momentum·v + g + decay·w, then w −= lr·v */
static void sgd(const OptimizerConfig *config, Update u) {
    follow_momentum(config, u, 1, u.lr);
}

/* You et al. 2017, Algorithm 1, where the rate is inside the momentum:
 *     trust = η·‖w‖ / (‖g‖ + decay·‖w‖), or 1 for norms and biases
 *     v = momentum·v + lr·trust·(g + decay·w), then w −= v */
static void lars(const OptimizerConfig *config, Update u) {
    /* The paper's η: at a rate of 1, a gradient moves a tensor by at most this share of its norm.
     */
    const double trust_coefficient = 0.001;
    double weights = l2_norm(u.weights, u.size), gradients = u.scale * l2_norm(u.gradients, u.size);
    double trust = u.is_matrix && weights > 0 && gradients > 0
                       ? trust_coefficient * weights / (gradients + u.decay * weights)
                       : 1;
    follow_momentum(config, u, u.lr * trust, 1);
}

/* torch.optim.AdamW, at step t from 1:
 *     mean = β₁·mean + (1 − β₁)·g,  square = β₂·square + (1 − β₂)·g²
 *     w = (1 − lr·decay)·w − lr·(mean / (1 − β₁ᵗ)) / (√(square / (1 − β₂ᵗ)) + ε) */
static void adamw(const OptimizerConfig *config, Update u) {
    const double beta_2 = 0.999, eps = 1e-8;
    real *restrict w = u.weights, *restrict g = u.gradients;
    real *restrict mean = u.slots[0], *restrict square = u.slots[1];
    real scale = u.scale, keep = 1 - u.lr * u.decay, mean_rate = 1 - config->momentum;
    real lr = u.lr / (1 - pow(config->momentum, u.step + 1));
    real unbias = 1 / (1 - pow(beta_2, u.step + 1));
#pragma omp parallel for simd if (parallel : u.size > WORTH_THREADS)
    for (size_t i = 0; i < u.size; i++) {
        real gradient = scale * g[i];
        mean[i] += mean_rate * (gradient - mean[i]);
        square[i] += (real)(1 - beta_2) * (gradient * gradient - square[i]);
        w[i] = keep * w[i] - lr * mean[i] / (sqrt(unbias * square[i]) + (real)eps);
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

/* average += (1 − ema)·(value − average), for parameters and running statistics alike */
static void update_average(Optimizer *optimizer) {
    const Registry *registry = optimizer->registry;
    Weights now = registry->weights, average = optimizer->average;
    real rate = 1 - optimizer->config->ema;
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
    if (config->clip_norm) /* as clip_grad_norm_ does, with its 1e-6 */
        scale *= fmin(1, config->clip_norm / (optimizer->gradient_norm + 1e-6));
    for (int t = 0; t < registry->count; t++) {
        const Tensor *tensor = registry->tensors[t];
        if (!tensor_is_trainable(tensor))
            continue;
        Update update = {.weights = registry->weights.parameters + tensor->offset,
                         .gradients = registry->gradients + tensor->offset,
                         .size = tensor->size,
                         .is_matrix = tensor->rank > 1,
                         .step = step,
                         .lr = tensor->slow ? lr / 10 : lr,
                         .scale = scale};
        if (tensor->pretrained)
            update.lr *= config->pretrained_lr_scale;
        if (update.is_matrix || config->decay_norm_and_bias)
            update.decay = config->weight_decay;
        for (int slot = 0; slot < optimizer->slot_count; slot++)
            update.slots[slot] = optimizer->slots[slot] + tensor->offset;
        TYPES[config->type].update(config, update);
    }
    if (config->ema)
        update_average(optimizer);
}
