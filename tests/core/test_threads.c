/* Many threads must compute what one does, with layers large enough for every stage to be shared.
 */
#include "base/machine.h"
#include "base/memory.h"
#include "core/layers/layers.h"
#include "core/random.h"
#include "support/support.h"

#include <math.h>
#include <stdlib.h>

enum { EXAMPLES = 16, CLASSES = 70 };

/* Returns the gradients, which depend on every forward and backward pass. */
static real *gradients_of(NormType type, NetSettings settings, size_t *count) {
    Registry registry = {0};
    Error error;
    Net net;
    assert_int_equal(kernels_select(&settings.kernels, ISA_AUTO, &error), STATUS_OK);
    Layer *x = net_begin(&net, &settings, &registry, (Shape){4, 4, 40}, &error);
    for (int kernel = 3; kernel > 0; kernel -= 2) {
        const char *const names[] = {"wide", "norm1", "narrow", "norm3"};
        ConvSpec spec = {kernel > 1 ? 96 : 544, 1, .window = square_window(kernel, 1, kernel / 2),
                         .standardized = true};
        x = conv_layer(x, names[kernel - 1], spec, (Initializer){.normal = 1});
        x = norm_layer(x, names[kernel], (NormSettings){type, .eps = 0.1}, 1,
                       (Tail){.activation = ACTIVATION_SILU});
    }
    linear_layer(global_pool_layer(x), "fc", CLASSES, true, 1);
    registry_lay_out(&registry);
    registry.weights = weights_create(&registry);
    registry.gradients = allocate_reals(registry.trainable_size);
    for (int i = 0; i < registry.count; i++)
        tensor_initialize(registry.tensors[i], registry.weights, 1);
    assert_int_equal(net_allocate(&net, EXAMPLES, &error), STATUS_OK);
    memset(net.arena, 0xff, net.bytes);

    Chunk chunk = {EXAMPLES, .per_device.size = EXAMPLES / 2};
    Random random = random_stream(1, "images", 0, 0);
    for (size_t i = 0; i < EXAMPLES * shape_size(net_images(&net)->shape); i++)
        image_of(&net, 0)[i] = random_normal(&random);
    net_forward(&net, &chunk);
    for (int i = 0; i < EXAMPLES * CLASSES; i++)
        logits_gradient_of(&net, 0)[i] = logits_of(&net, 0)[i];
    net_backward(&net, &chunk);
    *count = registry.trainable_size;
    real *gradients = memcpy(allocate_reals(*count), registry.gradients, *count * sizeof(real));
    net_free(&net);
    registry_free(&registry);
    return gradients;
}

static void compare(NormType type, NetSettings settings) {
    size_t count;
    real *expected = gradients_of(type, (NetSettings){NET_TRAIN, .threads = 1}, &count);
    real *actual = gradients_of(type, settings, &count);
    real *again = gradients_of(type, settings, &count);
    assert_memory_equal(actual, again, count * sizeof(real));
    double distance = 0, size = 0;
    for (size_t i = 0; i < count; i++) {
        distance = hypot(distance, actual[i] - expected[i]);
        size = hypot(size, expected[i]);
    }
    free(expected);
    free(actual);
    free(again);
    if (!(distance < (sizeof(real) == sizeof(float) ? 1e-5 : 1e-12) * size))
        fail_msg("%d threads are off by %g", settings.threads, distance / size);
}

static void threads_change_only_the_rounding(void **state) {
    (void)state;
    compare(NORM_BATCH, (NetSettings){NET_TRAIN, .threads = 7});
    compare(NORM_GROUP, (NetSettings){NET_TRAIN, .threads = 16});
    compare(NORM_LAYER, (NetSettings){NET_TRAIN, .threads = 64});
    compare(NORM_BATCH, (NetSettings){NET_TRAIN, .threads = 6, .rounds_as_before = true});
}

int main(void) {
    machine_use_threads(2);
    const struct CMUnitTest tests[] = {cmocka_unit_test(threads_change_only_the_rounding)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
