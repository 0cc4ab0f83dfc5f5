#include "core/kernels/kernels.h"

#include "core/kernels/blas.h"

extern const Kernels avx512_kernels, avx512_paired_kernels, avx2_kernels, portable_kernels;

const char *kernel_set_names(int index) {
    static const char *const NAMES[] = {"auto", "avx512", "avx2", "portable neon", "im2col", NULL};
    return NAMES[index];
}

const char *precision_names(int index) {
    static const char *const NAMES[] = {"fp32 float32", "bf16 bfloat16", NULL};
    return NAMES[index];
}

/* NULL if the CPU lacks the instructions. */
static const Kernels *vector_kernels(Isa isa) {
#ifdef __x86_64__
    if (isa == ISA_AVX512 && __builtin_cpu_supports("avx512f") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
        __builtin_cpu_supports("avx512bw"))
        return &avx512_kernels;
    if (isa == ISA_AVX2 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return &avx2_kernels;
#endif
    return isa == ISA_PORTABLE ? &portable_kernels : NULL;
}

static Isa best_isa(void) {
    Isa isa = ISA_AVX512;
    while (!vector_kernels(isa))
        isa++;
    return isa;
}

Status kernels_select(Kernels *kernels, Isa isa, Error *error) {
    if (isa == ISA_AUTO)
        isa = best_isa();
    const Kernels *set = vector_kernels(isa == ISA_IM2COL ? best_isa() : isa);
    if (!set)
        return BAD_INPUT(error, "run.isa is %s, which this CPU lacks; use run.isa=auto",
                         kernel_set_names(isa));
    *kernels = *set;
    kernels->isa = isa;
#if defined(__x86_64__) && !defined(COHORT_F64)
    /* Intel's Xeons have these instructions too, but reportedly run them slower than floats. */
    if (isa == ISA_AVX512 && __builtin_cpu_supports("avx512bf16") && __builtin_cpu_is("amd"))
        kernels->bf16 = &avx512_paired_kernels;
#endif
    if (isa == ISA_IM2COL) {
        kernels->conv = im2col_kernels;
        kernels->bf16 = NULL;
    }
    return STATUS_OK;
}
