/* Convolutions with any number of groups: the functions of ConvKernels.
 *
 * A group of ResNeXt has as few as 4 channels, which fill no vector. So neighbouring groups are
 * joined into a bundle, which is one dense convolution with zeros between its groups:
 *
 *     w of 4 groups        the filters of 2 bundles
 *     [ a b c d ]          [ a 0 ]   [ c 0 ]
 *                          [ 0 b ]   [ 0 d ]
 *
 * A bundle works in place on its channels of x and y, with the dense kernels, Winograd's included.
 * Threads take whole bundles. */
#pragma once

#include "core/kernels/vector/depthwise.h"

/* Channels. Fewer would waste part of each cache line, and more would multiply more zeros. */
enum { BUNDLE_CHANNELS = CACHE_LINE };

typedef struct {
    int count;
    Channels channels, group; /* of one bundle, and of one group */
    size_t filter_size;       /* of one bundle, rounded up to whole cache lines */
} Bundles;

static Bundles bundles_of(const ConvShape *shape) {
    Channels group = {shape->in.channels / shape->groups, shape->out.channels / shape->groups};
    int joined = 1;
    while (joined < shape->groups &&
           (joined * group.out < BUNDLE_CHANNELS || shape->groups % joined))
        joined++;
    Channels channels = {joined * group.in, joined * group.out};
    ptrdiff_t size = (ptrdiff_t)conv_taps(shape) * channels.in * channels.out;
    return (Bundles){shape->groups / joined, channels, group, odd_lines(size)};
}

static size_t conv_scratch_size(const ConvShape *shape, const Workspace *workspace) {
    if (conv_is_depthwise(shape))
        return pass_scratch_size(shape);
    Bundles bundles = bundles_of(shape);
    if (shape->groups == 1)
        return dense_scratch_size(shape, bundles.channels, workspace->threads);
    return dense_scratch_size(shape, bundles.channels, 1) + bundles.filter_size;
}

static int first_bundle(const ConvShape *shape, const Workspace *workspace, int thread) {
    return share_start(bundles_of(shape).count, thread, workspace->threads);
}

/* One bundle, in one thread's scratch memory. */
typedef struct {
    Bundles all;
    Channels first; /* its first channel in x and in y */
    real *filters;  /* [taps][all.channels.in][all.channels.out] */
    Workspace workspace;
} Bundle;

/* Its filters start as zeros. */
static Bundle bundle_at(const ConvShape *shape, int index, const Workspace *workspace, int thread) {
    Bundles all = bundles_of(shape);
    assert_workspace(workspace, all.filter_size);
    real *filters = workspace->scratch + thread * workspace->size;
    memset(filters, 0, all.filter_size * sizeof(real));
    return (Bundle){all,
                    {index * all.channels.in, index * all.channels.out},
                    filters,
                    {1, filters + all.filter_size, .size = workspace->size - all.filter_size}};
}

/* Copies the bundle's groups from w to its filters; or, given dw, adds its filters to that. */
static void move_groups(const Bundle *bundle, const real *w, real *dw, const ConvShape *shape) {
    Channels channels = bundle->all.channels, group = bundle->all.group;
    real *row = bundle->filters;
    for (ptrdiff_t tap = 0; tap < conv_taps(shape); tap++)
        for (int diagonal = 0; diagonal < channels.out; diagonal += group.out)
            for (int i = 0; i < group.in; i++, row += channels.out) {
                ptrdiff_t at = (tap * group.in + i) * shape->out.channels + bundle->first.out;
                for (int c = diagonal; c < diagonal + group.out; c++)
                    if (dw)
                        dw[at + c] += row[c];
                    else
                        row[c] = w[at + c];
            }
}

static Channels all_channels(const ConvShape *shape) {
    return (Channels){shape->in.channels, shape->out.channels};
}

static Epilogue from_channel(const Epilogue *epilogue, int channel) {
    const real *scale = epilogue->scale, *shift = epilogue->shift;
    const stored *skip = epilogue->skip;
    return (Epilogue){scale ? scale + channel : NULL, shift ? shift + channel : NULL,
                      skip ? skip + channel : NULL, epilogue->activation, epilogue->negative_slope};
}

static void conv_forward(void *y, const void *x, const real *w, const Epilogue *epilogue,
                         const ConvShape *shape, const Workspace *workspace) {
    assert_conv_shape(shape);
    if (conv_is_depthwise(shape)) {
        depthwise_pass(&(ConvPass){.x.values = x, .w = w, .result = y, .epilogue = *epilogue},
                       shape, workspace);
        return;
    }
    if (shape->groups == 1) {
        convolve(y, x, w, epilogue, forward_problem(shape, all_channels(shape)), workspace);
        return;
    }
#pragma omp parallel for if (workspace->threads > 1)
    for (int thread = 0; thread < workspace->threads; thread++)
        for (int i = first_bundle(shape, workspace, thread);
             i < first_bundle(shape, workspace, thread + 1); i++) {
            Bundle b = bundle_at(shape, i, workspace, thread);
            move_groups(&b, w, NULL, shape);
            Epilogue part = from_channel(epilogue, b.first.out);
            convolve((stored *)y + b.first.out, (const stored *)x + b.first.in, b.filters, &part,
                     forward_problem(shape, b.all.channels), &b.workspace);
        }
}

static size_t conv_pack(real *to, const real *w, const ConvShape *shape,
                        const Workspace *workspace) {
    Problem problem = forward_problem(shape, all_channels(shape));
    return shape->groups == 1 ? dense_pack(to, w, problem, workspace) : 0;
}

static void conv_backward_data(void *dx, bool add, const void *dy, const real *w,
                               const ConvShape *shape, const Workspace *workspace) {
    assert_conv_shape(shape);
    if (conv_is_depthwise(shape)) {
        depthwise_pass(
            &(ConvPass){.dy.values = dy, .w = w, .result = dx, .epilogue.skip = add ? dx : NULL},
            shape, workspace);
        return;
    }
    if (shape->groups == 1) {
        dense_backward_data(dx, add, dy, w, shape, all_channels(shape), workspace);
        return;
    }
#pragma omp parallel for if (workspace->threads > 1)
    for (int thread = 0; thread < workspace->threads; thread++)
        for (int i = first_bundle(shape, workspace, thread);
             i < first_bundle(shape, workspace, thread + 1); i++) {
            Bundle b = bundle_at(shape, i, workspace, thread);
            move_groups(&b, w, NULL, shape);
            dense_backward_data((stored *)dx + b.first.in, add, (const stored *)dy + b.first.out,
                                b.filters, shape, b.all.channels, &b.workspace);
        }
}

static void conv_backward_weights(real *dw, const void *x, const void *dy, const ConvShape *shape,
                                  const Workspace *workspace) {
    assert_conv_shape(shape);
    if (conv_is_depthwise(shape)) {
        depthwise_pass(&(ConvPass){.x.values = x, .dy.values = dy, .dw = dw}, shape, workspace);
        return;
    }
    if (shape->groups == 1) {
        dense_backward_weights(dw, x, dy, weights_problem(shape, all_channels(shape)), workspace);
        return;
    }
#pragma omp parallel for if (workspace->threads > 1)
    for (int thread = 0; thread < workspace->threads; thread++)
        for (int i = first_bundle(shape, workspace, thread);
             i < first_bundle(shape, workspace, thread + 1); i++) {
            Bundle b = bundle_at(shape, i, workspace, thread);
            dense_backward_weights(b.filters, (const stored *)x + b.first.in,
                                   (const stored *)dy + b.first.out,
                                   weights_problem(shape, b.all.channels), &b.workspace);
            move_groups(&b, NULL, dw, shape);
        }
}
