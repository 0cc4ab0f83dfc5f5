/* Whole trainings on AMX: the CPU's own, or else amx_emulator.c. */
#include "train/runs.h"

#include <string.h>

#define TRAIN                                                                         \
    "ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 LD_PRELOAD=" BUILD_DIR       \
    "/tests/core/libamx-emulator.so cohort train c.yaml model.width=2 train.steps=2 " \
    "run.precision=bf16 run.threads=2 "

static void begin(void) {
    if (!__builtin_cpu_supports("avx512bf16"))
        skip();
    write_tiny_config();
    run_expecting(0, TRAIN "run.dir=avx512 run.isa=avx512");
}

static void assert_isa(const char *folder, const char *isa) {
    assert_string_equal(run_expecting(0,
                                      "python -c \"import json; "
                                      "print(json.load(open('%s/result.json'))['isa'], end='')\"",
                                      folder)
                            ->out,
                        isa);
}

static void bf16_chooses_amx_and_trains_as_without_it(void **state) {
    (void)state;
    begin();
    assert_null(strstr(run_expecting(0, TRAIN "run.dir=amx")->err, "widens"));
    assert_isa("amx", "amx");
    assert_near(runs_difference("amx", "avx512"), 0, 0.1);
    run_expecting(0, TRAIN "run.dir=floats run.precision=fp32");
    assert_isa("floats", "avx512");
    assert_contains(run_expecting(2, TRAIN "run.dir=other run.precision=fp32 run.isa=amx")->err,
                    "run.precision=bf16");
}

static void check_fallback(const char *fault, const char *said) {
    assert_contains(
        run_expecting(0, "AMX_FAULT=%1$s " TRAIN "run.dir=%1$s run.isa=amx", fault)->err, said);
    assert_isa(fault, "avx512");
    assert_near(runs_difference(fault, "avx512"), 0, 0);
}

static void a_refusal_or_a_wrong_product_falls_back_with_a_notice(void **state) {
    (void)state;
    begin();
    if (run("grep -q amx_bf16 /proc/cpuinfo")->status == 0) /* real tiles cannot be made to fail */
        skip();
    check_fallback("refuse", "the kernel refused it");
    check_fallback("miscount", "gave a wrong product");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(bf16_chooses_amx_and_trains_as_without_it),
        scratch_test(a_refusal_or_a_wrong_product_falls_back_with_a_notice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
