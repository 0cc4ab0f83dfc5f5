/* Configs as people type and save them, and past the limits. */
#include "loading.h"

#include "base/memory.h"
#include "base/text.h"
#include "config/document.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

static const char CLEAN[] = "model:\n  arch: resnet8\n  preact: true\nnorm:\n  type: sync\n"
                            "data:\n  train: a b\n  val: a b\n  augment: [crop, flip]\n"
                            "optim:\n  lr: 0.01\n  weight_decay: 0.0005\n";

static void check_like_clean(const void *bytes, size_t size) {
    char *expected = config_dump(accepted(CLEAN, NULL));
    const Loaded *loaded = load_bytes(bytes, size, NULL);
    assert_string_equal(loaded->error.message, "");
    char *actual = config_dump(&loaded->config);
    assert_string_equal(actual, expected);
    free(expected);
    free(actual);
}

static void other_encodings_give_the_same_config(void **state) {
    (void)state;
    char *windows = format_text("\xef\xbb\xbf");
    unsigned char little[2 * sizeof CLEAN] = {0xff, 0xfe}, big[2 * sizeof CLEAN] = {0xfe, 0xff};
    for (size_t i = 0; CLEAN[i]; i++) {
        text_append(&windows, "%s%c", CLEAN[i] == '\n' ? "\r" : "", CLEAN[i]);
        little[2 * i + 2] = big[2 * i + 3] = CLEAN[i];
    }
    check_like_clean(windows, strlen(windows));
    check_like_clean(little, sizeof little);
    check_like_clean(big, sizeof big);
    free(windows);
    assert_contains(load_bytes(little + 2, sizeof little - 2, NULL)->error.message, "UTF-8");
}

static void other_spellings_give_the_same_config(void **state) {
    (void)state;
    const char *texts[] = {
        "---\nmodel.arch: ResNet-8\nmodel.preact: True\nnorm.type: SyncBN\ndata.train: &p a b\n"
        "data.val: *p\ndata.augment:\n- FLIP\n- Crop\noptim: {lr: 1e-2}\n"
        "optim.weight_decay: 5.0E-4\nschedule:\n  # type: step\n---\n",

        "<<: {model: {arch: resnet_8, preact: yes}, norm: {type: group}}\nnorm: {type: sync_bn}\n"
        "data: {train: 'a b', val: \"a b\", augment: [crop, flip], size: null}\n"
        "optim:\n  <<: [&a {lr: .01}, {lr: 2, weight_decay: 3}, *a]\n  weight_decay: '5e-4'\n"
        "eval.precise_examples: 10_000\nbatch.per_device: 32.0",
    };
    for (int i = 0; i < COUNT_OF(texts); i++)
        check_like_clean(texts[i], strlen(texts[i]));
    assert_true(accepted("optim.lr: 1e-4", NULL)->optim.lr == 0.0001);
    assert_true(accepted("optim.lr: 1.0E-4", NULL)->optim.lr == 0.0001);
    assert_true(accepted("optim.lr: 0.0001", NULL)->optim.lr == 0.0001);
}

static void slips_are_named_with_their_line(void **state) {
    (void)state;
    const char *const SPACE = "space after the colon", *const POINT = "with a point, not a comma";
    const Refusal refusals[] = {
        {"optim:\n  lr: 0,1\n", NULL, "c.yaml:2:", POINT},
        {"\noptim: {lr: 0,1}\n", NULL, "c.yaml:2:", POINT},
        {"optim:\n  lr: 0.1x\n", NULL, "c.yaml:2:", "takes auto or a number from 0, not '0.1x'"},
        {"optim:\n  lr: nan\n", NULL, "c.yaml:2:", "not 'nan'"},
        {"optim:\n  lr: 0x10\n", NULL, "c.yaml:2:", "not '0x10'"},
        {"train:\n  steps: 1.5\n", NULL, "c.yaml:2:", "a whole number"},
        {"\nepochs: 1.5\n", NULL, "c.yaml:2:", "did you mean train.epochs?"},
        {"optim:\n  weight_decy: 0\n", NULL, "c.yaml:2:", "did you mean optim.weight_decay?"},
        {"optim:\nmomentum: 0\n", NULL, "c.yaml:2:", "norm.momentum or optim.momentum?"},
        {"optimizer:\n  lr: 1\n", NULL, "c.yaml:2:", "did you mean optim.lr?"},
        {"batch:\n  per_gpu: 1\n", NULL, "c.yaml:2:", "batch has per_device, devices, accumulate"},
        {"colour: red\n", NULL, "c.yaml:1:", "the sections are model, norm, batch, data, loss,"},
        {"norm.type: gruop\n", NULL, "c.yaml:1:", "did you mean group?"},
        {"norm: group\n", NULL, "c.yaml:1:", "norm holds keys, not a value; set type,"},
        {"- a\n", NULL, "c.yaml:1:", "a config holds keys, not a list"},
        {"optim:\n  lr: 1\n  lr: 2\n", NULL, "c.yaml:3:", "given twice, first on line 2"},
        {"optim:\n  lr: 1\noptim.lr: 2\n", NULL, "c.yaml:3:", "given twice, first on line 2"},
        {"optim:\n  lr: 1\noptim:\n  ema: 0.9\n", NULL, "c.yaml:3:", "twice, first on line 1"},
        {"optim:\n\tlr: 1\n", NULL, "c.yaml:2:", "no tab"},
        {"optim:\n  lr: 1\n\tema: 0.9\n", NULL, "c.yaml:3:", "no tab"},
        {"optim:\n  lr:0.1\n", NULL, "c.yaml:2:", SPACE},
        {"optim:\n  lr:0.1\n  ema: 0.9\n", NULL, "c.yaml:2:", SPACE},
        {"optim:\n  ema: 0.9\n  lr:0.1\nnorm.type: gn\n", NULL, "c.yaml:3:", SPACE},
        {"\noptim: {lr:0.1}\n", NULL, "c.yaml:2:", SPACE},
        {"optim.lr=0.1\n", NULL, "c.yaml:1:", "`key: value`"},
        {"optim:\n  lr: 1\n   ema: 0.9\n", NULL, "c.yaml:3:", "indentation"},
        {"data.augment: [crop\noptim.lr: 1\n", NULL, "from line 1", "brackets"},
        {"optim.lr: 1\n---\noptim.ema: 0.9\n", NULL, "c.yaml:3:", "second YAML document"},
        {"\noptim.lr: *rate\n", NULL, "c.yaml:2:", "undefined alias"},
        {"optim:\n  <<: 1\n", NULL, "c.yaml:2:", "merges maps"},
        {"[a]: 1\n", NULL, "c.yaml:1:", "a key must be a name"},
        {"data.train: \"a\\0b\"\n", NULL, "c.yaml:1:", "NUL"},
        {"# caf\xe9 au lait\n", NULL, "c.yaml", "UTF-8"},
    };
    check_refusals(refusals, COUNT_OF(refusals));
}

static char *repeated(const char *start, const char *part, size_t count) {
    char *text = allocate(strlen(start) + count * strlen(part) + 1, 1), *end = stpcpy(text, start);
    for (size_t i = 0; i < count; i++)
        end = stpcpy(end, part);
    return text;
}

static void input_past_the_limits_is_refused_under_a_cap(void **state) {
    (void)state;
    char *bomb = format_text("a0: &a0 x\n"), *long_aliases = repeated("a: &a ", "x", 500000);
    for (int i = 1; i <= 15; i++) /* 4¹⁵ nodes */
        text_append(&bomb, "a%d: &a%d [*a%d, *a%d, *a%d, *a%d]\n", i, i, i - 1, i - 1, i - 1,
                    i - 1);
    for (int i = 0; i < 5000; i++)
        text_append(&long_aliases, "%s*a,", i ? "" : "\nb: [");
    text_append(&long_aliases, "]");
    char *large = repeated("", "#", DOCUMENT_MAX_BYTES + 1), *deep = repeated("", "[", 1000000);
    char *wide = repeated("data.mean: [", "1,", 400000);
    char *keys = repeated("", "a: 1\n", 30000), *aliases = repeated("[&a x", ",*a", 30000);
    const Refusal refusals[] = {
        {large, NULL, "c.yaml", "limit of 1048576 bytes"},
        {deep, NULL, "c.yaml:1:", "limit of 16 levels"},
        {wide, NULL, "c.yaml:1:", "limit of 150000 keys and values"},
        {keys, NULL, "c.yaml:1:", "limit of 25000 keys in one map"},
        {aliases, NULL, "c.yaml:1:", "limit of 25000 uses of & and *"},
        {bomb, NULL, "c.yaml", "aliases expanded"},
        {long_aliases, NULL, "c.yaml", "bytes of text"},
        {"a: &a [*a]", NULL, "c.yaml:1:", "aliases expanded"},
    };
    setrlimit(RLIMIT_CPU, &(struct rlimit){30, 30});
    struct rusage before, after; /* the sanitizers cannot run under RLIMIT_AS */
    getrusage(RUSAGE_SELF, &before);
    check_refusals(refusals, COUNT_OF(refusals));
    getrusage(RUSAGE_SELF, &after);
    assert_in_range(after.ru_maxrss - before.ru_maxrss, 0, 200 * 1024);
    free(bomb);
    free(long_aliases);
    free(large);
    free(deep);
    free(wide);
    free(keys);
    free(aliases);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(other_encodings_give_the_same_config),
        scratch_test(other_spellings_give_the_same_config),
        scratch_test(slips_are_named_with_their_line),
        scratch_test(input_past_the_limits_is_refused_under_a_cap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
