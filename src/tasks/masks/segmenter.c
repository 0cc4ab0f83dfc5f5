#include "tasks/masks/masks.h"

#include "base/log.h"
#include "base/machine.h"
#include "core/layers/layers.h"
#include "data/index/history.h"

#include <math.h>
#include <stdlib.h>

/* The first leaves the program and its libraries room within 2 GB. The net gets the second even if
 * the image has used up the first, since small tiles are slow and see too little. */
static const double MOST_BYTES = 1.8e9, LEAST_NET_BYTES = 1e8;
/* Beside each pixel of the image: its label, and that again in a mask or in an overlay. */
enum { RESULT_BYTES = sizeof(uint16_t) + 3 };

static Status plan_bytes(double *bytes, Segmenter *segmenter, Shape shape, Error *error) {
    TRY(predictor_build(&segmenter->net, segmenter->predictor, shape, error));
    TRY(net_plan(&segmenter->net, 1, error));
    *bytes = (double)segmenter->net.bytes;
    return STATUS_OK;
}

Status segmenter_open(Segmenter *segmenter, const Predictor *predictor, Error *error) {
    enum { SIDE = 512 };
    /* A checkpoint is read whole, with the two averages that AdamW keeps, and then copied. */
    double weights = 4 * (double)(predictor->model->registry.parameter_size * sizeof(real));
    *segmenter = (Segmenter){
        predictor, .bytes = fmin(MOST_BYTES, machine_own_bytes(predictor->threads)) - weights};
    double bytes[2] = {0};
    if (plan_bytes(&bytes[1], segmenter, (Shape){2 * SIDE, 2 * SIDE, 0}, error) == STATUS_OK &&
        plan_bytes(&bytes[0], segmenter, (Shape){SIDE, SIDE, 0}, error) == STATUS_OK) {
        segmenter->pixel_bytes = (bytes[1] - bytes[0]) / (3.0 * SIDE * SIDE);
        segmenter->fixed_bytes = bytes[0] - segmenter->pixel_bytes * SIDE * SIDE;
    } else { /* a net file's layers may fit only some sizes */
        TRY(plan_bytes(bytes, segmenter, predictor->model->input, error));
        Shape own = net_images(&segmenter->net)->shape;
        segmenter->fixed_bytes = (double)net_scratch_bytes(&segmenter->net);
        segmenter->pixel_bytes = (bytes[0] - segmenter->fixed_bytes) / own.height / own.width;
    }
    for (int i = 0; i < segmenter->net.count; i++) {
        const NormLayer *norm = as_norm(segmenter->net.layers[i]);
        segmenter->measures_each_image |= norm && !norm->uses_stored;
    }
    if (segmenter->measures_each_image) /* tiles would change every pixel */
        segmenter->bytes = machine_own_bytes(predictor->threads) - weights;
    return STATUS_OK;
}

void segmenter_close(Segmenter *segmenter) {
    net_free(&segmenter->net);
}

static int probability_planes(const Predictor *predictor) {
    return predictor->request.probabilities ? predictor->model->classes : 0;
}

/* `input` is the image's shape after data.resize. */
static int choose_side(const Segmenter *segmenter, const Image *image, Shape input) {
    if (segmenter->predictor->request.tile_side)
        return segmenter->predictor->request.tile_side;
    double own = (double)image_bytes(image) +
                 (double)image->shape.height * image->shape.width *
                     (RESULT_BYTES + 2.0 * probability_planes(segmenter->predictor));
    double room = fmax(segmenter->bytes - own - segmenter->fixed_bytes, LEAST_NET_BYTES);
    /* A tile is cropped from the image before it is normalised. */
    double pixels = room / (segmenter->pixel_bytes +
                            (double)(image->shape.channels * sample_bytes(image->type)));
    if ((double)input.height * input.width <= pixels)
        return max_int(input.height, input.width);
    return max_int((int)sqrt(pixels), SMALLEST_TILE_SIDE);
}

static Status fit_net(Segmenter *segmenter, Box window, Error *error) {
    Net *net = &segmenter->net;
    Shape shape = {window.height, window.width, 0};
    if (net->arena && same_size(net_images(net)->shape, shape))
        return STATUS_OK;
    TRY(predictor_build(net, segmenter->predictor, shape, error));
    TRY(net_plan(net, 1, error));
    if (net_allocate(net, 1, error) != STATUS_OK)
        return BAD_INPUT(
            error, "%d×%d pixels at once need %.1f GB, more than there is; give a smaller --tile",
            window.height, window.width, (double)net->bytes / 1e9);
    return STATUS_OK;
}

static Status segment_tile(Image *labels, Segmenter *segmenter, const Image *image, Shape input,
                           Span down, Span across, Error *error) {
    const Predictor *predictor = segmenter->predictor;
    const DataConfig *config = &predictor->config->data;
    Net *net = &segmenter->net;
    Box window = {down.start, across.start, down.length, across.length};
    TRY(fit_net(segmenter, window, error));
    Image part = image_resize_part(image, input, window, fit_for(config, true).interpolation);
    image_normalise(image_of(net, 0), predictor->model->input.channels, &part, config, false,
                    false);
    free(part.samples);
    net_forward(net, &(Chunk){.examples = 1});
    TRY(logits_check(logits_of(net, 0), shape_size(net_logits(net)->shape), error));

    int height = labels->shape.height, width = labels->shape.width;
    LogitMap map = {logits_of(net, 0),
                    {input.height, input.width, predictor->model->classes},
                    window,
                    height,
                    width};
    Box kept = {.top = first_enlarged(down.first, input.height, height),
                .left = first_enlarged(across.first, input.width, width)};
    kept.height = first_enlarged(down.end, input.height, height) - kept.top;
    kept.width = first_enlarged(across.end, input.width, width) - kept.left;
    logits_choose(labels->samples, &map, kept);
    if (probability_planes(predictor))
        logits_soften((uint16_t *)labels->samples + shape_size(labels->shape), &map, kept);
    return STATUS_OK;
}

Status segment_image(Image *labels, Segmenter *segmenter, const Image *image, const char *name,
                     Error *error) {
    const Predictor *predictor = segmenter->predictor;
    Size resize = fit_for(&predictor->config->data, true).resize;
    Shape input = shape_resized(image->shape, resize);
    int side = choose_side(segmenter, image, input);
    bool tiles_matter = segmenter->measures_each_image && side < max_int(input.height, input.width);
    if (tiles_matter && !predictor->request.tile_side)
        return BAD_INPUT(
            error,
            "%s: its %d×%d pixels do not fit into memory at once, and tiles would give another "
            "mask, as the model's norms measure each image; use more memory, or accept "
            "that with --tile %d",
            name, input.height, input.width, side);
    Status status = image_check_input(image->shape, resize, true, predictor->model->input, error);
    int rows = tiles_count(input.height, side), columns = tiles_count(input.width, side);
    *labels = image_create(
        (Shape){image->shape.height, image->shape.width, 1 + probability_planes(predictor)},
        SAMPLE_U16);
    labels->shape.channels = 1;
    for (int i = 0; status == STATUS_OK && i < rows * columns; i++)
        status = segment_tile(labels, segmenter, image, input,
                              tiles_span(input.height, side, i / columns),
                              tiles_span(input.width, side, i % columns), error);
    /* The next image is decoded before its tiles are planned. */
    if (rows * columns > 1 || (double)segmenter->net.bytes > LEAST_NET_BYTES)
        net_release(&segmenter->net);
    if (status != STATUS_OK) {
        notice("%s: %s", name, error->message);
        free(labels->samples);
        labels->samples = NULL;
    } else if (tiles_matter && !segmenter->has_warned) {
        segmenter->has_warned = true;
        warning(
            "%s is split into %d tiles, and the model's norms take their statistics from each tile "
            "alone, so the mask may differ from the whole image's and show seams; to take images "
            "whole, give a larger --tile or a smaller data.resize",
            name, rows * columns);
    }
    return STATUS_OK;
}
