/* The norm layer alone, on values worked by hand and against its definition. */
#include "base/memory.h"
#include "core/layers/layers.h"
#include "core/random.h"
#include "support/support.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_RANKS = 4, MAX_STATISTICS = 256 };
static const double PRINTED = 1e-5; /* the last digit of a worked value */

/* A net that ends in one norm. */
typedef struct {
    NormSettings config;
    Registry registry;
    Net net;
    Error error;
    Layer *norm;
    double batch_statistics[MAX_STATISTICS];
} Rig;

static Layer *rig_begin(Rig *rig, NormType type, NetMode mode, Shape shape, int norm_batch) {
    *rig = (Rig){.config = {type, .eps = 1e-5, .momentum = 0.1, .rmax = 3, .dmax = 5}};
    NetSettings settings = {mode, .threads = 1, .norm_batch = norm_batch};
    assert_int_equal(kernels_select(&settings.kernels, ISA_AUTO, &rig->error), STATUS_OK);
    return net_begin(&rig->net, &settings, &rig->registry, shape, &rig->error);
}

static void rig_end(Rig *rig, Layer *input, int examples) {
    rig->norm = norm_layer(input, "bn", rig->config, 1, (Tail){0});
    registry_lay_out(&rig->registry);
    rig->registry.weights = weights_create(&rig->registry);
    rig->registry.gradients = allocate_reals(rig->registry.trainable_size);
    for (int i = 0; i < rig->registry.count; i++)
        tensor_initialize(rig->registry.tensors[i], rig->registry.weights, 0);
    assert_int_equal(net_allocate(&rig->net, max_int(examples, 1), &rig->error), STATUS_OK);
}

/* A learned bias of zero stands before the norm, so that the net asks for dx. */
static void rig_create(Rig *rig, NormType type, Shape shape, int examples, int norm_batch) {
    Layer *images = rig_begin(rig, type, NET_TRAIN, shape, norm_batch);
    rig_end(rig,
            pointwise_layer(images, "", NULL,
                            registry_declare(images->net->registry, "",
                                             (Tensor){"bias", .rank = 1, .shape = {1}}),
                            (Tail){0}),
            examples);
}

static void rig_free(Rig *rig) {
    net_free(&rig->net);
    registry_free(&rig->registry);
}

static Chunk rig_forward(Rig *rig, const real *x, int examples, int norm_batch_size, Peers *peers) {
    static const BatchWeight WEIGHTS[4] = {{.share = 1}}; /* only the first norm batch counts */
    NormBatches batches = {norm_batch_size, WEIGHTS, peers};
    Layer *images = net_images(&rig->net);
    memcpy(images->output, x, examples * shape_size(images->shape) * sizeof(real));
    Chunk chunk = {examples, batches, batches, .batch_statistics = rig->batch_statistics};
    net_forward(&rig->net, &chunk);
    return chunk;
}

static const Tensor *tensor_of(const Rig *rig, const char *name) {
    return registry_find(&rig->registry, name);
}

static void set_tensor(Rig *rig, const char *name, const double *values) {
    const Tensor *tensor = tensor_of(rig, name);
    tensor_from_array(tensor, rig->registry.weights,
                      &(Array){.type = ELEMENT_F64, .data = (void *)values});
}

static void check_values(const real *actual, const double *expected, int count, double tolerance) {
    for (int i = 0; i < count; i++)
        assert_near(actual[i], expected[i], tolerance);
}

/* Ranks are threads here, which lets one of them hold no example. */
typedef struct Rank {
    Peers peers;
    struct Rank *all;
    pthread_barrier_t *barrier;
    double *offered;
    Rig rig;
    const real *x, *dy;
    int examples;
    real y[16];
} Rank;

static void sum_over_threads(Peers *peers, double *values, size_t count) {
    Rank *rank = (Rank *)peers;
    rank->offered = memcpy(allocate(count, sizeof *values), values, count * sizeof *values);
    pthread_barrier_wait(rank->barrier);
    memset(values, 0, count * sizeof *values);
    for (int r = 0; r < peers->count; r++)
        for (size_t i = 0; i < count; i++)
            values[i] += rank->all[r].offered[i];
    pthread_barrier_wait(rank->barrier);
    free(rank->offered);
}

static void *run_rank(void *argument) {
    Rank *rank = argument;
    Rig *rig = &rank->rig;
    size_t bytes = rank->examples * shape_size(rig->norm->shape) * sizeof(real);
    Chunk chunk = rig_forward(rig, rank->x, rank->examples, rank->examples, &rank->peers);
    memcpy(rank->y, rig->norm->output, bytes);
    memcpy(rig->norm->gradient, rank->dy, bytes);
    net_backward(&rig->net, &chunk);
    return NULL;
}

/* Forward and backward through one sync group of single values. Free each rank's rig. */
static void run_ranks(Rank *ranks, int count, const int *examples, const real *x, const real *dy) {
    pthread_t threads[MAX_RANKS];
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, count);
    for (int r = 0, first = 0; r < count; first += examples[r++]) {
        ranks[r] = (Rank){{r, count, .sum = sum_over_threads},
                          ranks,
                          &barrier,
                          .x = x + first,
                          .dy = dy + first,
                          .examples = examples[r]};
        rig_create(&ranks[r].rig, NORM_SYNC, (Shape){1, 1, 1}, examples[r], 0);
    }
    for (int r = 0; r < count; r++)
        assert_int_equal(pthread_create(&threads[r], NULL, run_rank, &ranks[r]), 0);
    for (int r = 0; r < count; r++)
        pthread_join(threads[r], NULL);
    pthread_barrier_destroy(&barrier);
}

static void any_split_over_ranks_gives_the_worked_values(void **state) {
    (void)state;
    static const struct {
        int count, examples[MAX_RANKS];
    } SPLITS[] = {{1, {4}}, {2, {2, 2}}, {2, {3, 1}}, {4, {1, 1, 1, 1}}, {2, {4, 0}}};
    static const double Y[] = {-0.84853, -0.56569, -0.28284, 1.69706};
    static const double DX[] = {0.22345, -0.11031, -0.16122, 0.04808};
    for (int s = 0; s < COUNT_OF(SPLITS); s++) {
        Rank ranks[MAX_RANKS];
        run_ranks(ranks, SPLITS[s].count, SPLITS[s].examples, (real[]){1, 2, 3, 10},
                  (real[]){1, 0, 0, 2});
        double dgamma = 0, dbeta = 0;
        for (int r = 0, first = 0; r < SPLITS[s].count; first += SPLITS[s].examples[r++]) {
            Rig *rig = &ranks[r].rig;
            check_values(ranks[r].y, Y + first, ranks[r].examples, PRINTED);
            check_values(input_of(rig->norm)->gradient, DX + first, ranks[r].examples, PRINTED);
            dgamma += *gradient_of(rig->norm, tensor_of(rig, "bn.weight"));
            dbeta += *gradient_of(rig->norm, tensor_of(rig, "bn.bias"));
            running_update(&rig->registry, rig->batch_statistics, 1);
            assert_near(*buffer_of(rig->norm, tensor_of(rig, "bn.running_mean")), 0.4, PRINTED);
            assert_near(*buffer_of(rig->norm, tensor_of(rig, "bn.running_var")), 2.56667, PRINTED);
            rig_free(rig);
        }
        assert_near(dgamma, 2.54558, PRINTED);
        assert_near(dbeta, 3, PRINTED);
    }
}

static void batch_norm_works_down_columns_and_layer_norm_along_rows(void **state) {
    (void)state;
    static const double Y[][6] = {
        [NORM_BATCH] = {-1.22, -1.22, 0, 0, 1.22, 1.22}, [NORM_LAYER] = {-1, 1, -1, 1, -1, 1}};
    for (NormType type = NORM_BATCH; type <= NORM_LAYER; type += NORM_LAYER) {
        Rig rig;
        rig_create(&rig, type, (Shape){1, 1, 2}, 3, 3);
        rig_forward(&rig, (real[]){1, 10, 3, 20, 5, 30}, 3, 3, NULL);
        check_values(rig.norm->output, Y[type], 6, 0.005);
        rig_free(&rig);
    }
}

static double after_linear_and_relu(NetMode mode) {
    Rig rig;
    Layer *x =
        linear_layer(rig_begin(&rig, NORM_BATCH, mode, (Shape){1, 1, 3}, 4), "fc", 3, true, 1);
    rig_end(&rig, pointwise_layer(x, "", NULL, NULL, (Tail){.activation = ACTIVATION_RELU}), 4);
    set_tensor(&rig, "fc.weight", (double[]){1, 0, 1, 1, 1, 0, 0, 2, -1});
    set_tensor(&rig, "fc.bias", (double[]){0, -1, 0});
    set_tensor(&rig, "bn.weight", (double[]){2, 3, -1});
    set_tensor(&rig, "bn.bias", (double[]){0, 0, 1});
    set_tensor(&rig, "bn.running_mean", (double[]){1, 1, 1});
    rig_forward(&rig, (real[]){1, 0, 2, 0, 3, 1, 3, 1, 0, 0, 1, 2}, 4, 4, NULL);
    double first = ((real *)rig.norm->output)[0];
    rig_free(&rig);
    return first;
}

static void evaluation_uses_the_running_statistics(void **state) {
    (void)state;
    assert_near(after_linear_and_relu(NET_TRAIN), 1.81, 0.005);
    assert_near(after_linear_and_relu(NET_INFER), 4.00, 0.005);
}

static void a_large_mean_keeps_the_spread_and_a_constant_gives_beta(void **state) {
    (void)state;
    static const NormType CENTRING[] = {NORM_BATCH, NORM_SYNC,     NORM_GROUP,
                                        NORM_LAYER, NORM_INSTANCE, NORM_RENORM};
    for (int i = 0; i < COUNT_OF(CENTRING); i++) {
        Rig rig;
        rig_create(&rig, CENTRING[i], (Shape){1, 2, 1}, 2, 2);
        rig_forward(&rig, (real[]){9999, 10001, 9999, 10001}, 2, 2, NULL);
        check_values(rig.norm->output, (double[]){-1, 1, -1, 1}, 4, PRINTED);
        set_tensor(&rig, "bn.bias", (double[]){0.25});
        rig_forward(&rig, (real[]){9999.9, 9999.9, 9999.9, 9999.9}, 2, 2, NULL);
        check_values(rig.norm->output, (double[]){0.25, 0.25, 0.25, 0.25}, 4, 0);
        rig_free(&rig);
    }
    Rank ranks[2];
    run_ranks(ranks, 2, (int[]){2, 2}, (real[]){9999, 10001, 9999, 10001}, (real[4]){0});
    for (int r = 0; r < 2; r++) {
        check_values(ranks[r].y, (double[]){-1, 1}, 2, PRINTED);
        rig_free(&ranks[r].rig);
    }
}

static void norm_groups_in_one_chunk_keep_their_own_means(void **state) {
    (void)state;
    static const real X[] = {1, 3, 5, 7, 101, 103, 105, 107};
    Rig rig;
    rig_create(&rig, NORM_SYNC, (Shape){1, 1, 1}, 8, 4);
    rig_forward(&rig, X, 8, 4, NULL);
    for (int i = 0; i < 8; i++)
        assert_near(X[i] - ((real *)rig.norm->output)[i] * sqrt(5 + 1e-5), i < 4 ? 4 : 104,
                    PRINTED);
    rig_free(&rig);
}

/* Two examples. A set is `examples` × all pixels × `channels`. */
static void check_definition(NormType type, Shape shape, int examples, int channels) {
    int size = (int)shape_size(shape), across = shape.channels / channels;
    double count = (double)examples * shape.height * shape.width * channels;
    Rig rig;
    rig_create(&rig, type, shape, 2, examples);
    assert_int_equal(rig.net.status, count > 1 ? STATUS_OK : STATUS_BAD_INPUT);
    real *x = allocate_reals(2 * (size_t)size);
    double(*moments)[2] = allocate(2 * (size_t)across, sizeof *moments);
    Random random = random_stream(0, "x", size, 0);
    int *sets = allocate(2 * (size_t)size, sizeof *sets);
    for (int i = 0; i < 2 * size; i++) {
        x[i] = 2 + random_normal(&random) + 3 * (i % 3 + (i >= size));
        sets[i] = i / size / examples * across + i % shape.channels / channels;
        moments[sets[i]][0] += type == NORM_RMS ? 0 : x[i] / count;
    }
    for (int i = 0; i < 2 * size; i++)
        moments[sets[i]][1] += pow(x[i] - moments[sets[i]][0], 2) / count;
    if (count > 1)
        rig_forward(&rig, x, 2, examples, NULL);
    else
        assert_contains(rig.error.message, "bn would take its statistics from a single value");
    for (int i = 0; i < 2 * size && count > 1; i++)
        assert_near(((real *)rig.norm->output)[i],
                    (x[i] - moments[sets[i]][0]) / sqrt(moments[sets[i]][1] + 1e-5),
                    sizeof(real) == sizeof(float) ? 1e-5 : 1e-11);
    free(x), free(moments), free(sets);
    rig_free(&rig);
}

static void odd_shapes_follow_the_definition_and_single_values_are_refused(void **state) {
    (void)state;
    static const int CHANNELS[] = {1, 3, 65}, IN_AUTO_GROUP[] = {1, 3, 5};
    static const int SIDES[][2] = {{1, 1}, {7, 5}, {100, 100}};
    for (int i = 0; i < 9; i++) {
        Shape shape = {SIDES[i / 3][0], SIDES[i / 3][1], CHANNELS[i % 3]};
        check_definition(NORM_BATCH, shape, 1, 1);
        check_definition(NORM_SYNC, shape, 2, 1);
        check_definition(NORM_GROUP, shape, 1, IN_AUTO_GROUP[i % 3]);
        if (i == 8) /* the largest is slow, and the other kinds pool as these do */
            break;
        check_definition(NORM_SYNC, shape, 1, 1);
        check_definition(NORM_RENORM, shape, 1, 1);
        check_definition(NORM_LAYER, shape, 1, shape.channels);
        check_definition(NORM_INSTANCE, shape, 1, 1);
        check_definition(NORM_RMS, shape, 1, shape.channels);
    }
}

static void renorm_widens_its_limits_on_the_papers_schedule(void **state) {
    (void)state;
    static const struct {
        double progress, rmax, dmax;
    } LIMITS[] = {{0, 1, 0},           {0.04, 1, 0}, {0.175, 2, 4.5},
                  {0.19, 19.0 / 9, 5}, {0.31, 3, 5}, {1, 3, 5}};
    NormSettings config = {NORM_RENORM, .rmax = 3, .dmax = 5};
    for (int i = 0; i < COUNT_OF(LIMITS); i++) {
        double r, d;
        renorm_correction(&r, &d, &config, LIMITS[i].progress, (Moments){9, 99}, (Moments){0, 1});
        assert_near(r, LIMITS[i].rmax, 1e-12);
        assert_near(d, LIMITS[i].dmax, 1e-12);
        renorm_correction(&r, &d, &config, LIMITS[i].progress, (Moments){-9, 0}, (Moments){0, 1});
        assert_near(r, 1 / LIMITS[i].rmax, 1e-12);
        assert_near(d, -LIMITS[i].dmax, 1e-12);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_split_over_ranks_gives_the_worked_values),
        cmocka_unit_test(batch_norm_works_down_columns_and_layer_norm_along_rows),
        cmocka_unit_test(evaluation_uses_the_running_statistics),
        cmocka_unit_test(a_large_mean_keeps_the_spread_and_a_constant_gives_beta),
        cmocka_unit_test(norm_groups_in_one_chunk_keep_their_own_means),
        cmocka_unit_test(odd_shapes_follow_the_definition_and_single_values_are_refused),
        cmocka_unit_test(renorm_widens_its_limits_on_the_papers_schedule),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
