/* The choice of a kernel set. An argument names the best one that the CPU is known to have. */
#include "kernel_check.h"
#include "support/support.h"

static void auto_takes_the_best_set_that_runs(void **state) {
    Kernels best, kernels;
    Error error = {0};
    assert_int_equal(kernels_select(&best, ISA_AUTO, &error), STATUS_OK);
    if (*state)
        assert_contains(kernel_set_names(best.isa), *state);
    assert_near(check_convolutions(&best.conv, PRECISION_FULL, 1e4), 0,
                kernel_tolerance(PRECISION_FULL));
    for (Isa isa = ISA_AVX512; isa <= ISA_IM2COL; isa++) {
        Status status = kernels_select(&kernels, isa, &error);
        assert_int_equal(status, isa < best.isa || (isa == ISA_NEON && best.isa != ISA_NEON)
                                     ? STATUS_BAD_INPUT
                                     : STATUS_OK);
        if (status == STATUS_OK)
            assert_int_equal(kernels.isa, isa);
        else
            assert_contains(error.message, kernel_set_names(isa));
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(auto_takes_the_best_set_that_runs, argc > 1 ? argv[1] : NULL),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
