/* The NEON kernels, cross-compiled and run under qemu. */
#include "support/support.h"

static json_t *trained(const char *launcher, const char *program, const char *limit) {
    const Outcome *outcome = run("%s " BUILD_DIR "/tests/core/%s %s", launcher, program, limit);
    if (outcome->status)
        fail_msg("%s%s", outcome->out, outcome->err);
    return parse_json(outcome->out);
}

static double loss_at(const json_t *result, const char *precision, size_t step) {
    return json_number_value(json_array_get(json_object_get(result, precision), step));
}

static void check_cpu(const char *launcher, const char *limit, bool has_bf16) {
    json_t *here = trained("", "short_training", "");
    json_t *arm = trained(launcher, "short_training_arm", limit);
    assert_string_equal(json_string_value(json_object_get(arm, "isa")), "neon");
    assert_int_equal(number_in(arm, "multiplies_bf16"), has_bf16);
    size_t steps = json_array_size(json_object_get(here, "fp32"));
    assert_true(loss_at(here, "fp32", steps - 1) < 0.8 * loss_at(here, "fp32", 0));
    for (size_t step = 0; step < steps; step++) {
        assert_near(loss_at(arm, "fp32", step), loss_at(here, "fp32", step), 1e-4);
        assert_near(loss_at(arm, "bf16", step), loss_at(here, "fp32", step), 0.02);
    }
    json_decref(here);
    json_decref(arm);
}

static void the_kernels_match_plain_loops_and_train_as_on_this_cpu(void **state) {
    (void)state;
    check_cpu("qemu-aarch64 -cpu max", "1.6e6", true);
}

static void a_cpu_without_bf16_widens(void **state) {
    (void)state;
    check_cpu("qemu-aarch64 -cpu cortex-a72", "3e4", false);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(the_kernels_match_plain_loops_and_train_as_on_this_cpu),
        scratch_test(a_cpu_without_bf16_widens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
