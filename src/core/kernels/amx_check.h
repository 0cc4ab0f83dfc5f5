/* Whether this process can use Intel's AMX. Only dispatch.c includes this, on x86. */
#pragma once

#include "base/log.h"
#include "base/memory.h"
#include "core/kernels/kernels.h"

#include <cpuid.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Linux 5.16 and later let a process use the tiles once it has asked. */
static bool amx_is_granted(void) {
    enum { REQUEST_PERMISSION = 0x1023, TILE_DATA = 18 };
    return syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) == 0;
}

/* A kernel that grants the tiles has them, whatever CPUID says. So an emulator can offer them. */
static bool amx_is_present(void) {
    enum { AMX_BF16 = 1 << 22 };
    unsigned unused, features = 0;
    __get_cpuid_count(7, 0, &unused, &unused, &unused, &features);
    return features & AMX_BF16 || amx_is_granted();
}

/* A 1×1 convolution of whole numbers, small enough to be exact in bf16, that fills every tile. */
static bool multiplies_rightly(const Kernels *set) {
    enum { N = 32 };
    real x[N * N], w[N * N], y[N * N];
    uint16_t x_bf16[N * N], y_bf16[N * N];
    for (int i = 0; i < N * N; i++) {
        x[i] = i * i % 7 - 2;
        w[i] = i % 5 - 2;
    }
    WindowAxis pixel = {.kernel = 1, .stride = 1, .dilation = 1};
    ConvShape shape = {N, {1, 1, N}, {1, 1, N}, {pixel, pixel}, .groups = 1};
    Workspace workspace = {.threads = 1};
    workspace.size = set->conv.scratch_size(&shape, &workspace);
    workspace.scratch = allocate_reals(workspace.size);
    set->from_reals(x_bf16, false, x, COUNT_OF(x));
    set->conv.forward(y_bf16, x_bf16, w, &(Epilogue){0}, &shape, &workspace);
    set->to_reals(y, false, y_bf16, COUNT_OF(y));
    free(workspace.scratch);
    for (int i = 0; i < N * N; i++) {
        for (int k = 0; k < N; k++)
            y[i] -= x[i / N * N + k] * w[k * N + i % N];
        if (y[i] != 0)
            return false;
    }
    return true;
}

/* If it returns false, it has said why. */
static bool amx_start(const Kernels *set) {
    if (!amx_is_granted())
        notice("this CPU has AMX, but the kernel refused it (%s), as Linux does before 5.16 and in "
               "some sandboxes, so Cohort uses run.isa=avx512",
               strerror(errno));
    else if (!multiplies_rightly(set))
        notice("this CPU's AMX gave a wrong product in a test, so Cohort uses run.isa=avx512");
    else
        return true;
    return false;
}
