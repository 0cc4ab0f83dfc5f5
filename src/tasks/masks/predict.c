/* A U-Net applied to images of any size, one at a time and in bounded memory. */
#include "base/log.h"
#include "base/machine.h"
#include "base/temporary.h"
#include "core/layers/layers.h"
#include "data/pictures/picture.h"
#include "io/files.h"
#include "tasks/masks/masks.h"

#include <math.h>
#include <string.h>

/* The first leaves the program and its libraries room within 2 GB. The net gets the second even if
 * the image has used up the first, since small tiles are slow and see too little. */
static const double MOST_BYTES = 1.8e9, LEAST_NET_BYTES = 1e8;
/* Beside each pixel of the image: its label, and that again in a mask or in an overlay. */
enum { RESULT_BYTES = sizeof(uint16_t) + 3 };

typedef struct {
    const Predictor *predictor;
    Net *net;   /* for the last shape */
    int planes; /* of probabilities */
    Palette palette;
    double bytes;                    /* that it may use in all */
    double fixed_bytes, pixel_bytes; /* of a net: the first, and the second for each pixel */
    bool measures_each_image;        /* some norm takes its statistics from the image itself */
    bool has_warned;                 /* of tiles */
    int written;                     /* masks */
} Segmenter;

static Status plan_bytes(double *bytes, Segmenter *segmenter, Shape shape, Error *error) {
    TRY(predictor_build(segmenter->net, segmenter->predictor, shape, error));
    segmenter->net->settings.keeps_filters =
        false; /* so that the bytes grow in line with the pixels */
    TRY(net_plan(segmenter->net, 1, error));
    *bytes = (double)segmenter->net->bytes;
    return STATUS_OK;
}

static Status plan_memory(Segmenter *segmenter, Error *error) {
    enum { SIDE = 512 };
    const Predictor *predictor = segmenter->predictor;
    double bytes[2] = {0};
    if (plan_bytes(&bytes[1], segmenter, (Shape){2 * SIDE, 2 * SIDE, 0}, error) == STATUS_OK &&
        plan_bytes(&bytes[0], segmenter, (Shape){SIDE, SIDE, 0}, error) == STATUS_OK) {
        segmenter->pixel_bytes = (bytes[1] - bytes[0]) / (3.0 * SIDE * SIDE);
        segmenter->fixed_bytes = bytes[0] - segmenter->pixel_bytes * SIDE * SIDE;
    } else { /* a net file's layers may fit only some sizes */
        TRY(plan_bytes(bytes, segmenter, predictor->model->input, error));
        Shape own = net_images(segmenter->net)->shape;
        segmenter->fixed_bytes = (double)net_scratch_bytes(segmenter->net);
        segmenter->pixel_bytes = (bytes[0] - segmenter->fixed_bytes) / own.height / own.width;
    }
    for (int i = 0; i < segmenter->net->count; i++) {
        const NormLayer *norm = as_norm(segmenter->net->layers[i]);
        segmenter->measures_each_image |= norm && !norm->uses_stored;
    }
    /* A checkpoint is read whole, with the two averages that AdamW keeps, and then copied. */
    double weights = 4 * (double)(predictor->model->registry.parameter_size * sizeof(real));
    double most = segmenter->measures_each_image ? INFINITY : MOST_BYTES; /* to avoid tiles */
    segmenter->bytes = fmin(most, machine_own_bytes(predictor->threads)) - weights;
    return STATUS_OK;
}

/* `input` is the image's shape after data.resize. */
static int choose_side(const Segmenter *segmenter, const Image *image, Shape input) {
    if (segmenter->predictor->request.tile_side)
        return segmenter->predictor->request.tile_side;
    double own = (double)image_bytes(image) + (RESULT_BYTES + 2.0 * segmenter->planes) *
                                                  image->shape.height * image->shape.width;
    double room = fmax(segmenter->bytes - own - segmenter->fixed_bytes, LEAST_NET_BYTES);
    /* A tile is cropped from the image before it is normalised. */
    double pixels = room / (segmenter->pixel_bytes +
                            (double)(image->shape.channels * sample_bytes(image->type)));
    if ((double)input.height * input.width <= pixels)
        return max_int(input.height, input.width);
    return max_int((int)sqrt(pixels), SMALLEST_TILE_SIDE);
}

static Status fit_net(Segmenter *segmenter, Shape shape, Error *error) {
    Net *net = segmenter->net;
    if (net->arena && same_size(net_images(net)->shape, shape))
        return STATUS_OK;
    double bytes;
    TRY(plan_bytes(&bytes, segmenter, shape, error));
    if (net_allocate(net, 1, error) != STATUS_OK)
        return BAD_INPUT(
            error, "%d×%d pixels at once need %.1f GB, more than there is; give a smaller --tile",
            shape.height, shape.width, bytes / 1e9);
    return STATUS_OK;
}

/* The first pixel of a mask's row or column whose centre lies at or past the logits' `index`. */
static int first_enlarged(int index, int logits_side, int mask_side) {
    return (int)((2 * (int64_t)index * mask_side + logits_side - 1) / (2 * (int64_t)logits_side));
}

static Status segment_tile(Image *labels, Segmenter *segmenter, const Image *image, Shape input,
                           Span down, Span across, Error *error) {
    const Predictor *predictor = segmenter->predictor;
    const DataConfig *config = &predictor->config->data;
    Net *net = segmenter->net;
    Box window = {down.start, across.start, down.length, across.length};
    TRY(fit_net(segmenter, (Shape){window.height, window.width, 0}, error));
    Image part = image_resize_part(image, input, window, fit_for(config, true).interpolation);
    image_normalise(image_of(net, 0), predictor->model->input.channels, &part, config, false,
                    false);
    free(part.samples);
    net_forward(net, &(Chunk){.examples = 1});
    TRY(logits_check(logits_of(net, 0), shape_size(net_logits(net)->shape), error));

    int height = labels->shape.height, width = labels->shape.width;
    Shape whole = {input.height, input.width, predictor->model->classes};
    LogitMap map = {logits_of(net, 0), whole, window, height, width};
    Box kept = {.top = first_enlarged(down.first, input.height, height),
                .left = first_enlarged(across.first, input.width, width)};
    kept.height = first_enlarged(down.end, input.height, height) - kept.top;
    kept.width = first_enlarged(across.end, input.width, width) - kept.left;
    logits_choose(labels->samples, segmenter->planes, &map, kept);
    return STATUS_OK;
}

/* As evaluation does it: data.resize, the net, bilinear enlargement, argmax. Any planes follow the
 * labels in memory. If the image is at fault, it gets a notice and no labels. */
static Status segment_image(Image *labels, Segmenter *segmenter, const Image *image,
                            const char *name, Error *error) {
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
    *labels = image_create((Shape){image->shape.height, image->shape.width, 1 + segmenter->planes},
                           SAMPLE_U16);
    labels->shape.channels = 1;
    for (int i = 0; status == STATUS_OK && i < rows * columns; i++)
        status = segment_tile(labels, segmenter, image, input,
                              tiles_span(input.height, side, i / columns),
                              tiles_span(input.width, side, i % columns), error);
    /* The next image is decoded before its tiles are planned. */
    if (rows * columns > 1 || (double)segmenter->net->bytes > LEAST_NET_BYTES)
        net_release(segmenter->net);
    if (status != STATUS_OK) {
        notice("%s: %s", name, error->message);
        image_free(labels);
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

/* files: the mask, any overlay, and the planes. A fault of the image itself is no failure here. */
static Status predict_image(Segmenter *segmenter, const Input *input, char *const *files,
                            Error *error) {
    const Predictor *predictor = segmenter->predictor;
    const DataConfig *data = &predictor->config->data;
    bool overlays = predictor->request.overlay;
    SCOPED(image_free) Image image = {0}, labels = {0}, picture = {0};
    if (input_read(input, data, &image, error) == STATUS_OK)
        TRY(segment_image(&labels, segmenter, &image, input->name, error));
    else
        notice("%s: %s", input->name, error->message);
    if (!labels.samples)
        return STATUS_OK;
    TRY(prediction_write_mask(files[0], &labels, &segmenter->palette,
                              &predictor->info->class_values, error));
    if (overlays) {
        picture = picture_of_image(&image, predictor->model->input.channels, data);
        picture_tint(&picture, &labels, &segmenter->palette);
        TRY(prediction_write_picture(files[1], &picture, error));
    }
    Image plane = labels;
    for (int c = 0; c < segmenter->planes; c++) {
        plane.samples = (uint16_t *)plane.samples + shape_size(plane.shape);
        TRY(prediction_write_picture(files[1 + overlays + c], &plane, error));
    }
    FILE *out = predictor->request.table;
    if (!segmenter->written++)
        fputs(overlays ? "image,mask,overlay\n" : "image,mask\n", out);
    csv_write_cell(out, input->name, ',');
    for (int i = 0; i <= overlays; i++)
        csv_write_cell(out, files[i], i < overlays ? ',' : '\n');
    fflush(out);
    return STATUS_OK;
}

Status predict_masks(const Predictor *predictor, Error *error) {
    const PredictRequest *request = &predictor->request;
    if (!request->out || !*request->out)
        return BAD_INPUT(error, "%s segments images; add --out DIR, the folder for their masks",
                         predictor->checkpoint);
    for (int i = 0; i < request->keys.count; i++) {
        const char *key = request->keys.items[i];
        if (key_matches(key, "data.@(size|crop_rounding)"))
            return BAD_INPUT(error,
                             "%s has no effect, as a U-Net takes each image whole; scale the "
                             "images with data.resize, or split them into tiles with --tile",
                             key);
        if (strcmp(key, "run.max_resident") == 0)
            notice("run.max_resident has no effect, as a U-Net takes one image at a time; --tile "
                   "bounds the memory");
    }
    SCOPED(inputs_free) Inputs images = {0};
    SCOPED(net_free) Net net = {0};
    Segmenter segmenter = {
        predictor, &net, request->probabilities ? predictor->model->classes : 0,
        .palette = palette_create(&predictor->config->data, &predictor->info->class_names)};
    arena_keep(segmenter.palette.colours);
    TRY(predictor_inputs(&images, predictor, error));
    TRY(plan_memory(&segmenter, error));
    SCOPED(strings_free) Strings endings = {0};
    strings_append(&endings, ".png");
    if (request->overlay)
        strings_append(&endings, ".overlay.png");
    for (int c = 0; c < segmenter.planes; c++)
        strings_append(&endings, arena_text(".p%d.png", c));
    char **files;
    TRY(predictor_claim(&files, request, &images, endings, error));
    for (int i = 0; i < images.count; i++, files += endings.count)
        TRY(predict_image(&segmenter, &images.items[i], files, error));
    return predictor_conclude(predictor, images.count - segmenter.written, images.count, "mask",
                              error);
}
