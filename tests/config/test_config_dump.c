/* The stored config: it loads to the same bits, and tells experiments apart. */
#include "loading.h"

#include "base/memory.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const Config *reloaded(const Config *config) {
    char *dump = config_dump(config);
    const Loaded *loaded = load_stored(dump, NULL);
    assert_string_equal(loaded->error.message, "");
    char *again = config_dump(&loaded->config);
    assert_string_equal(again, dump);
    free(dump);
    free(again);
    return &loaded->config;
}

static void the_dump_is_nested_and_keeps_auto(void **state) {
    (void)state;
    char *dump = config_dump(accepted("norm.type: gn\ndata.train: synthetic", NULL));
    assert_contains(dump, "\nnorm:\n  type: group\n  groups: auto\n  eps: 1.0e-05\nbatch:\n");
    assert_contains(dump, "\n  synthetic:\n    examples: 1024\n    size: 32\n");
    assert_contains(dump, "\n  lr: 0.1\n");
    assert_contains(dump, "\nrun:\n  dir: runs/c\n  threads: auto\n");
    assert_string_equal(load(dump, NULL)->notices, "");
    free(dump);
}

static void every_type_of_value_survives(void **state) {
    (void)state;
    const Config *config = reloaded(accepted(
        "model: {blocks: [1, 2], init: w.h5, reset: [fc, 'a, b', 'no'], preact: true}\n"
        "norm.type: rms\ndata: {augment: [flip, mixup], mean: -0.5}\nloss.class_weights: [1, 9]\n"
        "train.steps: 2147483647\neval.stats: [precise, running]\nrun.stall_minutes: none",
        NULL));
    assert_true(config->model.blocks.count == 2 && config->model.blocks.values[1] == 2);
    assert_true(config->model.reset.count == 3 && config->model.preact);
    assert_string_equal(config->model.reset.items[1], "a, b");
    assert_true(config->norm.eps == 1e-6);
    assert_int_equal(config->data.augment.set, 1U << AUGMENT_FLIP | 1U << AUGMENT_MIXUP);
    assert_true(config->data.mean.count == 1 && config->data.mean.values[0] == -0.5);
    assert_true(config->loss.class_weights.list.values[1] == 9);
    assert_true(config->train.steps == 2147483647 && config->run.stall_minutes == 0);
    assert_true(config->eval.stats.count == 2 && config->eval.stats.kinds[0] == STATS_PRECISE);
    assert_true(
        reloaded(accepted("loss.class_weights: balanced", NULL))->loss.class_weights.balanced);
}

static void any_number_survives(void **state) {
    (void)state;
    unsigned short seed[3] = {1, 2, 3};
    for (int i = 0; i < 200; i++) {
        Config config = *accepted("", NULL);
        config.optim.lr = ldexp(erand48(seed) + erand48(seed) / 3, 10 * i - 1070);
        assert_true(reloaded(&config)->optim.lr == config.optim.lr);
    }
}

static void any_path_survives(void **state) {
    (void)state;
    char *paths[] = {"none",       "Auto",       "null", "~",      "1e3",          " a ",
                     "a: b #c",    "'\"\\",      "a\nb", "\t\x7f", "\xc2\x85",     "\xe2\x80\xa8",
                     "données/猫", "\U0001F600", "---",  "*a",     "\xef\xbb\xbf!"};
    for (int i = 0; i < COUNT_OF(paths); i++) {
        Config config = *accepted("", NULL);
        config.data.train = config.run.dir = paths[i];
        const Config *again = reloaded(&config);
        assert_string_equal(again->data.train, paths[i]);
        assert_string_equal(again->run.dir, paths[i]);
    }
}

static char *differences(const char *stored_text, const char *text) {
    Config stored, config;
    Error error = {0};
    assert_int_equal(config_parse(&stored, stored_text, "stored", NULL, &error), STATUS_OK);
    assert_int_equal(config_parse(&config, text, "new", NULL, &error), STATUS_OK);
    config_inherit(&config, &stored);
    char *lines = config_differences(&stored, &config);
    config_free(&stored);
    config_free(&config);
    return lines;
}

static void only_the_experiment_must_stay_the_same(void **state) {
    (void)state;
    const char *stored = "batch.devices: 4\nmodel.classes: 3\n"
                         "data: {channels: 1, mean: [0.25], std: [0.5]}";
    assert_null(differences(stored, "run.threads: 2\neval.stats: batch\nnorm.groups: 2"));
    char *lines = differences(stored, "batch.devices: 2\ndata.std: 1\nnorm.type: gn");
    assert_string_equal(lines, "  norm.type: stored batch, now group\n"
                               "  batch.devices: stored 4, now 2\n"
                               "  data.std: stored [0.5], now [1]");
    free(lines);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(the_dump_is_nested_and_keeps_auto),
        scratch_test(every_type_of_value_survives),
        scratch_test(any_number_survives),
        scratch_test(any_path_survives),
        scratch_test(only_the_experiment_must_stay_the_same),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
