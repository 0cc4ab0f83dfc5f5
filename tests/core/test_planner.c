/* The planner refuses nets whose gradients it would get wrong, and chunks that are too large. */
#include "core/layers/layers.h"
#include "support/support.h"

typedef struct {
    Registry registry;
    Net net;
    Error error;
} Rig;

/* Returns a convolution with 4 channels on the images. */
static Layer *rig_begin(Rig *rig, int side) {
    *rig = (Rig){0};
    NetSettings settings = {NET_TRAIN, .threads = 1};
    assert_int_equal(kernels_select(&settings.kernels, ISA_AUTO, &rig->error), STATUS_OK);
    Layer *images =
        net_begin(&rig->net, &settings, &rig->registry, (Shape){side, side, 3}, &rig->error);
    return conv_layer(images, "conv", (ConvSpec){4, 1, .window = square_window(3, 1, 1)},
                      (Initializer){0});
}

static void rig_refuses(Rig *rig, int examples, Status status, const char *message) {
    assert_int_equal(net_plan(&rig->net, examples, &rig->error), status);
    assert_int_equal(net_allocate(&rig->net, examples, &rig->error), status);
    assert_contains(rig->error.message, message);
    net_free(&rig->net);
    registry_free(&rig->registry);
}

static Layer *add(Layer *x, Layer *skip) {
    return pointwise_layer(x, "add", NULL, NULL, (Tail){.skip = skip});
}

static Layer *relu(Layer *x) {
    return pointwise_layer(x, "relu", NULL, NULL, (Tail){.activation = ACTIVATION_RELU});
}

static void buffers_are_shared_only_between_equal_shapes(void **state) {
    (void)state;
    Rig rig;
    Layer *x = rig_begin(&rig, 4);
    add(pool_layer(x, "maxpool", (PoolSpec){.is_max = true, .window = square_window(3, 2, 1)}), x);
    rig_refuses(&rig, 2, STATUS_FAILED, "have the skip's shape");
    net_add(rig_begin(&rig, 4), &(LayerType){.in_place = true}, sizeof *x, "", (Shape){8, 8, 4});
    rig_refuses(&rig, 2, STATUS_FAILED, "its input has another shape");
}

static void every_layer_but_the_last_must_be_read(void **state) {
    (void)state;
    Rig rig;
    Layer *x = rig_begin(&rig, 4);
    pool_layer(x, "maxpool", (PoolSpec){.is_max = true, .window = square_window(3, 2, 1)});
    relu(x);
    rig_refuses(&rig, 2, STATUS_FAILED, "maxpool: no layer reads its output");
}

static void a_chunk_with_more_pixels_than_an_int_counts_is_refused(void **state) {
    (void)state;
    Rig rig;
    rig_begin(&rig, 256);
    assert_int_equal(net_plan(&rig.net, 30000, &rig.error), STATUS_OK);
    assert_true(rig.net.bytes > 30000.0 * 256 * 256 * (3 + 4) * sizeof(real));
    rig_refuses(&rig, 40000, STATUS_BAD_INPUT, "40000 examples of 256×256");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(buffers_are_shared_only_between_equal_shapes),
        cmocka_unit_test(every_layer_but_the_last_must_be_read),
        cmocka_unit_test(a_chunk_with_more_pixels_than_an_int_counts_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
