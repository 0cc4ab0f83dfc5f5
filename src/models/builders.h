/* The functions behind the table of architectures. They write a blueprint, and return its last
 * layer. */
#pragma once

#include "base/arena.h"
#include "models/models.h"

#include <math.h>

enum { MAX_STAGES = 4, FEATURES = 5 };

typedef struct Architecture Architecture;
typedef struct MobileFamily MobileFamily;

/* What the functions work from, and what an encoder hands to a decoder. */
typedef struct {
    const ModelConfig *config;
    const NormConfig *norm;
    const Architecture *architecture;
    const char *prefix;       /* of the encoder's names: "", or such as "encoder." */
    Spec *features[FEATURES]; /* the last outputs at 1/2, 1/4, 1/8, 1/16 and 1/32 of the size */
} Design;

struct Architecture {
    const char *name;
    /* Under a decoder, it stops after the last features. */
    Spec *(*build)(Spec *images, Design *design);
    int blocks[MAX_STAGES]; /* in a ResNet's stages: three for CIFAR, and four in torchvision's */
    enum { BASIC, BOTTLENECK } block;
    int groups, group_width; /* torchvision's groups and width_per_group; 0 is 1 and 64 */
    bool variant_d; /* ResNet-D: a stem of three 3×3 convolutions, and shortcuts that average */
    const MobileFamily *mobile;
};

static inline int stage_count(const Architecture *architecture) {
    return architecture->blocks[3] ? 4 : architecture->blocks[0] ? 3 : 0;
}

extern const MobileFamily MOBILENET_V3_SMALL, MOBILENET_V3_LARGE, EFFICIENTNET_B0;

Spec *build_resnet(Spec *images, Design *design);
Spec *build_mobile(Spec *images, Design *design);
Spec *build_mlp(Spec *images, Design *design);
Spec *build_unet_decoder(Spec *images, const Design *design);

static inline int widened(const Design *design, int channels) {
    return max_int(1, (int)lround(channels * design->config->width));
}

/* Padded by kernel / 2, without a bias, and initialised as torchvision's. */
static inline Spec *add_conv(Spec *x, const char *name, int channels, int kernel, int stride) {
    int padding = kernel / 2;
    x = spec_add(x, KIND_CONV, name);
    x->out_channels = channels;
    x->kernel_size.side = kernel;
    x->stride.side = stride > 1 ? stride : 0;
    x->padding = NUMBERS(padding);
    x->bias = false;
    x->init = INIT_KAIMING_NORMAL;
    return x;
}

static inline Spec *add_linear(Spec *x, const char *name, int features) {
    x = spec_add(x, KIND_LINEAR, name);
    x->out_channels = features;
    return x;
}

/* KIND_DROPOUT or KIND_DROP_PATH, unless the rate is 0 or `auto`. */
static inline Spec *add_dropout(Spec *x, SpecKind kind, const char *name, double rate) {
    if (!(rate > 0))
        return x;
    x = spec_add(x, kind, name);
    x->p = rate;
    return x;
}

static inline Spec *add_relu(Spec *x) {
    return spec_add(x, KIND_RELU, NULL);
}
