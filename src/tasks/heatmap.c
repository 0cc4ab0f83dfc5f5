#include "tasks/heatmap.h"

#include "base/temporary.h"
#include "core/layers/layers.h"
#include "data/pictures/picture.h"

#include <math.h>

bool heatmap_prepare(Net *net) {
    for (int i = 0; i < net->count; i++) {
        Layer *layer = net->layers[i];
        layer->trainable = false; /* backward has no parameters' gradients to add to */
        if (layer->shape.height * layer->shape.width > 1)
            net->probe = layer;
    }
    return net->probe && net->probe != net_logits(net);
}

void heatmap_backward(Net *net, const int *outputs, int examples, bool lowers) {
    for (int n = 0; n < examples; n++)
        for (int c = 0; c < net_logits(net)->shape.channels; c++)
            logits_gradient_of(net, n)[c] = c != outputs[n] ? 0 : lowers ? -1 : 1;
    net_backward(net, &(Chunk){.examples = examples});
}

/* At the size of the map. */
static Image heat_of(const Layer *map, int example) {
    size_t size = shape_size(map->shape), channels = map->shape.channels;
    TEMPORARY real *values = allocate(size, sizeof *values);
    TEMPORARY double *weights = allocate(channels, sizeof *weights);
    kernels_of(map)->to_reals(values, false, output_gradient_of(map, example), size);
    for (size_t i = 0; i < size; i++)
        weights[i % channels] += values[i];
    kernels_of(map)->to_reals(values, false, output_of(map, example), size);
    Image heat = image_create((Shape){map->shape.height, map->shape.width, 1}, SAMPLE_F64);
    for (size_t pixel = 0; pixel < shape_size(heat.shape); pixel++) {
        double sum = 0;
        for (size_t c = 0; c < channels; c++)
            sum += weights[c] * values[pixel * channels + c];
        image_set_value(&heat, pixel, fmax(sum, 0));
    }
    return heat;
}

/* Half of each pixel is the heat's colour, from blue through green to red. */
Image heatmap_draw(const Net *net, int example, const DataConfig *config) {
    Shape shape = net_images(net)->shape;
    SCOPED(image_free) Image heat = heat_of(net->probe, example);
    image_replace(&heat, image_resize(&heat, shape.height, shape.width, INTERPOLATION_BILINEAR));
    double peak = 0;
    for (size_t i = 0; i < shape_size(heat.shape); i++)
        peak = fmax(peak, image_value(&heat, i));
    Image picture = image_create((Shape){shape.height, shape.width, 3}, SAMPLE_U8);
    picture_draw_input(picture.samples, image_of(net, example), shape, config);
    for (size_t i = 0; i < shape_size(picture.shape); i++) {
        double level = peak > 0 ? image_value(&heat, i / 3) / peak : 0;
        double colour = fmin(fmax(1.5 - fabs(4 * level - 3 + (double)(i % 3)), 0), 1);
        image_set_value(&picture, i, (image_value(&picture, i) + UINT8_MAX * colour) / 2);
    }
    return picture;
}
