/* The architectures' sizes and first weights, and dropout. */
#include "base/machine.h"
#include "core/layers/layers.h"
#include "core/random.h"
#include "models/models.h"
#include "support/support.h"

#include <math.h>
#include <string.h>

static ModelConfig config_of(const char *arch) {
    ModelConfig config = {.width = 1};
    while (strcmp(architecture_names(config.arch), arch) != 0)
        config.arch++;
    return config;
}

static Model declare(const ModelConfig *config, const NormConfig *norm, int classes) {
    Model model;
    assert_int_equal(model_declare(&model, config, norm, (Shape){32, 32, 3}, classes, &(Error){0}),
                     STATUS_OK);
    return model;
}

static void parameter_counts_are_the_published_ones(void **state) {
    (void)state;
    static const struct {
        const char *arch;
        int classes, parameters;
    } COUNTS[] = {{"resnet20", 10, 269722},
                  {"resnet32", 10, 464154},
                  {"resnet44", 10, 658586},
                  {"resnet56", 10, 853018},
                  {"resnet110", 10, 1727962},
                  {"resnet18", 1000, 11689512},
                  {"resnet34", 1000, 21797672},
                  {"resnet50", 1000, 25557032},
                  {"resnet101", 1000, 44549160},
                  {"resnet152", 1000, 60192808},
                  {"wide_resnet50_2", 1000, 68883240},
                  {"wide_resnet101_2", 1000, 126886696},
                  {"resnext50_32x4d", 1000, 25028904},
                  {"resnext101_32x8d", 1000, 88791336},
                  {"resnext101_64x4d", 1000, 83455272},
                  {"resnet18d", 1000, 11708744},
                  {"resnet34d", 1000, 21816904},
                  {"resnet50d", 1000, 25576264},
                  {"mobilenetv3_small_100", 1000, 2542856},
                  {"mobilenetv3_large_100", 1000, 5483032},
                  {"efficientnet_b0", 1000, 5288548}};
    for (int i = 0; i < COUNT_OF(COUNTS); i++) {
        ModelConfig config = config_of(COUNTS[i].arch);
        NormConfig norm = {.type = NORM_BATCH};
        Model model = declare(&config, &norm, COUNTS[i].classes);
        assert_int_equal(model_parameter_count(&model), COUNTS[i].parameters);
        registry_free(&model.registry);
    }
}

/* As segmentation_models_pytorch counts them, with 11 classes. */
static void unets_have_the_librarys_parameter_counts(void **state) {
    (void)state;
    static const struct {
        const char *arch;
        int parameters;
    } COUNTS[] = {{"resnet18", 14329659}, {"resnet50", 32522555}, {"resnext50_32x4d", 31994427}};
    for (int i = 0; i < COUNT_OF(COUNTS); i++) {
        ModelConfig config = config_of(COUNTS[i].arch);
        config.decoder = DECODER_UNET;
        NormConfig norm = {.type = NORM_BATCH};
        Model model = declare(&config, &norm, 11);
        assert_int_equal(model_parameter_count(&model), COUNTS[i].parameters);
        registry_free(&model.registry);
    }
}

/* The root mean square of a tensor's first values. */
static double initial_size(const ModelConfig *config, NormType type, const char *name) {
    NormConfig norm = {.type = type};
    Model model = declare(config, &norm, 100);
    const Tensor *tensor = registry_find(&model.registry, name);
    assert_non_null(tensor);
    model.registry.weights = weights_create(&model.registry);
    tensor_initialize(tensor, model.registry.weights, 0);
    double sum = 0;
    for (size_t i = 0; i < tensor->size; i++)
        sum += pow(model.registry.weights.parameters[tensor->offset + i], 2) / tensor->size;
    registry_free(&model.registry);
    return sqrt(sum);
}

static void first_weights_follow_he_pytorch_and_fixup(void **state) {
    (void)state;
    const double he = sqrt(2.0 / (9 * 64)); /* by the fan-out, as in torchvision */
    const struct {
        const char *arch, *name;
        NormType norm;
        bool zero_init_residual;
        double size;
    } cases[] = {
        {"resnet20", "layer3.0.conv1.weight", NORM_BATCH, false, he},
        {"resnet20", "fc.weight", NORM_BATCH, false, 1 / sqrt(3 * 64)},
        {"resnet20", "layer3.0.bn2.weight", NORM_GROUP, false, 1},
        {"resnet20", "layer3.0.bn2.weight", NORM_GROUP, true, 0},
        {"resnet50", "layer1.0.bn2.weight", NORM_BATCH, true, 1},
        {"resnet50", "layer1.0.bn3.weight", NORM_BATCH, true, 0},
        {"resnet50", "layer1.0.downsample.1.weight", NORM_BATCH, true, 1},
        {"resnet20", "layer3.0.conv1.weight", NORM_NONE, false, he / sqrt(9)},
        {"resnet20", "layer3.0.conv2.weight", NORM_NONE, false, 0},
        {"resnet20", "layer3.0.scale", NORM_NONE, false, 1},
        {"resnet20", "fc.weight", NORM_NONE, false, 0},
        {"resnet50", "layer1.0.conv2.weight", NORM_NONE, false, he / pow(16, 0.25)},
        {"resnet50", "layer1.0.conv3.weight", NORM_NONE, false, 0},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        ModelConfig config = config_of(cases[i].arch);
        config.zero_init_residual = cases[i].zero_init_residual;
        assert_near(initial_size(&config, cases[i].norm, cases[i].name), cases[i].size,
                    0.02 * cases[i].size);
    }
}

static void runs_that_differ_in_their_norm_start_alike(void **state) {
    (void)state;
    ModelConfig config = config_of("resnet8");
    double with_batch = initial_size(&config, NORM_BATCH, "layer3.0.conv1.weight");
    assert_near(initial_size(&config, NORM_RMS, "layer3.0.conv1.weight"), with_batch, 0);
}

static void dropout_drops_its_share_by_position_and_keeps_the_mean(void **state) {
    (void)state;
    enum { FEATURES = 10000 };
    Net net;
    Error error = {0};
    NetSettings settings = {NET_TRAIN, .threads = 1};
    Layer *images = net_begin(&net, &settings, NULL, (Shape){1, 1, FEATURES}, &error);
    Layer *dropout = dropout_layer(images, "dropout", 0.2, DROP_VALUES);
    assert_int_equal(net_allocate(&net, 3, &error), STATUS_OK);
    for (int i = 0; i < 3 * FEATURES; i++)
        image_of(&net, 0)[i] = 1;
    net_forward(&net, &(Chunk){3, .positions = (int[]){5, 6, 5}});
    const real *y = dropout->output, *other = y + FEATURES, *same = other + FEATURES;
    int dropped = 0;
    for (int i = 0; i < FEATURES; i++) {
        assert_true(y[i] == 0 || y[i] == 1.25);
        dropped += y[i] == 0;
    }
    assert_near(dropped, 0.2 * FEATURES, 160); /* four standard deviations */
    assert_memory_equal(y, same, FEATURES * sizeof(real));
    assert_memory_not_equal(y, other, FEATURES * sizeof(real));
    net.settings.mode = NET_INFER;
    assert_ptr_equal(dropout_layer(images, "dropout", 0.2, DROP_VALUES), images);
    net_free(&net);
}

static void each_dropout_layer_has_its_own_stream(void **state) {
    (void)state;
    enum { FEATURES = 64 };
    Net net;
    Error error;
    Layer *images = net_begin(&net, &(NetSettings){NET_TRAIN, .threads = 1}, NULL,
                              (Shape){1, 1, FEATURES}, &error);
    Layer *last = dropout_layer(dropout_layer(images, "other", 0.5, DROP_VALUES), "dropout", 0.5,
                                DROP_VALUES);
    assert_int_equal(net_allocate(&net, 1, &error), STATUS_OK);
    for (int i = 0; i < FEATURES; i++)
        image_of(&net, 0)[i] = 1;
    net_forward(&net, &(Chunk){1, .seed = 3, .epoch = 2, .positions = (int[]){5}});
    /* Stored runs resume with the classifier's stream, so its name and its counters must stay. */
    Random classifiers = random_stream(3, "dropout", 2, 5),
           others = random_stream(3, "other", 2, 5);
    for (int i = 0; i < FEATURES; i++) {
        int kept = (random_uniform(&classifiers) >= 0.5) * (random_uniform(&others) >= 0.5);
        assert_near(((real *)last->output)[i], 4 * kept, 0);
    }
    net_free(&net);

    ModelConfig config = config_of("resnet8");
    config.dropout = 0.5;
    Model model = declare(&config, &(NormConfig){.type = NORM_BATCH}, 10);
    assert_int_equal(model_build(&model, &net, &(NetSettings){.mode = NET_TRAIN}, &error),
                     STATUS_OK);
    assert_string_equal(input_of(net_logits(&net))->name, "dropout");
    net_free(&net);
    registry_free(&model.registry);
}

int main(void) {
    machine_use_threads(1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parameter_counts_are_the_published_ones),
        cmocka_unit_test(unets_have_the_librarys_parameter_counts),
        cmocka_unit_test(first_weights_follow_he_pytorch_and_fixup),
        cmocka_unit_test(runs_that_differ_in_their_norm_start_alike),
        cmocka_unit_test(dropout_drops_its_share_by_position_and_keeps_the_mean),
        cmocka_unit_test(each_dropout_layer_has_its_own_stream),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
