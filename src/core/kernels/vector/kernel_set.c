/* One instruction set's kernels. The build compiles this file once for each, with KERNEL_SET
 * naming the table and VECTOR_BYTES the width. The headers beside it hold the functions. */
#include "core/kernels/vector/groups.h"
#include "core/kernels/vector/max_pool.h"
#include "core/kernels/vector/normalize.h"

const Kernels KERNEL_SET = {
    .conv = {conv_scratch_size, conv_forward, conv_backward_data, conv_backward_weights},
    .sum_values = sum_values,
    .apply = apply,
    .sum_gradients = sum_gradients,
    .apply_gradient = apply_gradient,
    .max_pool = max_pool,
    .max_pool_backward = max_pool_backward,
};
