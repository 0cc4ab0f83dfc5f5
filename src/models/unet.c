/* The decoder and head of segmentation_models_pytorch's Unet, with its tensor names and its initial
 * weights. */
#include "models/builders.h"

static const int CHANNELS[FEATURES] = {256, 128, 64, 32, 16};

/* An nn.Sequential of a convolution, a norm and a ReLU. */
static Spec *unit(Spec *x, const Design *design, int block, int number) {
    const char *name = arena_text("decoder.blocks.%d.conv%d", block, number);
    x = add_conv(x, arena_text("%s.0", name), widened(design, CHANNELS[block]), 3, 1);
    x->init = INIT_KAIMING_UNIFORM;
    x->bias = norm_of_decoder(design->norm) == NORM_NONE;
    return add_relu(x->bias ? x : spec_add(x, KIND_NORM, arena_text("%s.1", name)));
}

Spec *build_unet_decoder(Spec *images, const Design *design) {
    Spec *x = design->features[FEATURES - 1];
    for (int block = 0; block < FEATURES; block++) {
        Spec *skip = block < FEATURES - 1 ? design->features[FEATURES - 2 - block] : NULL;
        x = spec_add(x, KIND_RESIZE, arena_text("decoder.blocks.%d", block));
        x->like = skip ? skip : images;
        x = skip ? spec_join(x, KIND_CONCAT, skip) : x;
        x = unit(unit(x, design, block, 1), design, block, 2);
    }
    x = add_dropout(x, KIND_DROPOUT, "dropout", design->config->dropout);
    x = add_conv(x, model_head_layer(design->config), CLASSES_OUT, 3, 1);
    x->init = INIT_XAVIER_UNIFORM;
    x->bias = true;
    return x;
}
