/* One instruction set's kernels, for one way to store activations. The build compiles this file
 * once for each: KERNEL_SET names the table, VECTOR_BYTES is the width, BF16 chooses the
 * storage, PAIRS the CPU's bf16 products, and AMX its tiles for those. NEON gives 16-byte
 * vectors the tile for 32 registers. The headers beside it hold the functions. */
#include "core/kernels/vector/groups.h"
#include "core/kernels/vector/max_pool.h"
#include "core/kernels/vector/normalize.h"

#ifdef BF16_SET
extern const Kernels BF16_SET;
#endif

const Kernels KERNEL_SET = {
#ifdef BF16_SET
    .bf16 = &BF16_SET,
#endif
    .multiplies_bf16 = PACKING > 1,
    .conv = {conv_scratch_size, conv_forward, conv_backward_data, conv_backward_weights,
             pass_scratch_size, run_pass, conv_pack},
    .activate = activate_values,
    .sum_values = sum_values,
    .apply = apply,
    .sum_gradients = sum_gradients,
    .apply_gradient = apply_gradient,
    .max_pool = max_pool,
    .max_pool_backward = max_pool_backward,
    .to_reals = to_reals,
    .from_reals = from_reals,
};
