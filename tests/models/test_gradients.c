/* Every norm in every form of block, which between them use every layer: the backward pass against
 * finite differences, and folded inference against unfolded. */
#include "core/machine.h"
#include "core/memory.h"
#include "core/random.h"
#include "models/models.h"
#include "support/support.h"

#include <math.h>
#include <string.h>

enum { EXAMPLES = 4, GROUP_SIZE = 2, CLASSES = 3, LOGITS = EXAMPLES * CLASSES, SAMPLES = 2 };

typedef struct {
    const char *arch;
    double width;
    int stages; /* that `blocks` gives; 0 for the architecture's own */
    double blocks[4];
    int side; /* of the images */
    bool preact;
    char *frozen[4];
} Form;

static const Form FORMS[] = {
    {"resnet8", 0.25, .side = 6},
    {"resnet14", 0.125, .side = 5, .preact = true},
    {"resnet18", 1.0 / 32, 4, {1, 1, 1, 1}, .side = 33},
    {"resnet50", 1.0 / 32, 4, {1, 1, 1, 1}, .side = 33},
    {"resnet50", 1.0 / 32, 4, {1, 1, 1, 1}, .side = 33, .preact = true},
    {"resnet8", 0.25, 3, {0, 0, 1}, .side = 6},
    {"resnet18", 1.0 / 32, 4, {0, 1, 0, 1}, .side = 33, .preact = true},
    {"mlp", 1.0 / 32, .side = 2},
    /* Backward stops early, chunks through frozen layers, or reaches a layer by its skip alone. */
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

/* A γ of zero would hide its branch, as would Fixup's zeros, so every value is random. */
static void randomize(Subject *subject) {
    Registry *registry = &subject->model.registry;
    registry->weights = weights_create(registry);
    registry->gradients = allocate_reals(registry->trainable_size);
    for (int i = 0; i < registry->count; i++) {
        Tensor tensor = *registry->tensors[i];
        bool is_scale = strstr(tensor.name, "weight") || strstr(tensor.name, "scale") ||
                        tensor.role == ROLE_VARIANCE;
        tensor.initial = (Initializer){is_scale ? 1 : 0.2, .uniform = 0.4};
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
                            .preact = form->preact,
                            .freeze = {(char **)form->frozen, form->frozen[0] ? 4 : 0}};
    while (strcmp(architecture_names(config->arch), form->arch) != 0)
        config->arch++;
    if (model_declare(&subject->model, config, &subject->norm,
                      (Shape){form->side, form->side + 1, 2}, CLASSES, &subject->error))
        fail_msg("%s", subject->error.message);
    randomize(subject);
}

/* With room to spare, and full of NaNs. */
static void build(Net *net, Subject *subject, NetMode mode) {
    NetSettings settings = {mode, .threads = 1, .norm_batch = GROUP_SIZE};
    assert_int_equal(kernels_select(&settings.kernels, ISA_AUTO, &subject->error), STATUS_OK);
    assert_int_equal(model_build(&subject->model, net, &settings, &subject->error), STATUS_OK);
    assert_int_equal(net_allocate(net, EXAMPLES + GROUP_SIZE, &subject->error), STATUS_OK);
    memset(net->arena, 0xff, net->bytes);
}

/* Returns Σ sin(i + 1)·logit[i], which stands for a loss. */
static double forward(Net *net, const Chunk *chunk) {
    Random random = random_stream(0, "images", 0, 0);
    for (size_t i = 0; i < EXAMPLES * shape_size(net_images(net)->shape); i++)
        net_images(net)->output[i] = 4 * random_uniform(&random) - 2;
    net_forward(net, chunk);
    double sum = 0;
    for (int i = 0; i < LOGITS; i++)
        sum += sin(i + 1) * net_logits(net)->output[i];
    return sum;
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

static double check_gradients(Subject *subject) {
    Registry *registry = &subject->model.registry;
    if (subject->norm.type == NORM_RENORM)
        push_past_limits(registry);
    Net net;
    build(&net, subject, NET_TRAIN);
    Chunk chunk = {EXAMPLES, GROUP_SIZE, .progress = 1, .positions = (int[]){7, 8, 9, 10}};
    forward(&net, &chunk);
    for (int i = 0; i < LOGITS; i++)
        net_logits(&net)->gradient[i] = sin(i + 1);
    net_backward(&net, &chunk);
    double worst = 0;
    for (int i = 0; i < registry->count; i++) {
        if (!tensor_is_trainable(registry->tensors[i]))
            continue;
        double error = gradient_error(&net, &chunk, registry->tensors[i], 1e-6);
        if (error > 1e-6) /* the step may have crossed a ReLU's kink */
            error = gradient_error(&net, &chunk, registry->tensors[i], 1e-7);
        if (!(error <= 1e-6))
            fail_msg("%s is off by %g in %s, norm %s", registry->tensors[i]->name, error,
                     architecture_names(subject->config.arch), norm_type_names(subject->norm.type));
        worst = fmax(worst, error);
    }
    double total = 0; /* a net whose ReLUs were all shut would chunk unseen */
    for (size_t i = 0; i < registry->tensors[0]->size && !subject->config.freeze.count; i++)
        total += fabs(registry->gradients[i]);
    assert_true(total > 1e-3 || subject->config.freeze.count);
    net_free(&net);
    return worst;
}

static double check_folding(Subject *subject) {
    Net folded, unfolded;
    build(&folded, subject, NET_INFER);
    build(&unfolded, subject, NET_MEASURE);
    forward(&folded, &(Chunk){EXAMPLES, .norm_batch_size = 1});
    forward(&unfolded, &(Chunk){EXAMPLES, GROUP_SIZE, .stored_share = 1});
    double worst = 0;
    for (int i = 0; i < LOGITS; i++) {
        double expected = net_logits(&unfolded)->output[i];
        assert_near(net_logits(&folded)->output[i], expected, 1e-12);
        worst = fmax(worst, fabs(net_logits(&folded)->output[i] - expected));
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

static void check_every_model(double (*check)(Subject *subject)) {
    double worst = 0;
    for (int f = 0; f < COUNT_OF(FORMS); f++)
        for (NormType type = 0; norm_type_names(type); type++) {
            if (type == NORM_INSTANCE && strcmp(FORMS[f].arch, "mlp") == 0)
                continue; /* one value a set */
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

int main(void) {
    machine_use_threads(1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(backward_matches_finite_differences),
        cmocka_unit_test(folded_inference_matches_unfolded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
