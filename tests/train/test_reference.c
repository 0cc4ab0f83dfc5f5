/* Real runs in float64 against PyTorch's, which scripts/dev/make_references.py has recorded. */
#include "runs.h"

#include <stdlib.h>

#define REFERENCE_DIR SOURCE_DIR "/tests/reference"
static const double TOLERANCE = 1e-9;

static const char *text_in(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

/* Parameters are in `section`, and buffers in the next. */
static void check_weights(const char *expected_path, Section section) {
    Checkpoint actual, expected = read_weights(expected_path);
    assert_int_equal(checkpoint_read(&actual, "run/checkpoint.h5", &(Error){0}), STATUS_OK);
    double parameters = largest_difference(&actual.sections[section], &expected.sections[0]);
    double buffers = largest_difference(&actual.sections[section + 1], &expected.sections[1]);
    print_message("parameters differ by %.1e, buffers by %.1e\n", parameters, buffers);
    assert_near(parameters, 0, TOLERANCE);
    assert_near(buffers, 0, TOLERANCE);
    checkpoint_free(&actual);
    checkpoint_free(&expected);
}

static void check_losses(const json_t *losses) {
    json_t *steps = read_events("run", "step"), *step;
    assert_int_equal(json_array_size(steps), json_array_size(losses));
    size_t i;
    json_array_foreach (steps, i, step)
        assert_near(number_in(step, "loss"), json_number_value(json_array_get(losses, i)),
                    TOLERANCE);
    json_decref(steps);
}

/* One for each kind of statistics. */
static void check_evaluations(const json_t *expected) {
    json_t *result = read_json("run/result.json"), *scores, *score;
    const json_t *actual = json_object_get(result, "evaluations");
    assert_int_equal(json_array_size(actual), json_array_size(expected));
    size_t i;
    const char *key;
    json_array_foreach (expected, i, scores)
        json_object_foreach (scores, key, score)
            assert_near(number_in(json_array_get(actual, i), key), json_number_value(score),
                        TOLERANCE);
    json_decref(result);
}

/* The state is a case, and a scratch folder is kept beside it. */
typedef struct {
    const json_t *json;
    void *scratch;
} Case;

static int enter(void **state) {
    return enter_scratch(&((Case *)*state)->scratch);
}

static int leave(void **state) {
    return leave_scratch(&((Case *)*state)->scratch);
}

static void trains_as_pytorch_does(void **state) {
    const json_t *json = ((Case *)*state)->json;
    assert_int_equal(json_dump_file(json_object_get(json, "config"), "c.yaml", 0), 0);
    run_expecting(0, "cp '%s'/*.h5 . && mpirun -np %d cohort-f64 train c.yaml run.dir=run",
                  REFERENCE_DIR, (int)number_in(json, "ranks"));
    check_losses(json_object_get(json, "losses"));
    if (text_in(json, "end"))
        check_weights(text_in(json, "end"), SECTION_PARAMETERS);
    if (text_in(json, "average"))
        check_weights(text_in(json, "average"), SECTION_EMA_PARAMETERS);
    check_evaluations(json_object_get(json, "evaluations"));
}

int main(void) {
    json_t *all = read_json(REFERENCE_DIR "/cases.json"), *json;
    size_t i, count = json_array_size(all);
    Case *cases = calloc(count, sizeof *cases);
    struct CMUnitTest *tests = calloc(count, sizeof *tests);
    json_array_foreach (all, i, json) {
        cases[i].json = json;
        tests[i] = (struct CMUnitTest){text_in(json, "name"), trains_as_pytorch_does, enter, leave,
                                       &cases[i]};
    }
    int failed = _cmocka_run_group_tests("reference", tests, count, NULL, NULL);
    free(tests);
    free(cases);
    json_decref(all);
    return failed;
}
