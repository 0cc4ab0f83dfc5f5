#include "core/kernels/kernels.h"

#include "core/kernels/blas.h"

#if defined(__x86_64__) && !defined(COHORT_F64)
#define HAS_AMX_SET
#include "core/kernels/amx_check.h"
#elif defined(__aarch64__)
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif

extern const Kernels amx_kernels, avx512_kernels, avx512_paired_kernels, avx2_kernels, neon_kernels,
    neon_paired_kernels, portable_kernels;

const char *kernel_set_names(int index) {
    static const char *const NAMES[] = {"auto", "amx",      "avx512", "avx2",
                                        "neon", "portable", "im2col", NULL};
    return NAMES[index];
}

const char *precision_names(int index) {
    static const char *const NAMES[] = {"fp32 float32", "bf16 bfloat16", NULL};
    return NAMES[index];
}

/* NULL if the CPU lacks the instructions. */
static const Kernels *vector_kernels(Isa isa) {
#ifdef HAS_AMX_SET
    if (isa == ISA_AMX && __builtin_cpu_supports("avx512bf16") && amx_is_present())
        return &avx512_kernels; /* for floats; use_pairs adds the set for bf16 */
#endif
#ifdef __x86_64__
    if (isa == ISA_AVX512 && __builtin_cpu_supports("avx512f") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
        __builtin_cpu_supports("avx512bw"))
        return &avx512_kernels;
    if (isa == ISA_AVX2 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return &avx2_kernels;
#elif defined(__aarch64__)
    if (isa == ISA_NEON)
        return &neon_kernels;
#endif
    return isa == ISA_PORTABLE ? &portable_kernels : NULL;
}

/* Where the CPU multiplies bf16 faster than floats, takes the set that does so. */
static void use_pairs(Kernels *kernels) {
#ifdef HAS_AMX_SET
    if (kernels->isa == ISA_AMX && amx_start(&amx_kernels))
        kernels->bf16 = &amx_kernels;
    else if (kernels->isa == ISA_AMX)
        kernels->isa = ISA_AVX512;
    /* Intel's Xeons have these instructions too, but reportedly run them slower than floats. */
    if (kernels->isa == ISA_AVX512 && __builtin_cpu_supports("avx512bf16") &&
        __builtin_cpu_is("amd"))
        kernels->bf16 = &avx512_paired_kernels;
#elif defined(__aarch64__) && !defined(COHORT_F64)
    if (kernels->isa == ISA_NEON && getauxval(AT_HWCAP2) & HWCAP2_BF16)
        kernels->bf16 = &neon_paired_kernels;
#endif
    (void)kernels;
}

Isa kernels_best(Precision precision, bool rounds_as_before) {
    Isa isa = precision == PRECISION_BF16 && !rounds_as_before ? ISA_AMX : ISA_AVX512;
    while (!vector_kernels(isa) || (isa == ISA_NEON && rounds_as_before))
        isa++;
    return isa;
}

Status kernels_select(Kernels *kernels, Isa isa, Error *error) {
    Isa best = kernels_best(PRECISION_FULL, false);
    const Kernels *set = vector_kernels(isa == ISA_AUTO || isa == ISA_IM2COL ? best : isa);
    if (!set)
        return BAD_INPUT(error, "run.isa is %s, which this CPU lacks; use run.isa=auto",
                         kernel_set_names(isa));
    *kernels = *set;
    kernels->isa = isa == ISA_AUTO ? best : isa;
    use_pairs(kernels);
    if (isa == ISA_IM2COL) {
        kernels->conv = im2col_kernels;
        kernels->bf16 = NULL;
    }
    return STATUS_OK;
}
