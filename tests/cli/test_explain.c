#include "base/types.h"
#include "support/support.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define UNET "model.arch=resnet18 model.decoder=unet model.blocks=[1,1,1,1] model.width=0.125 "

static void write_config(void) {
    write_text("c.yaml", "model: {arch: resnet8, width: 0.25}\n"
                         "data: {train: synthetic, val: synthetic}\n"
                         "data.synthetic: {size: 8, examples: 256}\n"
                         "train.steps: 100\n"
                         "run: {dir: r, threads: 1}\n");
}

static json_t *explain(int ranks, const char *overrides) {
    write_config();
    return parse_json(
        run_expecting(0, "cohort explain c.yaml %s --ranks %d --json", overrides, ranks)->out);
}

static double traffic(const json_t *json, const char *rank, const char *part, const char *key) {
    return number_in(json_object_get(json_object_get(json, rank), part), key);
}

static void traffic_equals_what_bench_counts(void **state) {
    (void)state;
    static const struct {
        int ranks;
        const char *overrides;
    } CASES[] = {
        {1, "norm.type=sync batch.devices=2"},
        {2, ""},
        {2, "norm.type=group"},
        {2, "batch.devices=1 batch.accumulate=2 loss.average_over=device"},
        {2, "norm.type=sync batch.accumulate=3"},
        {2, "norm.type=sync batch.devices=4 norm.sync_devices=2"},
        {3, "norm.type=sync batch.devices=4 norm.sync_devices=2 batch.accumulate=2"},
        {2, "norm.type=sync 'model.freeze=[conv1,layer2]' model.preact=true"},
        {2, "norm.type=sync model.arch=mlp model.width=8 batch.per_device=2"}, /* many buckets */
        {2, UNET "norm.type=sync norm.decoder=batch loss.dice=1"},
        {2, UNET "norm.type=group norm.decoder=sync loss.dice=1 loss.average_over=device"},
    };
    for (int i = 0; i < COUNT_OF(CASES); i++) {
        json_t *json = explain(CASES[i].ranks, CASES[i].overrides);
        json_t *bench =
            parse_json(run_expecting(0, "mpirun -np %d cohort bench c.yaml %s --seconds 0 --json",
                                     CASES[i].ranks, CASES[i].overrides)
                           ->out);
        const char *const keys[][2] = {{"allreduce_calls", "calls"}, {"allreduce_bytes", "bytes"}};
        for (int k = 0; k < COUNT_OF(keys); k++) {
            double counted = number_in(bench, keys[k][0]);
            assert_near(number_in(json, keys[k][0]), counted, 0);
            assert_near(traffic(json, "traffic", "gradients", keys[k][1]) +
                            traffic(json, "traffic", "buffers", keys[k][1]) +
                            traffic(json, "traffic", "norm_statistics", keys[k][1]),
                        counted, 0);
        }
        assert_near(number_in(json, "norm_batch"), number_in(bench, "norm_batch"), 0);
        json_decref(json);
        json_decref(bench);
    }
}

/* Training adds two products to each of forward's, but only one to the first convolution's. */
static void bench_can_time_inference_alone(void **state) {
    (void)state;
    write_config();
    double flop[2];
    for (int infers = 0; infers < 2; infers++) {
        json_t *bench =
            parse_json(run_expecting(0, "mpirun -np 2 cohort bench c.yaml --seconds 0 --json %s",
                                     infers ? "--inference" : "")
                           ->out);
        flop[infers] = number_in(bench, "gflops") * number_in(bench, "step_seconds");
        json_t *phases = json_object_get(bench, "phase_seconds");
        assert_int_equal(number_in(phases, "update") == 0, infers);
        assert_int_equal(number_in(phases, "norms") == 0, infers); /* they are folded */
        json_decref(bench);
    }
    assert_near(flop[0] / flop[1], 2.85, 0.15);
}

/* The ranks have devices 0-1, 2-4 and 5-7, so only the last two share a group. */
static void uneven_ranks_are_told_apart(void **state) {
    (void)state;
    json_t *json =
        explain(3, "norm.type=sync batch.devices=8 norm.sync_devices=2 batch.per_device=4");
    assert_near(number_in(json, "sharing_devices"), 2, 0);
    assert_near(traffic(json, "traffic", "norm_statistics", "calls"), 0, 0);
    assert_near(traffic(json, "busiest_traffic", "norm_statistics", "calls"), 2 * 7, 0);
    json_decref(json);
    json = explain(2, "batch.devices=3 batch.per_device=4");
    assert_near(number_in(json, "resident_batch"), 8, 0);
    json_decref(json);
    json = explain(5, "batch.devices=2 batch.per_device=4");
    assert_near(number_in(json, "resident_batch"), 2, 0);
    json_decref(json);
    assert_contains(run_expecting(2, "cohort explain c.yaml --ranks 0")->err, "--ranks");
}

/* Of the largest process, from a child of its own so that earlier commands do not count. */
static double measured_peak(int ranks, const char *overrides) {
    pid_t child = fork();
    if (child == 0)
        _exit(run("rm -rf r; %s cohort train c.yaml %s", ranks > 1 ? "mpirun -np 2" : "", overrides)
                  ->status);
    int status;
    struct rusage usage;
    assert_int_equal(wait4(child, &status, 0, &usage), child);
    assert_int_equal(status, 0);
    return 1024.0 * (double)usage.ru_maxrss;
}

static void memory_is_within_15_percent_of_the_peak(void **state) {
    (void)state;
    if (SANITIZED) /* which multiplies the memory */
        skip();
    static const struct {
        int ranks;
        const char *overrides;
    } CASES[] = {
        {1, "train.steps=2"},
        {1, "train.steps=1 data.val=none data.synthetic.size=32 data.synthetic.examples=8000"},
        {1, "train.steps=1 data.synthetic.size=64 model.width=1 data.synthetic.examples=32"},
        {1, "train.steps=1 data.synthetic.size=64 batch.per_device=1 eval.stats=batch "
            "eval.norm_batch=128"},
        {2,
         "train.steps=1 model.arch=mlp model.width=8 optim.type=adamw optim.ema=0.9 data.val=none"},
    };
    for (int i = 0; i < COUNT_OF(CASES); i++) {
        json_t *json = explain(CASES[i].ranks, CASES[i].overrides);
        assert_false(i == 0 && file_exists("r"));
        double peak = measured_peak(CASES[i].ranks, CASES[i].overrides);
        print_message("%.1f MB explained, %.1f MB measured\n",
                      number_in(json, "peak_memory_bytes") / 1e6, peak / 1e6);
        assert_near(number_in(json, "peak_memory_bytes") / peak, 1, 0.15);
        json_decref(json);
    }
}

/* Here the activations are most of the memory. */
static void a_large_nets_memory_is_within_10_percent_in_both_precisions(void **state) {
    (void)state;
    if (SANITIZED)
        skip();
#define LARGE                                                                                  \
    "train.steps=1 data.val=none model.arch=resnet50 model.blocks=[2,1,0,0] model.width=0.25 " \
    "data.synthetic.size=224 data.synthetic.examples=24 batch.per_device=24 "
    static const char *const CASES[] = {LARGE, LARGE "run.precision=bf16"};
    double peaks[COUNT_OF(CASES)];
    for (int i = 0; i < COUNT_OF(CASES); i++) {
        json_t *json = explain(1, CASES[i]);
        peaks[i] = measured_peak(1, CASES[i]);
        assert_near(number_in(json, "peak_memory_bytes") / peaks[i], 1, 0.1);
        json_decref(json);
    }
    assert_true(peaks[1] < 0.75 * peaks[0]);
}

/* Mostly activations, in both precisions; then cached masks; then evaluation on whole images. */
static void a_unets_memory_is_within_10_percent(void **state) {
    (void)state;
    if (SANITIZED)
        skip();
#define STEP UNET "train.steps=1 data.synthetic.examples=4 batch.per_device=4 "
    static const char *const CASES[] = {
        STEP "data.val=none data.synthetic.size=[360,480]",
        STEP "data.val=none data.synthetic.size=[360,480] run.precision=bf16",
        STEP "data.val=none data.synthetic.size=256 data.synthetic.channels=1 "
             "data.synthetic.examples=200 data.size=64",
        STEP "data.synthetic.size=800 data.size=64 data.synthetic.examples=2 batch.per_device=2"};
    for (int i = 0; i < COUNT_OF(CASES); i++) {
        json_t *json = explain(1, CASES[i]);
        double peak = measured_peak(1, CASES[i]), explained = number_in(json, "peak_memory_bytes");
        print_message("%.1f MB explained, %.1f MB measured\n", explained / 1e6, peak / 1e6);
        assert_near(explained / peak, 1, 0.1);
        json_decref(json);
    }
}

static void a_decoders_norm_has_its_own_set(void **state) {
    (void)state;
    json_t *json = explain(
        1, UNET "norm.type=sync norm.decoder=instance batch.devices=2 data.synthetic.size=40");
    json_t *layers = json_object_get(json, "layers");
    assert_near(number_in(json_array_get(layers, 0), "values"), 2 * 32 * 20 * 20, 0);
    assert_near(number_in(json_array_get(layers, json_array_size(layers) - 1), "values"), 40 * 40,
                0);
    json_decref(json);
}

static void a_cluster_job_is_explained_on_one_process(void **state) {
    (void)state;
    json_t *json =
        explain(256, "model.arch=resnet50 model.width=1 model.classes=1000 "
                     "data.synthetic.size=224 data.synthetic.examples=1000000 "
                     "norm.type=sync norm.sync_devices=4 batch.per_device=8 batch.accumulate=2");
    assert_near(number_in(json, "parameters"), 25557032, 0);
    assert_near(number_in(json, "devices"), 256, 0);
    assert_near(number_in(json, "step_batch"), 4096, 0);
    assert_near(number_in(json, "norm_batch"), 32, 0);
    assert_near(number_in(json, "resident_batch"), 8, 0);
    assert_near(traffic(json, "traffic", "norm_statistics", "calls"), 53 * 2 * 2, 0);
    json_t *layers = json_object_get(json, "layers"), *last = json_array_get(layers, 52);
    assert_int_equal(json_array_size(layers), 53);
    assert_near(number_in(last, "values"), 32 * 7 * 7, 0);
    assert_near(number_in(last, "least_noise"), sqrt(2.0 / (32 * 7 * 7 - 1)), 1e-12);
    assert_near(number_in(last, "most_noise"), 0.254, 1e-3);
    json_decref(json);
}

static void each_norm_has_its_own_set(void **state) {
    (void)state;
    static const struct {
        const char *overrides;
        int layers, values; /* of the first, on 4 channels of 8×8 */
    } CASES[] = {
        {"norm.type=group", 7, 128},    {"norm.type=layer", 7, 256},
        {"norm.type=instance", 7, 64},  {"norm.type=frozen", 7, 0},
        {"'model.freeze=[bn1]'", 7, 0}, {"model.preact=true", 7, 32 * 64},
        {"model.arch=mlp", 2, 32},      {"model.arch=mlp norm.type=none", 0, 0},
    };
    for (int i = 0; i < COUNT_OF(CASES); i++) {
        json_t *json = explain(1, CASES[i].overrides), *layers = json_object_get(json, "layers");
        assert_int_equal(json_array_size(layers), CASES[i].layers);
        if (CASES[i].layers)
            assert_near(number_in(json_array_get(layers, 0), "values"), CASES[i].values, 0);
        json_decref(json);
    }
}

static void warnings_name_the_key_and_train_repeats_them(void **state) {
    (void)state;
    static const struct {
        const char *overrides, *key; /* of the last warning */
        int warnings;
    } CASES[] = {
        {"batch.per_device=16", NULL, 0},
        {"batch.per_device=2 norm.type=group", NULL, 0},
        {"batch.per_device=2 batch.devices=8 norm.type=sync", NULL, 0},
        {"batch.per_device=8", NULL, 0},
        {"batch.per_device=7", "raise batch.per_device", 1},
        {"batch.per_device=4", "may cost some accuracy; raise batch.per_device, or compare", 1},
        {"batch.per_device=3", "far worse than training; raise batch.per_device, or try", 1},
        {"batch.per_device=2", "norm.type=group model.standardize_weights=true", 1},
        {"batch.per_device=2 model.arch=mlp", "norm.type=layer", 1},
        {"batch.per_device=2 batch.devices=8", "norm.type=sync", 1},
        {"batch.per_device=2 batch.accumulate=8", "batch.accumulate", 2},
        {"norm.momentum=0.01", NULL, 0},
        {"norm.momentum=0.01 eval.stats=running", "norm.momentum", 1},
        {"norm.type=group optim.ema=0.999", NULL, 0},
        {"batch.per_device=16 data.order=by_class data.class_run=16", "data.order=shuffle", 1},
        {"batch.per_device=16 batch.devices=2 data.order=by_class", "runs of 2", 1},
        {"batch.per_device=16 batch.devices=2 data.order=by_class batch.interleave=true", NULL, 0},
    };
    for (int i = 0; i < COUNT_OF(CASES); i++) {
        json_t *json = explain(1, CASES[i].overrides),
               *warnings = json_object_get(json, "warnings");
        assert_int_equal(json_array_size(warnings), CASES[i].warnings);
        if (CASES[i].key) {
            const char *last = json_string_value(json_array_get(warnings, CASES[i].warnings - 1));
            assert_contains(last, CASES[i].key);
            const Outcome *both = run_expecting(75,
                                                "cohort explain c.yaml %1$s; rm -rf r; "
                                                "cohort train c.yaml %1$s run.stop_after_steps=1",
                                                CASES[i].overrides);
            assert_contains(both->out, last);
            assert_contains(both->err, last);
        }
        json_decref(json);
    }
}

static void a_unet_is_offered_plain_group_norm(void **state) {
    (void)state;
    write_config();
    const Outcome *outcome =
        run_expecting(0, "cohort explain c.yaml " UNET "data.synthetic.size=40 batch.per_device=2");
    assert_contains(outcome->out, "try norm.type=group\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(traffic_equals_what_bench_counts),
        scratch_test(bench_can_time_inference_alone),
        scratch_test(uneven_ranks_are_told_apart),
        scratch_test(memory_is_within_15_percent_of_the_peak),
        scratch_test(a_large_nets_memory_is_within_10_percent_in_both_precisions),
        scratch_test(a_unets_memory_is_within_10_percent),
        scratch_test(a_decoders_norm_has_its_own_set),
        scratch_test(a_cluster_job_is_explained_on_one_process),
        scratch_test(each_norm_has_its_own_set),
        scratch_test(warnings_name_the_key_and_train_repeats_them),
        scratch_test(a_unet_is_offered_plain_group_norm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
