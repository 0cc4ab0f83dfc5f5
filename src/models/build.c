/* From a blueprint to a net's layers. A norm, a scale or a bias also does the residual addition and
 * the activation that follow it, so several specs may become one layer. */
#include "base/temporary.h"
#include "models/kinds.h"

#include <math.h>

/* Far above any real net, and low enough that sizes can be multiplied in an int. */
static const double MAX_SIDE = 1 << 20, MAX_CHANNELS = 1 << 28, MAX_VALUES = 2e9;

Layer *misfit(const Builder *builder, const char *format, ...) {
    const Spec *spec = builder->spec;
    const char *origin = spec->blueprint->origin;
    char *shapes = NULL;
    for (int n = 0; n < min_int(spec->input_count, 8); n++) {
        Shape in = builder->built[spec->inputs[n]->index]->shape;
        arena_append(&shapes, "%s%d×%d×%d from %s", n ? " and " : "", in.channels, in.height,
                     in.width, spec->inputs[n]->name);
    }
    va_list arguments;
    va_start(arguments, format);
    const char *cause = arena_keep(text_with(NULL, format, arguments));
    va_end(arguments);
    Net *net = builder->built[0]->net;
    net->status =
        BAD_INPUT(net->error, "%s: layer %s gets %s, %s",
                  origin ? arena_text("%s:%d", origin, spec->line) : spec->blueprint->name,
                  spec->name, shapes, cause);
    return NULL;
}

bool output_fits(const Builder *builder, double height, double width, double channels) {
    if (height < 1 || width < 1 || channels < 1)
        misfit(builder, "which leaves it no output; use larger images, or change its settings");
    else if (height > MAX_SIDE || width > MAX_SIDE || channels > MAX_CHANNELS ||
             height * width * channels > MAX_VALUES)
        misfit(builder,
               "and its output of %.0f×%.0f×%.0f is over the limit of %.0g numbers; make the layer "
               "smaller, or lower model.width, model.classes or data.size",
               channels, height, width, MAX_VALUES);
    return builder->built[0]->net->status == STATUS_OK;
}

static const Spec *next_if_sole_reader(const Builder *builder) {
    const Spec *last = builder->last;
    if (last->readers != 1)
        return NULL;
    const Spec *next = last->blueprint->specs[last->index + 1];
    for (int n = 0; n < next->input_count; n++)
        if (next->inputs[n] == last)
            return next;
    return NULL;
}

const Spec *sole_reader(const Builder *builder, SpecKind kind) {
    const Spec *next = next_if_sole_reader(builder);
    return next && next->kind == kind ? next : NULL;
}

Tail activation_of(const Spec *spec) {
    return (Tail){NULL,
                  spec->approximate ? ACTIVATION_GELU_TANH : kind_info(spec->kind)->activation,
                  spec->negative_slope};
}

Tail take_activation(Builder *builder, Layer *skip) {
    const Spec *next = next_if_sole_reader(builder);
    Tail tail = {0};
    if (next && kind_info(next->kind)->activation && (!skip || next->kind == KIND_RELU))
        tail = activation_of(builder->last = next);
    tail.skip = skip;
    return tail;
}

Tail take_tail(Builder *builder, const Layer *x) {
    const Spec *add = sole_reader(builder, KIND_ADD);
    if (!add || add->input_count != 2)
        return take_activation(builder, NULL);
    Layer *skip = builder->built[add->inputs[add->inputs[0] == builder->last]->index];
    if (!shapes_equal(skip->shape, x->shape))
        return (Tail){0};
    builder->last = add;
    return take_activation(builder, cast_layer(skip, x->precision));
}

/* One logit z for two classes becomes the logits 0 and z, whose softmax gives sigmoid(z). */
static Layer *make_logits(const Builder *builder, Layer *x) {
    const Model *model = builder->model;
    Shape out = x->shape, in = builder->built[0]->shape;
    if (out.channels == 1 && model->classes == 2 && !task_has_targets(model->config->task))
        x = pad_layer(x, "logits", (PadSpec){.stride = 1, .before.channels = 1});
    if (x->shape.channels != model->classes)
        return misfit(builder,
                      "and gives %d outputs for %d classes; give the last layer with weights the "
                      "size `classes`",
                      out.channels, model->classes);
    bool is_vector = blueprint_output(model->blueprint)->is_vector;
    if (is_vector ? out.height * out.width != 1 : out.height != in.height || out.width != in.width)
        return misfit(builder,
                      "and gives logits of %d×%d for images of %d×%d; end a classifier with "
                      "adaptive_avg_pool or flatten, and a segmentation model with {kind: resize, "
                      "like: input}",
                      out.height, out.width, in.height, in.width);
    return cast_layer(x, PRECISION_FULL);
}

static void build_layers(Builder *builder) {
    const Blueprint *blueprint = builder->model->blueprint;
    const ModelConfig *config = builder->model->config;
    const Spec *head = blueprint_head(blueprint);
    Net *net = builder->built[0]->net;
    for (int i = 1; i < blueprint->count && !net->status;) {
        const Spec *spec = builder->spec = builder->last = blueprint->specs[i];
        Layer *x = builder->built[spec->inputs[0]->index];
        if (spec == head && config->net && !blueprint_count(blueprint, KIND_DROPOUT) &&
            !blueprint_count(blueprint, KIND_DROPOUT2D))
            x = dropout_layer(x, "dropout before the head", fmax(config->dropout, 0), DROP_VALUES);
        x = kind_info(spec->kind)->build(builder, spec, x);
        for (; i <= builder->last->index; i++)
            builder->built[i] = x;
    }
    if (!net->status)
        make_logits(builder, builder->built[blueprint->count - 1]);
}

Status model_build(Model *model, Net *net, const NetSettings *settings, Error *error) {
    const Blueprint *blueprint = model->blueprint;
    /* Imported weights may not tell the size of their images, and then any size serves. */
    Shape input = model->input.height ? model->input : (Shape){256, 256, model->input.channels};
    TEMPORARY Layer **built = allocate(blueprint->count, sizeof(Layer *));
    built[0] = net_begin(net, settings, &model->registry, input, error);
    build_layers(&(Builder){model, .built = built});
    for (const Spec *spec = blueprint->unused; spec < blueprint->unused + blueprint->unused_count;
         spec++) {
        Tensor tensor = {(char *)spec->name, .rank = spec->shape.count, .frozen = true};
        for (int axis = 0; axis < tensor.rank; axis++)
            tensor.shape[axis] = (int)spec->shape.values[axis];
        registry_declare(net->registry, "", tensor);
    }
    return net->status;
}
