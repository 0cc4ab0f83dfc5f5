/* Every norm in every form of block, which between them use every layer: the backward pass against
 * finite differences, and folded inference against unfolded. */
#include "base/machine.h"
#include "base/memory.h"
#include "config/net/net_file.h"
#include "core/layers/layers.h"
#include "core/random.h"
#include "models/models.h"
#include "support/support.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXAMPLES = 4, NORM_BATCH_SIZE = 2, CLASSES = 3, SAMPLES = 2 };

typedef struct {
    const char *arch;
    double width;
    int stages; /* that `blocks` gives; 0 for the architecture's own */
    double blocks[4];
    int side; /* of the images */
    bool preact, standardized, unet;
    char *frozen[4];
    const char *net; /* a file, in place of the architecture */
} Form;

static const Form FORMS[] = {
    {"resnet8", 0.25, .side = 6},
    {"resnet14", 0.125, .side = 5, .preact = true},
    {"resnet18", 1.0 / 32, 4, {1, 1, 1, 1}, .side = 33},
    {"resnet50", 1.0 / 16, 4, {1, 1, 1, 1}, .side = 33},
    {"resnet50", 1.0 / 16, 4, {1, 1, 1, 1}, .side = 33, .preact = true},
    {"resnet8", 0.25, 3, {0, 0, 1}, .side = 6},
    {"resnet18", 1.0 / 32, 4, {0, 1, 0, 1}, .side = 33, .preact = true},
    {"mlp", 1.0 / 32, .side = 2},
    {"resnet8", .side = 9, .net = SOURCE_DIR "/tests/models/every-kind.yaml"},
    {"resnext50_32x4d", 1.0 / 32, 4, {1, 1, 0, 0}, .side = 9, .standardized = true},
    {"resnet18d", 1.0 / 16, 4, {1, 1, 1, 0}, .side = 19},
    {"resnet50d", 1.0 / 16, 4, {1, 1, 0, 0}, .side = 9, .preact = true},
    {"resnet8", 0.25, .side = 6, .standardized = true,
     .frozen = {"layer1", "layer2.0.conv2", "layer3.0.conv1", "fc.bias"}},
    {"resnet18", 1.0 / 32, 4, {1, 1, 1, 1}, .side = 33, .unet = true},
    {"resnet18d",
     1.0 / 32,
     4,
     {1, 1, 1, 1},
     .side = 33,
     .unet = true,
     .preact = true,
     .frozen = {"encoder", "decoder.blocks.1", "decoder.blocks.2", "decoder.blocks.3"}},
    /* Backward stops early, goes through frozen layers, or reaches a layer by its skip alone. */
    {"resnet8", 0.25, .side = 6, .frozen = {"conv1", "layer1", "layer3", "fc.weight"}},
    {"resnet18",
     1.0 / 32,
     4,
     {1, 1, 1, 1},
     .side = 33,
     .frozen = {"conv1", "layer1", "layer2.0.conv1", "fc"}},
};

typedef struct {
    ModelConfig config;
    NormConfig norm;
    Model model;
    Error error;
} Subject;

/* A γ of zero would hide its branch, as would Fixup's zeros, so every value is random. The running
 * variances lie around `variance`. */
static void randomize(Registry *registry, double variance) {
    registry->weights = weights_create(registry);
    registry->gradients = allocate_reals(registry->trainable_size);
    for (int i = 0; i < registry->count; i++) {
        Tensor tensor = *registry->tensors[i];
        bool is_scale = strstr(tensor.name, "weight") || strstr(tensor.name, "scale");
        tensor.initial = (Initializer){is_scale ? 1 : 0.2, .uniform = 0.4};
        if (tensor.role == ROLE_VARIANCE)
            tensor.initial = (Initializer){variance, .uniform = 0.4 * variance};
        if (tensor.rank > 1)
            tensor.initial = (Initializer){.normal = sqrt(1.0 * tensor.shape[0] / tensor.size)};
        tensor_initialize(&tensor, registry->weights, 1);
    }
}

static void subject_create(Subject *subject, const Form *form, NormType type) {
    *subject = (Subject){.norm = {type, .eps = 1e-2, .rmax = 1.5, .dmax = 0.25}};
    ModelConfig *config = &subject->config;
    *config = (ModelConfig){.blocks = {(double *)form->blocks, form->stages},
                            .width = form->width,
                            .dropout = 0.25,
                            .decoder = form->unet ? DECODER_UNET : DECODER_NONE,
                            .preact = form->preact,
                            .standardize_weights = form->standardized,
                            .freeze = {(char **)form->frozen, form->frozen[0] ? 4 : 0}};
    if (form->net && net_file_read(&config->net, &(Node){.text = form->net}, &subject->error))
        fail_msg("%s", subject->error.message);
    while (strcmp(architecture_names(config->arch), form->arch) != 0)
        config->arch++;
    if (model_declare(&subject->model, config, &subject->norm,
                      (Shape){form->side, form->side + 1, 2}, CLASSES, &subject->error))
        fail_msg("%s", subject->error.message);
    randomize(&subject->model.registry, form->standardized ? 50 : 1); /* about the fan-in */
}

/* With room to spare, and full of NaNs. */
static void build_with(Net *net, Subject *subject, NetSettings settings) {
    settings.norm_batch = NORM_BATCH_SIZE;
    assert_int_equal(kernels_select(&settings.kernels, ISA_AUTO, &subject->error), STATUS_OK);
    assert_int_equal(model_build(&subject->model, net, &settings, &subject->error), STATUS_OK);
    assert_int_equal(net_allocate(net, EXAMPLES + NORM_BATCH_SIZE, &subject->error), STATUS_OK);
    memset(net->arena, 0xff, net->bytes);
}

static void build(Net *net, Subject *subject, NetMode mode) {
    build_with(net, subject, (NetSettings){mode, .threads = 1});
}

static size_t count_logits(const Net *net) {
    return EXAMPLES * shape_size(net_logits(net)->shape);
}

static double slope_of_logit(const Net *net, size_t i) {
    return sin((double)i + 1) / net_logits(net)->shape.width;
}

/* Returns Σ slope·logit, which stands for a loss. */
static double forward(Net *net, const Chunk *chunk) {
    Random random = random_stream(0, "images", 0, 0);
    for (size_t i = 0; i < EXAMPLES * shape_size(net_images(net)->shape); i++)
        image_of(net, 0)[i] = 4 * random_uniform(&random) - 2;
    net_forward(net, chunk);
    long double sum = 0; /* a U-Net has enough logits to round away the differences */
    for (size_t i = 0; i < count_logits(net); i++)
        sum += slope_of_logit(net, i) * logits_of(net, 0)[i];
    return (double)sum;
}

/* Relative L2 over a few elements. The floor is for true zeros, such as a bias's before a norm. */
static double gradient_error(Net *net, const Chunk *chunk, const Tensor *tensor, double step) {
    const double floor = 0.02;
    Random random = random_stream(0, tensor->name, 0, 0);
    double error = 0, size = 0;
    for (size_t sample = 0; sample < SAMPLES && sample < tensor->size; sample++) {
        size_t at = tensor->offset + random_below(&random, (int)tensor->size);
        real *weight = net->registry->weights.parameters + at, kept = *weight;
        *weight = kept + step;
        double above = forward(net, chunk);
        *weight = kept - step;
        double slope = (above - forward(net, chunk)) / (2 * step);
        *weight = kept;
        error = hypot(error, slope - net->registry->gradients[at]);
        size = hypot(size, slope);
    }
    return error / fmax(size, floor);
}

/* Renorm's r and d are constants in backward, which differences see only where both are clipped. */
static void push_past_limits(Registry *registry) {
    for (int t = 0; t < registry->count; t++) {
        const Tensor *tensor = registry->tensors[t];
        for (size_t i = 0; tensor->role != ROLE_PARAMETER && !tensor->frozen && i < tensor->size;
             i++)
            registry->weights.buffers[tensor->offset + i] = tensor->role == ROLE_MEAN ? -1e4 : 1e6;
    }
}

/* A net whose ReLUs were all shut would match finite differences with a gradient of zeros. */
static void check_gradient_arrives(const Registry *registry, const Tensor *weight,
                                   const char *what) {
    double total = 0;
    for (size_t i = 0; i < weight->size; i++)
        total += fabs(registry->gradients[weight->offset + i]);
    if (!(total > 1e-6))
        fail_msg("the gradient of %s sums to only %g in %s", weight->name, total, what);
}

static Chunk forward_and_backward(Net *net) {
    static const int POSITIONS[EXAMPLES] = {7, 8, 9, 10};
    Chunk chunk = {EXAMPLES,
                   {.size = NORM_BATCH_SIZE},
                   {.size = NORM_BATCH_SIZE},
                   .progress = 1,
                   .positions = POSITIONS};
    memset(net->registry->gradients, 0, net->registry->trainable_size * sizeof(real));
    forward(net, &chunk);
    for (size_t i = 0; i < count_logits(net); i++)
        logits_gradient_of(net, 0)[i] = slope_of_logit(net, i);
    net_backward(net, &chunk);
    return chunk;
}

static double check_net(Net *net, const char *what) {
    const Registry *registry = net->registry;
    Chunk chunk = forward_and_backward(net);
    double worst = 0;
    for (int i = 0; i < registry->count; i++) {
        const Tensor *tensor = registry->tensors[i];
        if (!tensor_is_trainable(tensor))
            continue;
        double error = gradient_error(net, &chunk, tensor, 1e-6);
        if (error > 1e-6) /* the step may have crossed a ReLU's kink */
            error = gradient_error(net, &chunk, tensor, 1e-7);
        if (!(error <= 1e-6))
            fail_msg("%s is off by %g in %s", tensor->name, error, what);
        if (tensor->rank > 1)
            check_gradient_arrives(registry, tensor, what);
        worst = fmax(worst, error);
    }
    return worst;
}

static double check_gradients(Subject *subject) {
    if (subject->norm.type == NORM_RENORM)
        push_past_limits(&subject->model.registry);
    Net net;
    build(&net, subject, NET_TRAIN);
    char what[128];
    snprintf(what, sizeof what, "%s, norm %s", architecture_names(subject->config.arch),
             norm_type_names(subject->norm.type));
    double worst = check_net(&net, what);
    net_free(&net);
    return worst;
}

static double check_folding(Subject *subject) {
    Net folded, unfolded;
    build(&folded, subject, NET_INFER);
    build(&unfolded, subject, NET_MEASURE);
    forward(&folded, &(Chunk){.examples = EXAMPLES});
    forward(&unfolded,
            &(Chunk){
                EXAMPLES, {.size = NORM_BATCH_SIZE}, {.size = NORM_BATCH_SIZE}, .stored_share = 1});
    double worst = 0;
    for (size_t i = 0; i < count_logits(&folded); i++) {
        double expected = logits_of(&unfolded, 0)[i];
        assert_near(logits_of(&folded, 0)[i], expected, 1e-12);
        worst = fmax(worst, fabs(logits_of(&folded, 0)[i] - expected));
    }
    int count = 0;
    for (int i = 0; i < folded.count; i++)
        count += folded.layers[i]->folded;
    if (model_takes_any_size(&subject->model) && norm_kind(subject->norm.type)->has_buffers)
        assert_true(count > 0);
    net_free(&folded);
    net_free(&unfolded);
    return worst;
}

/* The relative L2 distance of the gradients under these settings from the plain net's. */
static double distance_from_plain(Subject *subject, NetSettings settings, int *recomputed) {
    const Registry *registry = &subject->model.registry;
    Net net;
    build(&net, subject, NET_TRAIN);
    forward_and_backward(&net);
    net_free(&net);
    real *plain = allocate_reals(registry->trainable_size);
    memcpy(plain, registry->gradients, registry->trainable_size * sizeof(real));
    build_with(&net, subject, settings);
    forward_and_backward(&net);
    forward_and_backward(&net); /* the second forward pass must use the first buffers again */
    for (int i = 0; i < net.count; i++)
        *recomputed += net.layers[i]->recomputed_before > 0;
    net_free(&net);
    double error = 0, size = 0;
    for (size_t i = 0; i < registry->trainable_size; i++) {
        error = hypot(error, registry->gradients[i] - plain[i]);
        size = hypot(size, plain[i]);
    }
    free(plain);
    return error / size;
}

static double check_recomputing(Subject *subject) {
    int recomputed = 0;
    NetSettings settings = {NET_TRAIN, .threads = 1, .recompute_above = 1};
    assert_near(distance_from_plain(subject, settings, &recomputed), 0, 0);
    if (subject->norm.type != NORM_NONE && subject->norm.type != NORM_FROZEN &&
        !subject->config.freeze.count)
        assert_true(recomputed > 0);
    return 0;
}

/* Five threads cut each example into up to five pieces. */
static double check_pieces(Subject *subject) {
    double error = distance_from_plain(subject, (NetSettings){NET_TRAIN, .threads = 5}, &(int){0});
    assert_near(error, 0, 1e-9);
    return error;
}

static void check_every_model(double (*check)(Subject *subject)) {
    double worst = 0;
    for (int f = 0; f < COUNT_OF(FORMS); f++)
        for (NormType type = 0; norm_type_names(type); type++) {
            if ((type == NORM_INSTANCE || type == NORM_FRN) && strcmp(FORMS[f].arch, "mlp") == 0)
                continue; /* a set would hold one value */
            if (FORMS[f].standardized && type == NORM_NONE)
                continue; /* nothing would scale the outputs down, so differences lose their digits
                           */
            Subject subject;
            subject_create(&subject, &FORMS[f], type);
            worst = fmax(worst, check(&subject));
            registry_free(&subject.model.registry);
        }
    print_message("worst error %.1e\n", worst);
}

static void backward_matches_finite_differences(void **state) {
    (void)state;
    check_every_model(check_gradients);
}

static void folded_inference_matches_unfolded(void **state) {
    (void)state;
    check_every_model(check_folding);
}

static void recomputing_gives_the_same_bits(void **state) {
    (void)state;
    check_every_model(check_recomputing);
}

static void threads_that_share_an_example_give_the_same_gradients(void **state) {
    (void)state;
    check_every_model(check_pieces);
}

static Layer *max_pool(Layer *x) {
    return pool_layer(x, "maxpool", (PoolSpec){.is_max = true, .window = square_window(3, 2, 1)});
}

static Layer *small_max_pool(Layer *x) {
    return pool_layer(x, "pool", (PoolSpec){.is_max = true, .window = square_window(2, 1, 0)});
}

static Layer *average_pool(Layer *x) {
    return pool_layer(x, "pool", (PoolSpec){.window = square_window(2, 2, 0), .ceil_mode = true});
}

static Layer *bilinear(Layer *x) {
    return bilinear_layer(x, "bilinear", (ResizeSpec){7, .width = 3});
}

static Layer *flatten(Layer *x) {
    return flatten_layer(x, "flatten");
}

static Layer *layer_norm(Layer *x) {
    return layer_norm_layer(x, x->net->count % 2 ? "odd" : "even", 0.1, true);
}

static Tensor *scalar(const Layer *x, const char *layer, char *name) {
    return registry_declare(x->net->registry, layer, (Tensor){name, .rank = 1, .shape = {1}});
}

static Layer *conv(Layer *x, const char *name, int kernel) {
    return conv_layer(x, name, (ConvSpec){3, 1, .window = square_window(kernel, 1, kernel / 2)},
                      (Initializer){0});
}

/* It reads x twice: as its input's input, and as what it appends. */
static Layer *upsample(Layer *x) {
    Layer *layer = upsample_layer(max_pool(x), "upsample",
                                  (ResizeSpec){x->shape.height, .width = x->shape.width});
    upsample_append(layer, x);
    return layer;
}

static Layer *bias(Layer *x) {
    return pointwise_layer(x, "bias", NULL, scalar(x, x->net->count % 2 ? "odd" : "even", "bias"),
                           (Tail){.activation = ACTIVATION_RELU});
}

static Layer *dropout(Layer *x) {
    return dropout_layer(x, x->net->count % 2 ? "odd" : "even", 0.25, DROP_VALUES);
}

static Layer *shortcut(Layer *x) {
    return pad_layer(x, "shortcut", (PadSpec){2, .before.channels = 1, .after.channels = 1});
}

/* Two layers of one kind read one convolution, as a U-Net's encoder and decoder both would. The
 * first must add its gradient to the second's. */
static void layers_that_share_an_input_add_their_gradients(void **state) {
    (void)state;
    Layer *(*const READERS[])(Layer *) = {
        max_pool,          small_max_pool, average_pool, bilinear, flatten, layer_norm,
        global_pool_layer, dropout,        shortcut,     upsample, bias};
    for (int i = 0; i < COUNT_OF(READERS); i++) {
        Registry registry = {0};
        Error error;
        Net net;
        NetSettings settings = {NET_TRAIN, .threads = 1};
        assert_int_equal(kernels_select(&settings.kernels, ISA_AUTO, &error), STATUS_OK);
        Layer *images = net_begin(&net, &settings, &registry, (Shape){5, 4, 2}, &error);
        Layer *shared = conv(images, "conv", 3);
        Layer *first = READERS[i](shared), *second = READERS[i](shared);
        Layer *sum = pointwise_layer(second, "sum", scalar(first, "sum", "scale"), NULL,
                                     (Tail){.skip = first});
        linear_layer(sum, "fc", CLASSES, true, 1);
        registry_lay_out(&registry);
        randomize(&registry, 1);
        assert_int_equal(net_allocate(&net, EXAMPLES, &error), STATUS_OK);
        memset(net.arena, 0xff, net.bytes);
        assert_true(first->inputs[first->input_count - 1].adds_gradient);
        check_net(&net, first->name);
        net_free(&net);
        registry_free(&registry);
    }
}

static Layer *random_layer(Layer **earlier, int count, Random *random) {
    char name[32];
    snprintf(name, sizeof name, "layer%d", count);
    Layer *x = earlier[count - 1], *other = earlier[random_below(random, count)];
    Tail tail = {other, .activation = random_below(random, 2) ? ACTIVATION_RELU : ACTIVATION_NONE};
    switch (random_below(random, 3)) {
    case 0:
        return pointwise_layer(x, name, scalar(x, name, "scale"), scalar(x, name, "bias"), tail);
    case 1:
        return norm_layer(x, name, (NormSettings){NORM_LAYER, .eps = 0.01 * count}, 1, tail);
    default:
        x = upsample_layer(x, "concatenate",
                           (ResizeSpec){x->shape.height, .width = x->shape.width});
        upsample_append(x, other);
        upsample_append(x, earlier[random_below(random, count)]);
        return conv(x, name, 1);
    }
}

/* Each layer adds or appends earlier ones. So a skip may be read again later, or be the layer's own
 * input. Odd seeds also recompute. */
static void any_output_may_have_any_readers(void **state) {
    (void)state;
    for (uint32_t seed = 0; seed < 100; seed++) {
        Registry registry = {0};
        Error error;
        Net net;
        NetSettings settings = {NET_TRAIN, .threads = 1, .recompute_above = seed % 2};
        assert_int_equal(kernels_select(&settings.kernels, ISA_AUTO, &error), STATUS_OK);
        Random random = random_stream(seed, "wiring", 0, 0);
        Layer *layers[7] = {net_begin(&net, &settings, &registry, (Shape){3, 2, 3}, &error)};
        for (int i = 1; i < COUNT_OF(layers); i++)
            layers[i] = random_layer(layers, i, &random);
        linear_layer(net_logits(&net), "fc", CLASSES, true, 1);
        registry_lay_out(&registry);
        randomize(&registry, 1);
        assert_int_equal(net_allocate(&net, EXAMPLES, &error), STATUS_OK);
        memset(net.arena, 0xff, net.bytes);
        check_net(&net, "a random net");
        net_free(&net);
        registry_free(&registry);
    }
}

int main(void) {
    machine_use_threads(1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(backward_matches_finite_differences),
        cmocka_unit_test(folded_inference_matches_unfolded),
        cmocka_unit_test(recomputing_gives_the_same_bits),
        cmocka_unit_test(threads_that_share_an_example_give_the_same_gradients),
        cmocka_unit_test(layers_that_share_an_input_add_their_gradients),
        cmocka_unit_test(any_output_may_have_any_readers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
