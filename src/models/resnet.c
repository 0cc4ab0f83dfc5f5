/* ResNets, with the tensor names of torchvision, or of timm for ResNet-D. With norm.type=none they
 * are Fixup's: learned scalars stand where the norms were and before the convolutions, and each
 * residual branch starts as zero. */
#include "models/builders.h"

typedef struct {
    const Design *design;
    bool fixup;
    double inner_gain; /* multiplies the initial weights of a branch's convolutions but the last */
    const char *name;  /* "layer1.0" */
    int convs, stride;
    int in, planes, out; /* channels; `planes` is torchvision's */
    double drop_path;
} Block;

/* As opposed to the CIFAR family, which has a small stem and no projections. */
static bool is_for_imagenet(const Design *design) {
    return stage_count(design->architecture) == 4;
}

/* One of Fixup's scalars. */
static Spec *add_scalar(Spec *x, SpecKind kind, const char *name) {
    x = spec_add(x, kind, name);
    x->shape = NUMBERS(1);
    x->slow = true;
    return x;
}

/* "layer1.0.conv2" for ("conv", 2) */
static const char *part_name(const Block *block, const char *part, int number) {
    return arena_text("%s.%s%d", block->name, part, number);
}

/* The block's norm number i, counting from 1. */
static Spec *block_norm(Spec *x, const Block *block, int i) {
    if (block->fixup)
        return add_scalar(x, KIND_SHIFT, arena_text("%s.bias%db", block->name, i));
    return spec_add(x, KIND_NORM, part_name(block, "bn", i));
}

/* Fixup's bias before convolution number i. */
static Spec *before_conv(Spec *x, const Block *block, int i) {
    return block->fixup ? add_scalar(x, KIND_SHIFT, arena_text("%s.bias%da", block->name, i)) : x;
}

/* The stride is on the first 3×3 convolution. */
static Spec *block_conv(Spec *x, const Block *block, int i) {
    const Architecture *architecture = block->design->architecture;
    const ModelConfig *config = block->design->config;
    int groups = max_int(1, architecture->groups);
    int group_width = architecture->group_width ? architecture->group_width : 64;
    int inner = groups * max_int(1, block->planes * group_width / 64);
    bool is_last = i == block->convs, strides = i == block->convs - 1;
    x = add_conv(x, part_name(block, "conv", i), is_last ? block->out : inner,
                 architecture->block == BOTTLENECK && !strides ? 1 : 3,
                 strides ? block->stride : 1);
    x->groups = strides ? groups : 1;
    /* With pre-activation a ReLU follows the last norm, and with γ = 0 it would never pass a
     * gradient. So zero_init_residual zeroes the last convolution there, not the γ. */
    bool ends_in_zero = block->fixup || (config->preact && config->zero_init_residual);
    x->gain = is_last ? !ends_in_zero : block->inner_gain;
    return x;
}

/* He et al.'s shortcut without parameters: every stride-th pixel, between channels of zeros. */
static Spec *padded_shortcut(Spec *x, const Block *block) {
    int before = (block->out - block->in) / 2;
    x = spec_add(x, KIND_PAD, NULL);
    x->stride.side = block->stride;
    x->padding = NUMBERS(0, 0, 0, 0, before, block->out - block->in - before);
    return x;
}

/* x is the block's input, and `branch` is what its first convolution reads. They differ with
 * pre-activation or Fixup, where a projection reads `branch` too. */
static Spec *shortcut(Spec *x, Spec *branch, const Block *block) {
    if (block->stride == 1 && block->in == block->out)
        return x;
    if (!is_for_imagenet(block->design))
        return padded_shortcut(x, block);
    bool averages = block->design->architecture->variant_d; /* first in `downsample` */
    if (averages && block->stride > 1) {
        branch = spec_add(branch, KIND_AVG_POOL, part_name(block, "downsample.", 0));
        branch->kernel_size.side = 2;
        branch->ceil_mode = true;
        branch->count_include_pad = false;
    }
    x = add_conv(branch, part_name(block, "downsample.", averages), block->out, 1,
                 averages ? 1 : block->stride);
    if (block->fixup || block->design->config->preact)
        return x;
    return spec_add(x, KIND_NORM, part_name(block, "downsample.", averages + 1));
}

static Spec *residual_block(Spec *input, const Block *block) {
    const ModelConfig *config = block->design->config;
    Spec *x = before_conv(config->preact ? add_relu(block_norm(input, block, 1)) : input, block, 1);
    Spec *skip = shortcut(input, x, block);
    x = block_conv(x, block, 1);
    for (int i = 2; i <= block->convs; i++) {
        x = add_relu(block_norm(x, block, config->preact ? i : i - 1));
        x = block_conv(before_conv(x, block, i), block, i);
    }
    if (block->fixup)
        x = add_scalar(x, KIND_SCALE, arena_text("%s.scale", block->name));
    if (!config->preact)
        x = block_norm(x, block, block->convs);
    if (x->kind == KIND_NORM && config->zero_init_residual)
        x->gain = 0;
    x = add_dropout(x, KIND_DROP_PATH, arena_text("%s.drop_path", block->name), block->drop_path);
    x = spec_join(x, KIND_ADD, skip);
    return config->preact ? x : spec_add(x, KIND_RELU, block->name);
}

/* A norm and ReLU outside the blocks, or Fixup's bias of the second name. */
static Spec *outer_norm(Spec *x, const Design *design, const char *norm, const char *bias) {
    if (design->norm->type == NORM_NONE)
        return add_relu(add_scalar(x, KIND_SHIFT, arena_text("%s%s", design->prefix, bias)));
    return add_relu(spec_add(x, KIND_NORM, arena_text("%s%s", design->prefix, norm)));
}

/* What PyTorch calls conv1. */
static Spec *stem(Spec *x, const Design *design) {
    const char *name = arena_text("%sconv1", design->prefix);
    if (!is_for_imagenet(design))
        return add_conv(x, name, widened(design, 16), 3, 1);
    if (!design->architecture->variant_d)
        return add_conv(x, name, widened(design, 64), 7, 2);
    x = add_conv(x, arena_text("%s.0", name), widened(design, 32), 3, 2);
    x = outer_norm(x, design, "conv1.1", "conv1.1.bias");
    x = add_conv(x, arena_text("%s.3", name), widened(design, 32), 3, 1);
    x = outer_norm(x, design, "conv1.4", "conv1.4.bias");
    return add_conv(x, arena_text("%s.6", name), widened(design, 64), 3, 1);
}

static Spec *stem_pool(Spec *x) {
    x = spec_add(x, KIND_MAX_POOL, "maxpool");
    x->kernel_size.side = 3;
    x->stride.side = 2;
    x->padding = NUMBERS(1);
    return x;
}

Spec *build_resnet(Spec *images, Design *design) {
    const ModelConfig *config = design->config;
    const Architecture *architecture = design->architecture;
    bool large = is_for_imagenet(design), fixup = design->norm->type == NORM_NONE;
    int base = large ? 64 : 16, blocks[MAX_STAGES] = {0}, total = 0, done = 0;
    for (int stage = 0; stage < stage_count(architecture); stage++) {
        blocks[stage] =
            config->blocks.count ? (int)config->blocks.values[stage] : architecture->blocks[stage];
        total += blocks[stage];
    }
    Block block = {design, fixup, .convs = architecture->block == BOTTLENECK ? 3 : 2,
                   .out = widened(design, base)};
    block.inner_gain = fixup ? pow(total, -1.0 / (2 * block.convs - 2)) : 1;

    Spec *x = stem(images, design);
    x = design->features[0] = config->preact ? x : outer_norm(x, design, "bn1", "bias1");
    x = large ? stem_pool(x) : x;
    for (int stage = 0; stage < stage_count(architecture); stage++)
        for (int i = 0; i < blocks[stage]; i++) {
            block.name = arena_text("%slayer%d.%d", design->prefix, stage + 1, i);
            block.stride = stage > 0 && i == 0 ? 2 : 1;
            block.in = block.out;
            block.planes = widened(design, base << stage);
            block.out = architecture->block == BOTTLENECK ? 4 * block.planes : block.planes;
            block.drop_path = config->drop_path * done++ / max_int(total - 1, 1);
            x = design->features[1 + stage] = residual_block(x, &block);
        }
    if (config->preact)
        x = design->features[stage_count(architecture)] =
            outer_norm(x, design, "bn_final", "bias1");
    if (config->decoder)
        return x;
    x = spec_add(x, KIND_ADAPTIVE_AVG_POOL, "avgpool");
    x = add_dropout(x, KIND_DROPOUT, "dropout", config->dropout);
    x = add_linear(fixup ? add_scalar(x, KIND_SHIFT, "bias2") : x, "fc", CLASSES_OUT);
    x->gain = !fixup;
    return x;
}
