/* Layers that stream must compute what they compute when they store everything. */
#include "base/machine.h"
#include "base/memory.h"
#include "core/layers/layers.h"
#include "core/random.h"
#include "support/support.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { CAPACITY = 6, NORM_BATCH_SIZE = 2, NETS = 120 };

typedef struct {
    Random random;
    NormType norm;
    int frozen_below; /* tensors; after those, one layer in eight is frozen too */
    char name[32];
} Builder;

static int draw(Builder *b, int limit) {
    return (int)random_below(&b->random, limit);
}

static const char *name_after(Builder *b, const Layer *x) {
    int count = x->net->registry->count;
    bool frozen = count < b->frozen_below || draw(b, 8) == 0;
    snprintf(b->name, sizeof b->name, "%s.%d", frozen ? "frozen" : "layer", count);
    return b->name;
}

static Layer *conv(Builder *b, Layer *x, int channels, int kernel, int stride, int groups) {
    WindowAxis axis = {kernel, stride, 1, kernel / 2, kernel / 2};
    Initializer initial = {.normal = sqrt((double)groups / x->shape.channels) / kernel};
    return conv_layer(x, name_after(b, x), (ConvSpec){channels, groups, .window = {axis, axis}},
                      initial);
}

static Layer *norm(Builder *b, Layer *x, Layer *skip) {
    static const Activation KINDS[] = {ACTIVATION_NONE, ACTIVATION_RELU, ACTIVATION_SILU,
                                       ACTIVATION_HARDSWISH, ACTIVATION_GELU};
    Tail tail = {skip, .activation = KINDS[draw(b, skip ? 2 : COUNT_OF(KINDS))]};
    NormSettings settings = {b->norm, .eps = 0.1, .lacks_affine = draw(b, 8) == 0};
    return norm_layer(x, name_after(b, x), settings, 1.25, tail);
}

static Layer *gate(Builder *b, Layer *x, Layer *pooled) {
    Layer *factor = conv(b, global_pool_layer(pooled), x->shape.channels, 1, 1, 1);
    factor =
        bias_layer(factor, (Initializer){.uniform = 1}, (Tail){.activation = ACTIVATION_SIGMOID});
    return multiply_layer(x, "gate", factor);
}

/* An inverted residual block. Some have readers in places where no real one has. */
static Layer *block(Builder *b, Layer *x) {
    int stride = 1 + (draw(b, 4) == 0), wide = draw(b, 2) ? 32 : 2 + draw(b, 40);
    Layer *expanded = norm(b, conv(b, x, wide, 1, 1, 1), NULL);
    Layer *y = draw(b, 6) ? expanded : gate(b, expanded, x);
    y = conv(b, y, wide, 3 + 2 * draw(b, 2), stride, wide);
    y = draw(b, 6) ? norm(b, y, NULL) : y;
    if (draw(b, 2))
        y = gate(b, y, draw(b, 4) ? y : expanded);
    Layer *skip = stride == 1 && draw(b, 2) ? x : NULL;
    if (stride == 1 && draw(b, 4) == 0)
        skip = conv(b, draw(b, 2) ? y : expanded, x->shape.channels, 1, 1, 1);
    return norm(b, conv(b, y, x->shape.channels, 1, 1, 1), skip);
}

typedef struct {
    real *values; /* the logits, then the gradients */
    size_t count, bytes;
} Result;

static Result train_once(uint32_t seed, NetSettings settings) {
    static const NormType NORMS[] = {NORM_BATCH, NORM_GROUP, NORM_FROZEN, NORM_FRN, NORM_RMS};
    Builder b = {random_stream(seed, "net", 0, 0), .norm = NORMS[seed % COUNT_OF(NORMS)]};
    b.frozen_below = draw(&b, 3) ? 0 : draw(&b, 20);
    Registry registry = {.freeze = {.items = (char *[]){"frozen"}, .count = 1}};
    Error error;
    Net net;
    Layer *x = net_begin(&net, &settings, &registry, (Shape){18, 15, 3}, &error);
    x = norm(&b, conv(&b, x, draw(&b, 2) ? 16 : 7, 3, 1 + draw(&b, 2), 1), NULL);
    x = global_pool_layer(block(&b, block(&b, x)));
    cast_layer(conv_layer(x, "head", (ConvSpec){4, 1, .window = {{1, 1, 1, 0, 0}, {1, 1, 1, 0, 0}}},
                          (Initializer){.normal = 1}),
               PRECISION_FULL);
    registry_lay_out(&registry);
    registry.weights = weights_create(&registry);
    registry.gradients = allocate_reals(registry.trainable_size);
    for (int i = 0; i < registry.count; i++)
        tensor_initialize(registry.tensors[i], registry.weights, seed);
    assert_int_equal(net_allocate(&net, CAPACITY, &error), STATUS_OK);
    memset(net.arena, 0xff, net.bytes);

    Chunk chunk = {NORM_BATCH_SIZE * (1 + draw(&b, 3)), .per_device.size = NORM_BATCH_SIZE};
    size_t logits = chunk.examples * shape_size(net_logits(&net)->shape);
    for (size_t i = 0; i < chunk.examples * shape_size(net_images(&net)->shape); i++)
        image_of(&net, 0)[i] = random_normal(&b.random);
    net_forward(&net, &chunk);
    Result result = {allocate_reals(logits + registry.trainable_size),
                     logits + registry.trainable_size, net.bytes - net_scratch_bytes(&net)};
    for (size_t i = 0; i < logits; i++) {
        result.values[i] = logits_of(&net, 0)[i];
        logits_gradient_of(&net, 0)[i] = random_normal(&b.random);
    }
    net_backward(&net, &chunk);
    memcpy(result.values + logits, registry.gradients, registry.trainable_size * sizeof(real));
    net_free(&net);
    registry_free(&registry);
    return result;
}

/* Returns the share of the memory that streaming takes. */
static double compare(uint32_t seed, Precision precision, double tolerance) {
    NetSettings settings = {NET_TRAIN, .threads = 1, .precision = precision};
    assert_int_equal(kernels_select(&settings.kernels, ISA_AUTO, &(Error){0}), STATUS_OK);
    NetSettings storing = settings;
    storing.kernels.conv.pass = NULL;
    settings.threads = 1 + seed % 7;
    settings.recompute_above = seed % 4 == 0;
    Result expected = train_once(seed, storing), actual = train_once(seed, settings);
    double distance = 0, size = 0;
    for (size_t i = 0; i < expected.count; i++) {
        distance = hypot(distance, actual.values[i] - expected.values[i]);
        size = hypot(size, expected.values[i]);
    }
    free(expected.values);
    free(actual.values);
    if (!(distance <= tolerance * size))
        fail_msg("net %u is off by %g", seed, distance / size);
    return (double)actual.bytes / expected.bytes;
}

static void streaming_changes_only_the_memory(void **state) {
    (void)state;
    double share = 0;
    for (uint32_t seed = 0; seed < NETS; seed++)
        share += compare(seed, PRECISION_FULL, sizeof(real) == sizeof(float) ? 1e-4 : 1e-11) / NETS;
    assert_true(share < 0.9);
}

static void so_it_does_in_bf16(void **state) {
    (void)state;
    if (sizeof(real) != sizeof(float))
        skip();
    for (uint32_t seed = 0; seed < NETS; seed++)
        compare(seed, PRECISION_BF16, 5e-2);
}

int main(void) {
    machine_use_threads(2);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(streaming_changes_only_the_memory),
        cmocka_unit_test(so_it_does_in_bf16),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
