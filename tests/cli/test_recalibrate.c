#include "cli/stripes.h"
#include "io/weights/checkpoint.h"
#include "support/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static double score(const char *path, const char *overrides, const char *key) {
    json_t *json = parse_json(
        run_expecting(0, "cohort eval %s run.threads=1 %s --json", path, overrides)->out);
    double value = number_in(json, key);
    json_decref(json);
    return value;
}

/* Running means and variances must have changed, except under `frozen`, and nothing else. */
static void check_copy(const char *path, const char *copy_path, const char *frozen) {
    Checkpoint original, copy;
    Error error = {0};
    assert_int_equal(checkpoint_read(&original, path, &error), STATUS_OK);
    assert_int_equal(checkpoint_read(&copy, copy_path, &error), STATUS_OK);
    assert_int_equal(copy.info.step, original.info.step);
    assert_int_equal(copy.info.train_fingerprint, original.info.train_fingerprint);
    for (Section section = 0; section < SECTION_COUNT; section++) {
        const Arrays *arrays = &original.sections[section];
        assert_int_equal(copy.sections[section].count, arrays->count);
        for (int i = 0; i < arrays->count; i++) {
            const Array *array = &arrays->items[i];
            const Array *twin = arrays_find(&copy.sections[section], array->name);
            assert_non_null(twin);
            assert_int_equal(twin->type, array->type);
            bool measured = strstr(array->name, ".running_") && !strstr(array->name, frozen);
            assert_int_equal(memcmp(twin->data, array->data, array_bytes(array)) != 0, measured);
        }
    }
    checkpoint_free(&original);
    checkpoint_free(&copy);
}

static void stale_and_shifted_statistics_are_repaired(void **state) {
    (void)state;
    stripes_set_up();
    run_expecting(0, "cohort train c.yaml norm.momentum=0.001 eval.stats=running");
    run_expecting(0, "cohort recalibrate r/checkpoint.h5 precise.h5 run.threads=1");
    check_copy("r/checkpoint.h5", "precise.h5", "nothing");
    double stale = score("r/checkpoint.h5", "", "top1"), repaired = score("precise.h5", "", "top1");
    assert_true(repaired > stale + 10 && repaired > 75);

    const char *shifted = "data.val=shifted-images";
    run_expecting(0, "cohort recalibrate precise.h5 adapt.h5 eval.stats=adapt run.threads=1 %s",
                  shifted);
    check_copy("precise.h5", "adapt.h5", "nothing");
    double before = score("precise.h5", shifted, "top1"),
           after = score("adapt.h5", shifted, "top1");
    assert_true(after > before + 10 && after > 65);
    print_message("stale %.1f%% to %.1f%%, shifted %.1f%% to %.1f%%\n", stale, repaired, before,
                  after);
}

static void the_copy_scores_as_eval_does_with_those_statistics(void **state) {
    (void)state;
    stripes_set_up();
    run_expecting(0, "cohort train c.yaml train.steps=10 optim.ema=0.9 'model.freeze=[layer2]' "
                     "eval.stats=batch");
    const char *out =
        run_expecting(0, "mpirun -np 3 cohort recalibrate r/checkpoint.h5 out.h5")->out;
    assert_int_equal(count_occurrences(out, "wrote out.h5"), 1);
    check_copy("r/checkpoint.h5", "out.h5", "layer2");
    assert_near(score("out.h5", "", "loss"), score("r/checkpoint.h5", "eval.stats=precise", "loss"),
                1e-5);
    assert_near(score("out.h5", "", "ema_loss"),
                score("r/checkpoint.h5", "eval.stats=precise", "ema_loss"), 1e-5);
}

/* The printed scores must be those of `eval`. */
static void check_scores_shown(const char *path, const char *arguments, double *after) {
    const Outcome *outcome =
        run_expecting(0, "cohort recalibrate %s out.h5 run.threads=1 %s", path, arguments);
    char *out = strdup(outcome->out), shown[80];
    *after = score("out.h5", "", "top1");
    snprintf(shown, sizeof shown, "of data.val: %.2f%% before, %.2f%% after",
             score(path, "", "top1"), *after);
    assert_contains(out, shown);
    free(out);
}

static void scores_are_shown_and_a_loss_is_refused(void **state) {
    (void)state;
    stripes_set_up();
    run_expecting(0, "cohort train c.yaml norm.momentum=0.001 eval.stats=running");
    double repaired, harmed, alone;
    check_scores_shown("r/checkpoint.h5", "", &repaired);
    run_expecting(0, "mv out.h5 good.h5");
    assert_contains(
        run_expecting(2, "mpirun -np 2 cohort recalibrate good.h5 out.h5 data.train=shifted-images")
            ->err,
        "--force");
    assert_false(file_exists("out.h5"));
    check_scores_shown("good.h5", "data.train=shifted-images --force", &harmed);
    assert_true(harmed < repaired - 10);
    check_scores_shown("good.h5", "eval.stats=batch eval.norm_batch=1 --force", &alone);
    assert_near(score("out.h5", "", "loss"),
                score("good.h5", "eval.stats=batch eval.norm_batch=1", "loss"), 1e-5);

    /* The repair itself needs no validation data. */
    run_expecting(0, "rm val-images");
    const Outcome *outcome = run_expecting(0, "mpirun -np 2 cohort recalibrate good.h5 out.h5");
    assert_contains(outcome->out, "examples of data.train: ");
    assert_contains(outcome->err, "val-images");
}

static void adapting_needs_no_labels(void **state) {
    (void)state;
    stripes_set_up();
    stripes_write("few", (Stripes){100, .seed = 2, .brightness = 70, .contrast_loss = 0.6});
    write_text(
        "unlabelled.py",
        "import os, struct, zlib\n"
        "def chunk(b): return struct.pack('>I', len(b) - 4) + b + "
        "struct.pack('>I', zlib.crc32(b))\n"
        "pixels = open('few-images', 'rb').read()[16:]\n"
        "for i in range(100):\n"
        "    rows = b''.join(b'\\0' + pixels[64 * i + 8 * y:][:8] for y in range(8))\n"
        "    png = (b'\\x89PNG\\r\\n\\x1a\\n' + chunk(b'IHDR' + struct.pack('>IIB4x', 8, 8, 8))"
        " + chunk(b'IDAT' + zlib.compress(rows)) + chunk(b'IEND'))\n"
        "    for folder in 'flat', f'cameras/camera{i // 50}':\n"
        "        os.makedirs(folder, exist_ok=True)\n"
        "        open(f'{folder}/{i:03}.png', 'wb').write(png)\n");
    run_expecting(0, "python unlabelled.py && cohort train c.yaml train.steps=20");
    double expected = score("r/checkpoint.h5", "eval.stats=adapt data.val=few-images", "loss");
    static const char *const SETS[] = {"flat", "cameras"};
    for (int i = 0; i < COUNT_OF(SETS); i++) {
        const Outcome *outcome = run_expecting(
            0, "%s cohort recalibrate r/checkpoint.h5 out.h5 eval.stats=adapt data.val=%s",
            i == 0 ? "mpirun -np 2" : "", SETS[i]);
        assert_contains(outcome->err, "without labels");
        assert_null(strstr(outcome->out, "top-1"));
        assert_near(score("out.h5", "data.val=few-images", "loss"), expected, 1e-4);
    }
    assert_contains(run_expecting(2, "mkdir empty; cohort recalibrate r/checkpoint.h5 none.h5 "
                                     "eval.stats=adapt data.val=empty")
                        ->err,
                    "empty");
}

static void weights_saved_without_buffers_get_new_ones(void **state) {
    (void)state;
    stripes_set_up();
    run_expecting(0, "cohort train c.yaml train.steps=40 && cohort export r/checkpoint.h5 w && "
                     "python -c \"from safetensors.numpy import *; save_file({k: v for k, v in "
                     "load_file('w').items() if k.endswith(('weight', 'bias'))}, 'bare')\"");
    const char *keys = "data.mean=0 data.std=0.25 data.train=train-images data.val=val-images "
                       "eval.precise_examples=1000";
    assert_contains(run_expecting(2, "cohort import bare out.h5 %s", keys)->err,
                    "`cohort recalibrate` with norm.type=batch");
    assert_contains(
        run_expecting(0, "cohort recalibrate bare out.h5 norm.type=batch run.threads=1 %s", keys)
            ->err,
        "has no running statistics");
    assert_near(score("out.h5", "", "loss"), score("r/checkpoint.h5", "eval.stats=precise", "loss"),
                1e-5);
    assert_contains(
        run_expecting(2, "cohort recalibrate bare adapted.h5 norm.type=batch eval.stats=adapt %s",
                      keys)
            ->err,
        "has no tensor bn1.running_mean");

    /* diagnose finds that out by itself, in the file and in what import has made of it. */
    run_expecting(0, "cohort import bare guessed.h5 norm.groups=auto %s", keys);
    const char *models[] = {"bare", "guessed.h5"};
    for (int i = 0; i < COUNT_OF(models); i++) {
        const Outcome *outcome = run_expecting(
            0, "cohort diagnose %s %s --examples 500 >advice; cat advice", models[i], keys);
        assert_contains(outcome->err, "saved without its buffers");
        assert_contains(outcome->out, "verdict: statistics");
    }
    run_expecting(0, "grep '^ *cohort recalibrate' advice | sh");
    assert_near(score("guessed-precise.h5", "", "top1"), score("out.h5", "", "top1"), 2);
}

static void the_copy_keeps_the_preprocessing_that_it_was_measured_with(void **state) {
    (void)state;
    stripes_set_up();
    run_expecting(0, "cohort train c.yaml train.steps=40");
    static const char *const KEYS[] = {"data.mean=0.5", "data.std=2 norm.eps=0.01",
                                       "data.resize=12 data.size=10 data.interpolation=bicubic"};
    for (int i = 0; i < COUNT_OF(KEYS); i++) {
        char *out = strdup(
            run_expecting(0, "cohort recalibrate r/checkpoint.h5 out.h5 --force %s", KEYS[i])->out);
        char shown[40];
        snprintf(shown, sizeof shown, "%.2f%% after", score("out.h5", "", "top1"));
        assert_contains(out, shown);
        free(out);
        run_expecting(0, "cohort export out.h5 w.safetensors && cohort import w.safetensors w.h5");
        assert_near(score("w.h5", "data.val=val-images", "loss"), score("out.h5", KEYS[i], "loss"),
                    1e-6);
    }
}

static void check_refused(const char *arguments, const char *reason) {
    assert_contains(run_expecting(2, "cohort recalibrate r/checkpoint.h5 %s", arguments)->err,
                    reason);
    assert_false(file_exists("out.h5"));
}

static void senseless_requests_are_refused_and_lose_nothing(void **state) {
    (void)state;
    stripes_set_up();
    run_expecting(0, "cohort train c.yaml train.steps=1 data.val=none");
    run_expecting(0, "cp r/checkpoint.h5 kept.h5; cp train-images kept-images; ln -s r link");
    check_refused("r/checkpoint.h5", "would replace the input");
    check_refused("link/checkpoint.h5", "would replace the input");
    check_refused("./train-images", "is not a checkpoint that Cohort wrote");
    check_refused("./train-images --force", "would replace the input");
    check_refused("out.h5 eval.stats=batch", "precise, for data.train, or adapt");
    check_refused("out.h5 eval.stats=adapt", "add data.val=PATH");
    check_refused("out.h5 'model.freeze=[bn1,layer1,layer2,layer3]'", "every layer");
    check_refused("out.h5 norm.type=frozen", "add norm.type=batch");
    assert_contains(run_expecting(1, "cohort recalibrate r/checkpoint.h5 missing/out.h5")->err,
                    "missing/out.h5");
    assert_true(same_bytes("r/checkpoint.h5", "kept.h5"));
    assert_true(same_bytes("train-images", "kept-images"));
    run_expecting(0, "rm -r r; cohort train c.yaml train.steps=1 norm.type=group");
    check_refused("out.h5", "stores none");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(stale_and_shifted_statistics_are_repaired),
        scratch_test(the_copy_scores_as_eval_does_with_those_statistics),
        scratch_test(scores_are_shown_and_a_loss_is_refused),
        scratch_test(adapting_needs_no_labels),
        scratch_test(weights_saved_without_buffers_get_new_ones),
        scratch_test(the_copy_keeps_the_preprocessing_that_it_was_measured_with),
        scratch_test(senseless_requests_are_refused_and_lose_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
