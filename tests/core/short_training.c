/* Trains a small residual net with the kernels that this CPU would choose, and prints JSON. It
 * needs only `core` and libc, so that it can be cross-compiled. With a limit on a convolution's
 * multiply-adds as its argument, it first checks those kernels against plain loops. */
#include "base/memory.h"
#include "core/layers/layers.h"
#include "core/loss.h"
#include "kernel_check.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { EXAMPLES = 4, SIDE = 8, CLASSES = 4, STEPS = 5 };

static Layer *conv(Layer *x, const char *name, int channels, int kernel, int stride) {
    ConvSpec spec = {channels, 1, .window = square_window(kernel, stride, kernel / 2)};
    return conv_layer(x, name, spec, (Initializer){.normal = 0.1});
}

static Layer *norm(Layer *x, const char *name, Layer *skip) {
    NormSettings settings = {.type = NORM_BATCH, .eps = 1e-5, .momentum = 0.1};
    return norm_layer(x, name, settings, 1, (Tail){skip, .activation = ACTIVATION_RELU});
}

static double step(Net *net) {
    for (size_t i = 0; i < EXAMPLES * shape_size(net_images(net)->shape); i++)
        image_of(net, 0)[i] = (real)(i * i % 101) / 50 - 1;
    Chunk chunk = {EXAMPLES, .per_device.size = EXAMPLES};
    net_forward(net, &chunk);
    LossTotals totals = {0};
    for (int n = 0; n < EXAMPLES; n++)
        loss_add(&totals, logits_gradient_of(net, n), (LossFactors){1, .gradient = 1.0 / EXAMPLES},
                 &(Loss){.classes = CLASSES}, logits_of(net, n), (Target){.label = n});
    net_backward(net, &chunk);
    Registry *registry = net->registry;
    for (size_t i = 0; i < registry->trainable_size; i++) {
        registry->weights.parameters[i] -= registry->gradients[i] / 4;
        registry->gradients[i] = 0;
    }
    return totals.loss / totals.weight;
}

static void train(Kernels kernels, Precision precision) {
    NetSettings settings = {NET_TRAIN, kernels, 1, EXAMPLES, .precision = precision};
    Registry registry = {0};
    Error error = {0};
    Net net;
    Layer *x = net_begin(&net, &settings, &registry, (Shape){SIDE, SIDE, 3}, &error);
    x = norm(conv(x, "conv1", 32, 3, 1), "bn1", NULL);
    x = norm(conv(x, "conv2", 32, 3, 1), "bn2", x);
    x = norm(conv(x, "conv3", 16, 3, 2), "bn3", NULL);
    cast_layer(global_pool_layer(conv(x, "head", CLASSES, 1, 1)), PRECISION_FULL);
    registry_lay_out(&registry);
    registry.weights = weights_create(&registry);
    registry.gradients = allocate_reals(registry.trainable_size);
    for (int t = 0; t < registry.count; t++)
        tensor_initialize(registry.tensors[t], registry.weights, 1);
    if (net.status || net_allocate(&net, EXAMPLES, &error))
        abort();
    for (int i = 0; i < STEPS; i++)
        printf("%s%.7g", i ? ", " : "", step(&net));
    net_free(&net);
    registry_free(&registry);
}

int main(int argc, char **argv) {
    Kernels kernels;
    if (kernels_select(&kernels, ISA_AUTO, &(Error){0}))
        return 1;
    for (Precision precision = 0; argc > 1 && precision <= PRECISION_BF16; precision++) {
        const Kernels *set = precision == PRECISION_BF16 ? kernels.bf16 : &kernels;
        double worst = fmax(check_norm_kernels(set, precision), check_max_pooling(set, precision));
        worst = fmax(worst, check_convolutions(&set->conv, precision, strtod(argv[1], NULL)));
        if (worst > kernel_tolerance(precision))
            return 1;
    }
    printf("{\"isa\": \"%s\", \"multiplies_bf16\": %d, \"fp32\": [", kernel_set_names(kernels.isa),
           kernels.bf16->multiplies_bf16);
    train(kernels, PRECISION_FULL);
    printf("], \"bf16\": [");
    train(kernels, PRECISION_BF16);
    printf("]}\n");
    return 0;
}
