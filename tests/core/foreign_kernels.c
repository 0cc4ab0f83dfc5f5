/* Checks a kernel set that this CPU would not choose: AVX-512's tile sizes, bf16 pairs or
 * AMX, with AVX2 for the vectors. The argument limits a convolution's multiply-adds. */
#include "kernel_check.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SKIPPED = 77 };

extern const Kernels foreign_kernels;

int main(int argc, char **argv) {
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
        return SKIPPED;
#ifdef AMX
    syscall(SYS_arch_prctl, 0x1023, 18); /* asks for the tiles, or starts their emulator */
#endif
    double limit = argc > 1 ? strtod(argv[1], NULL) : INFINITY;
    Precision precision = foreign_kernels.multiplies_bf16 ? PRECISION_BF16 : PRECISION_FULL;
    double worst = fmax(check_norm_kernels(&foreign_kernels, precision),
                        check_max_pooling(&foreign_kernels, precision));
    worst = fmax(worst, check_convolutions(&foreign_kernels.conv, precision, limit));
    printf("worst error %.1e\n", worst);
    return worst > kernel_tolerance(precision);
}
