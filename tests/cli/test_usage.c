/* The shipped configs, and the overrides that a command does not use. */
#include "support/support.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

/* In place of the data and weights that the files name. */
#define STAND_INS                                                                           \
    "data.train=synthetic data.val=synthetic data.synthetic.examples=8192 model.init=none " \
    "data.synthetic.size=8 model.width=0.125"

#define TRAIN                                                                \
    "cohort train /dev/null run.dir=run train.steps=1 data.train=synthetic " \
    "data.synthetic.size=8 data.synthetic.examples=32 model.arch=resnet8"

static void every_shipped_config_is_accepted(void **state) {
    (void)state;
    glob_t files;
    assert_int_equal(glob(SOURCE_DIR "/configs/*.yaml", 0, NULL, &files), 0);
    for (char **path = files.gl_pathv; *path; path++) {
        char *text = read_bytes(*path, NULL);
        const char *more = "";
        if (strstr(basename(*path), "wu-he")) /* a dry run times a step of each of its runs */
            more = "data.size=40 data.val_resize=40";
        if (strstr(basename(*path), "camvid"))
            more = "model.arch=resnet18 data.synthetic.classes=11 data.synthetic.examples=64";
        else if (strstr(text, "norm.groups"))
            more = "model.width=0.5"; /* enough channels for 8 groups */
        if (strstr(text, "\ngrid:"))
            run_expecting(0, "cohort sweep '%s' --dry-run train.steps=1 " STAND_INS " %s", *path,
                          more);
        else
            run_expecting(0, "cohort explain '%s' " STAND_INS " %s", *path, more);
        free(text);
    }
    globfree(&files);
}

static void an_unused_override_gets_one_message(void **state) {
    (void)state;
    run_expecting(0, TRAIN);
    const Outcome *outcome = run_expecting(
        0, "mpirun -np 2 cohort eval run/checkpoint.h5 data.val=synthetic optim.lr=1");
    assert_int_equal(count_occurrences(outcome->err, "optim.lr has no effect on eval"), 1);
    outcome = run_expecting(2, "cohort predict run/checkpoint.h5 a.jpg optim.lr=1");
    assert_int_equal(count_occurrences(outcome->err, "optim.lr"), 1);
    assert_contains(outcome->err, "takes only data.resize, ");
    assert_contains(run_expecting(2, "cohort pack synthetic o.h5 data.sise=8")->err,
                    "did you mean");
    assert_contains(run_expecting(0, "cohort predict --help")->out, "data.resize, ");
}

static void a_nested_override_counts_as_its_keys(void **state) {
    (void)state;
    run_expecting(0, TRAIN);
    const Outcome *outcome = run_expecting(
        0, "cohort recalibrate run/checkpoint.h5 o.h5 data.val=synthetic 'eval={stats: adapt}'");
    assert_contains(outcome->out, "adapt statistics");
    run_expecting(0, "cohort pack synthetic set.h5 'data={size: 8}'");
}

static void a_file_of_the_wrong_kind_is_named_for_what_it_is(void **state) {
    (void)state;
    assert_contains(run_expecting(2, "cohort eval .")->err, "is a folder");
    write_text("sweep.yaml", "base: job.yaml\ngrid: {optim.lr: [1, 2]}\n");
    assert_contains(run_expecting(2, "cohort train sweep.yaml")->err, "cohort sweep");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(every_shipped_config_is_accepted),
        scratch_test(an_unused_override_gets_one_message),
        scratch_test(a_nested_override_counts_as_its_keys),
        scratch_test(a_file_of_the_wrong_kind_is_named_for_what_it_is),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
