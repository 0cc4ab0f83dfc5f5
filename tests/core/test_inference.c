/* What saves time or memory in a net must not change its results. */
#include "base/machine.h"
#include "base/memory.h"
#include "core/layers/layers.h"
#include "core/random.h"
#include "support/support.h"

#include <math.h>
#include <stdlib.h>

enum { EXAMPLES = 3, CLASSES = 5, LOGITS = EXAMPLES * CLASSES };

typedef struct {
    Registry registry;
    Net net;
    Error error;
} Rig;

static void rig_free(Rig *rig) {
    net_free(&rig->net);
    registry_free(&rig->registry);
}

static Layer *unit(Layer *x, const char *name, int channels, int kernel, Layer *skip) {
    ConvSpec spec = {channels, 1, .window = square_window(kernel, 1, kernel / 2)};
    x = conv_layer(x, name, spec, (Initializer){.normal = 0.1});
    return norm_layer(x, name + 1, (NormSettings){NORM_BATCH, .eps = 0.5}, 1.5,
                      (Tail){skip, .activation = ACTIVATION_RELU});
}

/* A stem and two bottleneck blocks. */
static void rig_begin(Rig *rig, NetSettings settings, Isa isa) {
    *rig = (Rig){0};
    settings.norm_batch = EXAMPLES;
    machine_use_threads(settings.threads);
    assert_int_equal(kernels_select(&settings.kernels, isa, &rig->error), STATUS_OK);
    Layer *x = net_begin(&rig->net, &settings, &rig->registry, (Shape){8, 8, 3}, &rig->error);
    x = unit(x, "c0", 128, 3, NULL);
    x = unit(unit(unit(x, "c1", 32, 1, NULL), "c2", 32, 3, NULL), "c3", 128, 1, x);
    x = unit(unit(unit(x, "c4", 32, 1, NULL), "c5", 32, 3, NULL), "c6", 128, 1, x);
    linear_layer(global_pool_layer(x), "fc", CLASSES, true, 1);
    Registry *registry = &rig->registry;
    registry_lay_out(registry);
    registry->weights = weights_create(registry);
    registry->gradients = allocate_reals(registry->trainable_size);
    for (int i = 0; i < registry->count; i++)
        tensor_initialize(registry->tensors[i], registry->weights, 1);
    assert_int_equal(net_allocate(&rig->net, EXAMPLES, &rig->error), STATUS_OK);
}

static const real *forward(Net *net, int examples) {
    Random random = random_stream(1, "images", 0, 0);
    for (size_t i = 0; i < examples * shape_size(net_images(net)->shape); i++)
        image_of(net, 0)[i] = random_normal(&random);
    net_forward(net, &(Chunk){examples, .per_device.size = examples});
    return logits_of(net, 0);
}

static void assert_logits(const real *actual, const real *expected, int examples) {
    for (int i = 0; i < examples * CLASSES; i++)
        assert_near(actual[i], expected[i], sizeof(real) == sizeof(float) ? 1e-4 : 1e-12);
}

static void kept_filters_and_sums_in_place_give_im2cols_logits(void **state) {
    (void)state;
    Rig plain, fast;
    rig_begin(&plain, (NetSettings){NET_INFER, .threads = 1}, ISA_IM2COL);
    rig_begin(&fast, (NetSettings){NET_INFER, .threads = 2, .keeps_filters = true}, ISA_AUTO);
    assert_true(fast.net.packed_bytes > 0);
    assert_true(net_example_bytes(&fast.net) < net_example_bytes(&plain.net));
    for (int round = 0; round < 2; round++) {
        net_release(&plain.net);
        net_release(&fast.net);
        assert_int_equal(net_allocate(&plain.net, EXAMPLES, &plain.error), STATUS_OK);
        assert_int_equal(net_allocate(&fast.net, EXAMPLES, &fast.error), STATUS_OK);
        const real *expected = forward(&plain.net, EXAMPLES);
        for (int pass = 0; pass < 5; pass++) { /* the fourth is short */
            int examples = pass == 3 ? 1 : EXAMPLES;
            assert_logits(forward(&fast.net, examples), expected, examples);
        }
        for (size_t i = 0; i < plain.registry.parameter_size; i++)
            fast.registry.weights.parameters[i] = plain.registry.weights.parameters[i] *= 0.75;
    }
    rig_free(&plain);
    rig_free(&fast);
}

static void recomputed_convolutions_give_the_same_gradients(void **state) {
    (void)state;
    if (sizeof(real) != sizeof(float))
        skip();
    Rig rigs[2];
    for (int recomputes = 0; recomputes < 2; recomputes++) {
        Net *net = &rigs[recomputes].net;
        rig_begin(&rigs[recomputes],
                  (NetSettings){NET_TRAIN, .threads = 1, .precision = PRECISION_BF16,
                                .recompute_above = recomputes},
                  ISA_AUTO);
        int convolutions = 0;
        for (int i = 1; i < net->count; i++)
            convolutions += as_conv(net->layers[i]) && net->layers[i]->recomputed_before;
        assert_int_equal(convolutions, 2 * recomputes);
        memcpy(logits_gradient_of(net, 0), forward(net, EXAMPLES), LOGITS * sizeof(real));
        net_backward(net, &(Chunk){EXAMPLES, .per_device.size = EXAMPLES});
    }
    assert_true(fabs(rigs[0].registry.gradients[0]) > 0);
    assert_memory_equal(rigs[0].registry.gradients, rigs[1].registry.gradients,
                        rigs[0].registry.trainable_size * sizeof(real));
    rig_free(&rigs[0]);
    rig_free(&rigs[1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kept_filters_and_sums_in_place_give_im2cols_logits),
        cmocka_unit_test(recomputed_convolutions_give_the_same_gradients),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
