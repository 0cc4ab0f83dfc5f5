#include "core/kernels/kernels.h"

const char *kernel_set_names(int index) {
    static const char *const NAMES[] = {"auto", "avx512", "avx2", "portable", "im2col", NULL};
    return NAMES[index];
}
