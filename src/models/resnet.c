/* ResNets under torchvision's names. With norm.type=none they are Fixup's: scalars stand where the
 * norms were and before the convolutions, and each branch starts out as zero. */
#include "models/builders.h"

#include <stdio.h>

enum { MAX_CONVS = 3 };

typedef struct {
    char text[64];
} Name;

typedef struct {
    const Model *model;
    bool fixup, projects; /* a changed shape takes a 1×1 convolution, not He's zero padding */
    double inner_gain;    /* of a branch's convolutions but the last */
    Name name;
    int convs;
    struct {
        int channels, kernel, stride;
    } conv[MAX_CONVS];
    int stride;
} Block;

static const Tail RELU = {.relu = true};

static Name numbered(const char *stem, int number, const char *ending) {
    Name name;
    snprintf(name.text, sizeof name.text, "%.40s%d%.8s", stem, number, ending);
    return name;
}

/* "layer1.0.conv2" for ("conv", 2) */
static Name part_name(const Block *block, const char *part, int number) {
    Name name;
    snprintf(name.text, sizeof name.text, "%.24s.%.16s%d", block->name.text, part, number);
    return name;
}

/* The block's i-th norm, from 1. One with a skip ends the branch. */
static Layer *block_norm(Layer *x, const Block *block, int i, Tail tail) {
    if (block->fixup)
        return pointwise_layer(x, block->name.text, tail.skip ? "scale" : NULL,
                               numbered("bias", i, "b").text, tail);
    double gamma = tail.skip && block->model->config->zero_init_residual ? 0 : 1;
    return norm_layer(x, part_name(block, "bn", i).text, block->model->norm, gamma, tail);
}

static Layer *before_conv(Layer *x, const Block *block, int i) {
    if (!block->fixup)
        return x;
    return pointwise_layer(x, block->name.text, NULL, numbered("bias", i, "a").text, (Tail){0});
}

static Layer *block_conv(Layer *x, const Block *block, int i) {
    const ModelConfig *config = block->model->config;
    /* After pre-activation a zero γ would shut the ReLU for good, so the convolution is zeroed. */
    bool ends_in_zero = block->fixup || (config->preact && config->zero_init_residual);
    return conv_layer(x, part_name(block, "conv", i).text, block->conv[i - 1].channels,
                      block->conv[i - 1].kernel, block->conv[i - 1].stride,
                      i < block->convs ? block->inner_gain : !ends_in_zero);
}

/* `branch` is what the block's first convolution reads. */
static Layer *shortcut(Layer *x, Layer *branch, const Block *block) {
    int channels = block->conv[block->convs - 1].channels;
    if (block->stride == 1 && x->shape.channels == channels)
        return x;
    if (!block->projects)
        return shortcut_layer(x, channels, block->stride);
    x = conv_layer(branch, part_name(block, "downsample.", 0).text, channels, 1, block->stride, 1);
    if (block->fixup || block->model->config->preact)
        return x;
    return norm_layer(x, part_name(block, "downsample.", 1).text, block->model->norm, 1, (Tail){0});
}

static Layer *residual_block(Layer *input, const Block *block) {
    bool preact = block->model->config->preact;
    Layer *x = before_conv(preact ? block_norm(input, block, 1, RELU) : input, block, 1);
    Layer *skip = shortcut(input, x, block);
    x = block_conv(x, block, 1);
    for (int i = 2; i <= block->convs; i++) {
        x = block_norm(x, block, preact ? i : i - 1, RELU);
        x = block_conv(before_conv(x, block, i), block, i);
    }
    if (preact)
        return pointwise_layer(x, block->name.text, block->fixup ? "scale" : NULL, NULL,
                               (Tail){.skip = skip});
    return block_norm(x, block, block->convs, (Tail){skip, .relu = true});
}

static void shape_block(Block *block, int channels, int stride) {
    bool bottleneck = block->convs == 3;
    block->stride = stride;
    for (int i = 0; i < block->convs; i++) {
        block->conv[i].channels = i == 2 ? 4 * channels : channels;
        block->conv[i].kernel = bottleneck && i != 1 ? 1 : 3;
        block->conv[i].stride = i == bottleneck ? stride : 1; /* on the first 3×3 */
    }
}

/* The one norm and ReLU outside the blocks: after the stem, or with pre-activation at the end. */
static Layer *outer_norm(Layer *x, const Model *model, const char *name) {
    if (model->norm->type == NORM_NONE)
        return pointwise_layer(x, "", NULL, "bias1", RELU);
    return norm_layer(x, name, model->norm, 1, RELU);
}

Layer *build_resnet(Layer *images, const Model *model, const Architecture *architecture) {
    const ModelConfig *config = model->config;
    bool large = architecture->stages == 4, fixup = model->norm->type == NORM_NONE;
    Block block = {model, fixup, .projects = large, .convs = architecture->bottleneck ? 3 : 2};
    int base = large ? 64 : 16, blocks[MAX_STAGES], total = 0;
    for (int stage = 0; stage < architecture->stages; stage++) {
        blocks[stage] =
            config->blocks.count ? (int)config->blocks.values[stage] : architecture->blocks[stage];
        total += blocks[stage];
    }
    block.inner_gain = fixup ? pow(total, -1.0 / (2 * block.convs - 2)) : 1;

    Layer *x = conv_layer(images, "conv1", widened(model, base), large ? 7 : 3, large ? 2 : 1, 1);
    if (!config->preact)
        x = outer_norm(x, model, "bn1");
    if (large)
        x = max_pool_layer(x);
    for (int stage = 0; stage < architecture->stages; stage++)
        for (int i = 0; i < blocks[stage]; i++) {
            block.name = numbered(numbered("layer", stage + 1, ".").text, i, "");
            shape_block(&block, widened(model, base << stage), stage > 0 && i == 0 ? 2 : 1);
            x = residual_block(x, &block);
        }
    if (config->preact)
        x = outer_norm(x, model, "bn_final");
    x = dropout_layer(global_pool_layer(x), "dropout", config->dropout);
    if (fixup)
        x = pointwise_layer(x, "", NULL, "bias2", (Tail){0});
    return linear_layer(x, "fc", model->classes, !fixup);
}
