#include "models/builders.h"

static Spec *hidden_layer(Spec *x, const Design *design, const char *linear, const char *norm) {
    x = add_linear(x, linear, widened(design, 256));
    return add_relu(design->norm->type == NORM_NONE ? x : spec_add(x, KIND_NORM, norm));
}

Spec *build_mlp(Spec *images, Design *design) {
    Spec *x = hidden_layer(spec_add(images, KIND_FLATTEN, NULL), design, "fc1", "bn1");
    x = hidden_layer(x, design, "fc2", "bn2");
    x = add_dropout(x, KIND_DROPOUT, "dropout", design->config->dropout);
    return add_linear(x, "fc", CLASSES_OUT);
}
