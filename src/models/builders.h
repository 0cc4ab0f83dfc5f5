/* The functions behind the table of architectures. Each returns the logits. */
#pragma once

#include "core/layers/layers.h"
#include "models/models.h"

#include <math.h>

enum { MAX_STAGES = 4 };

static const Tail RELU = {.activation = ACTIVATION_RELU};

typedef struct Architecture Architecture;

struct Architecture {
    const char *names;
    Layer *(*build)(Layer *images, const Model *model, const Architecture *architecture);
    int stages; /* 3 in the CIFAR family, 4 in torchvision's */
    int blocks[MAX_STAGES];
    bool bottleneck;
    /* A bottleneck's 3×3 convolution, as torchvision's groups and width_per_group. 0 is 1 and 64.
     */
    int groups, group_width;
    bool variant_d; /* ResNet-D: a stem of three 3×3 convolutions, and shortcuts that average */
};

Layer *build_resnet(Layer *images, const Model *model, const Architecture *architecture);
/* `features` are the outputs of the stem, before its pooling, and of the four stages. */
Layer *build_unet_decoder(Layer *images, Layer *const features[1 + MAX_STAGES], const Model *model);
Layer *build_mlp(Layer *images, const Model *model, const Architecture *architecture);

static inline NormSettings main_norm(const Model *model) {
    return norm_settings(model->norm, model->norm->type);
}

static inline int widened(const Model *model, int channels) {
    return max_int(1, (int)lround(channels * model->config->width));
}
