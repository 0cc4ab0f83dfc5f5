/* The decoder and head of segmentation_models_pytorch's Unet, with its tensor names and its initial
 * weights. */
#include "models/builders.h"

#include <stdio.h>

static const int CHANNELS[1 + MAX_STAGES] = {256, 128, 64, 32, 16};

/* A 3×3 convolution whose weights start uniform, with the variance 2 / fan. */
static Layer *uniform_conv(Layer *x, const char *name, int channels, bool standardized, int fan) {
    x = conv_layer(x, name, (ConvSpec){channels, 3, 1, 1, standardized}, 1);
    as_conv(x)->weight->initial = (Initializer){.uniform = sqrt(6.0 / (9.0 * fan))};
    return x;
}

/* An nn.Sequential of a convolution, a norm and a ReLU. */
static Layer *unit(Layer *x, const Model *model, int block, int number) {
    char conv[48], norm[48];
    snprintf(conv, sizeof conv, "decoder.blocks.%d.conv%d.0", block, number);
    snprintf(norm, sizeof norm, "decoder.blocks.%d.conv%d.1", block, number);
    x = uniform_conv(x, conv, widened(model, CHANNELS[block]), model->config->standardize_weights,
                     x->shape.channels);
    NormType type = norm_of_decoder(model->norm);
    if (type == NORM_NONE)
        return bias_layer(x, RELU);
    return norm_layer(x, norm, norm_settings(model->norm, type), 1, RELU);
}

Layer *build_unet_decoder(Layer *images, Layer *const features[1 + MAX_STAGES],
                          const Model *model) {
    Layer *x = features[MAX_STAGES];
    for (int block = 0; block <= MAX_STAGES; block++) {
        Layer *skip = block < MAX_STAGES ? features[MAX_STAGES - 1 - block] : NULL;
        Shape size = (skip ? skip : images)->shape;
        char name[32];
        snprintf(name, sizeof name, "decoder.blocks.%d", block);
        x = upsample_layer(x, name, size.height, size.width);
        if (skip)
            upsample_append(x, skip);
        x = unit(unit(x, model, block, 1), model, block, 2);
    }
    x = dropout_layer(x, "dropout", model->config->dropout);
    x = uniform_conv(x, model_head_layer(model->config), model->classes, false,
                     x->shape.channels + model->classes);
    return bias_layer(x, (Tail){0});
}
