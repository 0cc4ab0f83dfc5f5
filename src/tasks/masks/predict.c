#include "base/arena.h"
#include "base/log.h"
#include "data/pictures/picture.h"
#include "io/files.h"
#include "tasks/masks/masks.h"

#include <stdlib.h>
#include <string.h>

/* A fault of the image itself is no failure here: it is only not `written`. */
static Status predict_image(Segmenter *segmenter, const Input *input, const OutputFile *files,
                            int each, const Palette *palette, int *written, Error *error) {
    const Predictor *predictor = segmenter->predictor;
    const DataConfig *data = &predictor->config->data;
    bool overlays = predictor->request.overlay;
    Image read;
    if (input_read(input, data, &read, error) != STATUS_OK) {
        notice("%s: %s", input->name, error->message);
        return STATUS_OK;
    }
    SCOPED(image_free) Image image = read;
    SCOPED(image_free) Image labels = {0};
    TRY(segment_image(&labels, segmenter, &image, input->name, error));
    if (!labels.samples)
        return STATUS_OK;
    TRY(prediction_write_mask(files[0].path, &labels, palette, &predictor->info->class_values,
                              error));
    if (overlays) {
        SCOPED(image_free)
        Image picture = picture_of_image(&image, predictor->model->input.channels, data);
        picture_tint(&picture, &labels, palette);
        TRY(prediction_write_picture(files[1].path, &picture, error));
    }
    Image plane = labels;
    for (int i = 1 + overlays; i < each; i++) {
        plane.samples = (uint16_t *)plane.samples + shape_size(plane.shape);
        TRY(prediction_write_picture(files[i].path, &plane, error));
    }
    FILE *out = predictor->request.table;
    if (!(*written)++)
        fputs(overlays ? "image,mask,overlay\n" : "image,mask\n", out);
    csv_write_cell(out, input->name, ',');
    for (int i = 0; i <= overlays; i++)
        csv_write_cell(out, files[i].path, i < overlays ? ',' : '\n');
    fflush(out);
    return STATUS_OK;
}

Status predict_masks(const Predictor *predictor, Error *error) {
    const PredictRequest *request = &predictor->request;
    Palette palette = palette_create(&predictor->config->data, &predictor->info->class_names);
    arena_keep(palette.colours);
    SCOPED(inputs_free) Inputs images = {0};
    SCOPED(segmenter_close) Segmenter segmenter = {0};
    OutputFile *outputs;
    TRY(predictor_inputs(&images, predictor, error));
    TRY(segmenter_open(&segmenter, predictor, error));
    int classes = request->probabilities ? predictor->model->classes : 0, each = 0;
    const char **endings = arena_allocate(2 + classes, sizeof *endings);
    endings[each++] = ".png";
    if (request->overlay)
        endings[each++] = ".overlay.png";
    for (int c = 0; c < classes; c++)
        endings[each++] = arena_text(".p%d.png", c);
    TRY(predictor_claim(&outputs, request, &images, endings, each, error));
    int written = 0;
    for (int i = 0; i < images.count; i++, outputs += each)
        TRY(predict_image(&segmenter, &images.items[i], outputs, each, &palette, &written, error));
    return predictor_conclude(predictor, images.count - written, images.count, "mask", error);
}
