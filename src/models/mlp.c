#include "models/builders.h"

static Layer *hidden_layer(Layer *x, const Model *model, const char *linear, const char *norm) {
    x = linear_layer(x, linear, widened(model, 256), 1);
    if (model->norm->type == NORM_NONE)
        return pointwise_layer(x, linear, NULL, NULL, RELU);
    return norm_layer(x, norm, main_norm(model), 1, RELU);
}

Layer *build_mlp(Layer *images, const Model *model, const Architecture *architecture) {
    (void)architecture;
    Layer *x = hidden_layer(images, model, "fc1", "bn1");
    x = hidden_layer(x, model, "fc2", "bn2");
    return linear_layer(dropout_layer(x, "dropout", model->config->dropout), "fc", model->classes,
                        1);
}
