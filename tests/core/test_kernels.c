/* Every kernel set that this CPU runs, against plain loops. */
#include "core/machine.h"
#include "kernel_check.h"
#include "support/support.h"

#include <math.h>

static void check_set(Isa isa) {
    Kernels kernels;
    if (kernels_select(&kernels, isa, &(Error){0}) != STATUS_OK)
        skip();
    double convolutions = check_convolutions(&kernels.conv, INFINITY);
    double others = fmax(check_norm_kernels(&kernels), check_max_pooling(&kernels));
    print_message("worst errors: convolutions %.1e, others %.1e\n", convolutions, others);
    assert_near(convolutions, 0, KERNEL_TOLERANCE);
    assert_near(others, 0, KERNEL_TOLERANCE);
}

static void matches_plain_loops(void **state) {
    check_set(*(const Isa *)*state);
}

int main(void) {
    machine_use_threads(2);
    const struct CMUnitTest tests[] = {
        {"portable matches plain loops", matches_plain_loops,
         .initial_state = &(Isa){ISA_PORTABLE}},
        {"avx2 matches plain loops", matches_plain_loops, .initial_state = &(Isa){ISA_AVX2}},
        {"avx512 matches plain loops", matches_plain_loops, .initial_state = &(Isa){ISA_AVX512}},
        {"im2col matches plain loops", matches_plain_loops, .initial_state = &(Isa){ISA_IM2COL}},
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
