/* ResNets, with the tensor names of torchvision, or of timm for ResNet-D. With norm.type=none they
 * are Fixup's: learned scalars stand where the norms were and before the convolutions, and each
 * residual branch starts as zero. */
#include "models/builders.h"

#include <stdio.h>

enum { MAX_CONVS = 3 };

typedef struct {
    char text[64];
} Name;

typedef struct {
    const Model *model;
    const Architecture *architecture;
    bool fixup;
    double inner_gain; /* multiplies the initial weights of a branch's convolutions but the last */
    Name name;         /* "layer1.0" */
    int convs, stride;
    ConvSpec conv[MAX_CONVS];
} Block;

/* As opposed to the CIFAR family, which has a small stem and no projections. */
static bool is_for_imagenet(const Architecture *architecture) {
    return architecture->stages == 4;
}

static Name numbered(const char *stem, int number, const char *ending) {
    Name name;
    snprintf(name.text, sizeof name.text, "%.40s%d%.8s", stem, number, ending);
    return name;
}

/* In a U-Net, the ResNet is the module `encoder`. */
static Name scoped(const Model *model, const char *text) {
    Name name;
    snprintf(name.text, sizeof name.text, "%s%s%.40s", model->config->decoder ? "encoder" : "",
             model->config->decoder && *text ? "." : "", text);
    return name;
}

/* "layer1.0.conv2" for ("conv", 2) */
static Name part_name(const Block *block, const char *part, int number) {
    Name name;
    snprintf(name.text, sizeof name.text, "%.24s.%.16s%d", block->name.text, part, number);
    return name;
}

static ConvSpec conv_spec(const Model *model, int channels, int kernel, int stride) {
    return (ConvSpec){channels, kernel, stride, 1, model->config->standardize_weights};
}

/* The block's norm number i, counting from 1. The one with a skip is the branch's last. */
static Layer *block_norm(Layer *x, const Block *block, int i, Tail tail) {
    if (block->fixup)
        return pointwise_layer(x, block->name.text, tail.skip ? "scale" : NULL,
                               numbered("bias", i, "b").text, tail);
    double gamma = tail.skip && block->model->config->zero_init_residual ? 0 : 1;
    return norm_layer(x, part_name(block, "bn", i).text, main_norm(block->model), gamma, tail);
}

/* Fixup's bias before convolution number i. */
static Layer *before_conv(Layer *x, const Block *block, int i) {
    if (!block->fixup)
        return x;
    return pointwise_layer(x, block->name.text, NULL, numbered("bias", i, "a").text, (Tail){0});
}

static Layer *block_conv(Layer *x, const Block *block, int i) {
    const ModelConfig *config = block->model->config;
    /* With pre-activation a ReLU follows the last norm, and with γ = 0 it would never pass a
     * gradient. So zero_init_residual zeroes the last convolution there, not the γ. */
    bool ends_in_zero = block->fixup || (config->preact && config->zero_init_residual);
    return conv_layer(x, part_name(block, "conv", i).text, block->conv[i - 1],
                      i < block->convs ? block->inner_gain : !ends_in_zero);
}

/* x is the block's input, and `branch` is what its first convolution reads. They differ with
 * pre-activation or Fixup, where a projection reads `branch` too. */
static Layer *shortcut(Layer *x, Layer *branch, const Block *block) {
    ConvSpec spec =
        conv_spec(block->model, block->conv[block->convs - 1].channels, 1, block->stride);
    if (spec.stride == 1 && x->shape.channels == spec.channels)
        return x;
    if (!is_for_imagenet(block->architecture))
        return shortcut_layer(x, spec.channels, spec.stride);
    int index = 0; /* in the nn.Sequential `downsample` */
    if (block->architecture->variant_d) {
        branch = spec.stride == 1 ? branch : average_pool_layer(branch);
        spec.stride = 1;
        index++;
    }
    x = conv_layer(branch, part_name(block, "downsample.", index).text, spec, 1);
    if (block->fixup || block->model->config->preact)
        return x;
    return norm_layer(x, part_name(block, "downsample.", index + 1).text, main_norm(block->model),
                      1, (Tail){0});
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
    return block_norm(x, block, block->convs, (Tail){skip, ACTIVATION_RELU});
}

/* `channels` is torchvision's `planes`. The stride is on the first 3×3 convolution. */
static void shape_block(Block *block, int channels, int stride) {
    const Model *model = block->model;
    const Architecture *architecture = block->architecture;
    block->stride = stride;
    if (!architecture->bottleneck) {
        block->conv[0] = conv_spec(model, channels, 3, stride);
        block->conv[1] = conv_spec(model, channels, 3, 1);
        return;
    }
    int groups = max_int(1, architecture->groups);
    int group_width = architecture->group_width ? architecture->group_width : 64;
    int width = groups * max_int(1, channels * group_width / 64);
    block->conv[0] = conv_spec(model, width, 1, 1);
    block->conv[1] = conv_spec(model, width, 3, stride);
    block->conv[1].groups = groups;
    block->conv[2] = conv_spec(model, 4 * channels, 1, 1);
}

/* A convolution, norm and ReLU of ResNet-D's stem, from `index` on in the nn.Sequential `conv1`. */
static Layer *stem_unit(Layer *x, const Model *model, int index, int stride) {
    Name sequential = scoped(model, "conv1.");
    x = conv_layer(x, numbered(sequential.text, index, "").text,
                   conv_spec(model, widened(model, 32), 3, stride), 1);
    Name norm = numbered(sequential.text, index + 1, "");
    if (model->norm->type == NORM_NONE)
        return pointwise_layer(x, norm.text, NULL, "bias", RELU);
    return norm_layer(x, norm.text, main_norm(model), 1, RELU);
}

/* What PyTorch calls conv1. */
static Layer *stem(Layer *x, const Model *model, const Architecture *architecture) {
    if (!is_for_imagenet(architecture))
        return conv_layer(x, "conv1", conv_spec(model, widened(model, 16), 3, 1), 1);
    if (!architecture->variant_d)
        return conv_layer(x, scoped(model, "conv1").text,
                          conv_spec(model, widened(model, 64), 7, 2), 1);
    x = stem_unit(stem_unit(x, model, 0, 2), model, 3, 1);
    return conv_layer(x, scoped(model, "conv1.6").text, conv_spec(model, widened(model, 64), 3, 1),
                      1);
}

/* The norm and ReLU after the stem, or with pre-activation after the last block. */
static Layer *outer_norm(Layer *x, const Model *model, const char *name) {
    if (model->norm->type == NORM_NONE)
        return pointwise_layer(x, scoped(model, "").text, NULL, "bias1", RELU);
    return norm_layer(x, scoped(model, name).text, main_norm(model), 1, RELU);
}

Layer *build_resnet(Layer *images, const Model *model, const Architecture *architecture) {
    const ModelConfig *config = model->config;
    bool large = is_for_imagenet(architecture), fixup = model->norm->type == NORM_NONE;
    Block block = {model, architecture, fixup, .convs = architecture->bottleneck ? 3 : 2};
    int base = large ? 64 : 16, blocks[MAX_STAGES] = {0}, total = 0;
    for (int stage = 0; stage < architecture->stages; stage++) {
        blocks[stage] =
            config->blocks.count ? (int)config->blocks.values[stage] : architecture->blocks[stage];
        total += blocks[stage];
    }
    block.inner_gain = fixup ? pow(total, -1.0 / (2 * block.convs - 2)) : 1;

    Layer *x = stem(images, model, architecture);
    if (!config->preact)
        x = outer_norm(x, model, "bn1");
    Layer *features[1 + MAX_STAGES] = {x};
    if (large)
        x = max_pool_layer(x);
    for (int stage = 0; stage < architecture->stages; stage++)
        for (int i = 0; i < blocks[stage]; i++) {
            block.name =
                numbered(numbered(scoped(model, "layer").text, stage + 1, ".").text, i, "");
            shape_block(&block, widened(model, base << stage), stage > 0 && i == 0 ? 2 : 1);
            x = features[1 + stage] = residual_block(x, &block);
        }
    if (config->preact)
        x = features[architecture->stages] = outer_norm(x, model, "bn_final");
    if (config->decoder)
        return build_unet_decoder(images, features, model);
    x = dropout_layer(global_pool_layer(x), "dropout", config->dropout);
    if (fixup)
        x = pointwise_layer(x, "", NULL, "bias2", (Tail){0});
    return linear_layer(x, "fc", model->classes, !fixup);
}
