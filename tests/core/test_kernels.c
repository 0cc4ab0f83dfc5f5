/* Every kernel set that this CPU runs, against plain loops. */
#include "base/machine.h"
#include "kernel_check.h"
#include "support/support.h"

#include <math.h>

static void check_set(const Kernels *kernels, Precision precision) {
    double convolutions = check_convolutions(&kernels->conv, precision, INFINITY);
    double others =
        fmax(check_norm_kernels(kernels, precision), check_max_pooling(kernels, precision));
    print_message("worst errors: convolutions %.1e, others %.1e\n", convolutions, others);
    assert_near(convolutions, 0, kernel_tolerance(precision));
    assert_near(others, 0, kernel_tolerance(precision));
}

/* bf16 has 8 significant bits, so beside 1 its values lie 2⁻⁷ apart. */
static void check_rounding(const Kernels *bf16) {
    const real unit = 0x1p-7;
    const real given[] = {1 + unit / 2, 1 + 3 * unit / 2, 1 + 0.51 * unit, -1 - 0.49 * unit, NAN};
    const real nearest_even[] = {1, 1 + 2 * unit, 1 + unit, -1};
    uint16_t halves[COUNT_OF(given)];
    real back[COUNT_OF(given)];
    bf16->from_reals(halves, false, given, COUNT_OF(given));
    bf16->to_reals(back, false, halves, COUNT_OF(given));
    assert_memory_equal(back, nearest_even, sizeof nearest_even);
    assert_true(isnan(back[4]));
}

static void matches_plain_loops(void **state) {
    Kernels kernels;
    if (kernels_select(&kernels, *(const Isa *)*state, &(Error){0}) != STATUS_OK)
        skip();
    assert_int_equal(kernels.isa, *(const Isa *)*state);
    if (kernels.isa != ISA_AMX) /* which leaves floats to AVX-512 */
        check_set(&kernels, PRECISION_FULL);
    if (sizeof(real) == sizeof(float) && kernels.isa != ISA_IM2COL) {
        check_set(kernels.bf16, PRECISION_BF16);
        check_rounding(kernels.bf16);
    }
}

#if defined(__x86_64__) && !defined(COHORT_F64)
extern const Kernels avx512_bf16_kernels;
#endif

/* Where pairs are chosen, no other test reaches the AVX-512 set that widens, so this one does. */
static void bf16_instructions_are_used_where_they_gain(void **state) {
    (void)state;
#if defined(__x86_64__) && !defined(COHORT_F64)
    Kernels kernels;
    assert_int_equal(kernels_select(&kernels, ISA_AUTO, &(Error){0}), STATUS_OK);
    assert_int_equal(kernels.bf16->multiplies_bf16,
                     __builtin_cpu_supports("avx512bf16") && __builtin_cpu_is("amd"));
    if (kernels.bf16->multiplies_bf16) {
        check_set(&avx512_bf16_kernels, PRECISION_BF16);
        check_rounding(&avx512_bf16_kernels);
    }
#else
    skip();
#endif
}

int main(void) {
    machine_use_threads(2);
    const struct CMUnitTest tests[] = {
        {"portable matches plain loops", matches_plain_loops,
         .initial_state = &(Isa){ISA_PORTABLE}},
        {"avx2 matches plain loops", matches_plain_loops, .initial_state = &(Isa){ISA_AVX2}},
        {"avx512 matches plain loops", matches_plain_loops, .initial_state = &(Isa){ISA_AVX512}},
        {"amx matches plain loops", matches_plain_loops, .initial_state = &(Isa){ISA_AMX}},
        {"neon matches plain loops", matches_plain_loops, .initial_state = &(Isa){ISA_NEON}},
        {"im2col matches plain loops", matches_plain_loops, .initial_state = &(Isa){ISA_IM2COL}},
        cmocka_unit_test(bf16_instructions_are_used_where_they_gain),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
