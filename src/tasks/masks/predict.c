#include "base/arena.h"
#include "base/log.h"
#include "data/pictures/picture.h"
#include "io/files.h"
#include "io/outputs.h"
#include "tasks/masks/masks.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    const char *image, *path; /* of an input, and of a file that it gets */
} Output;

/* An array's examples become set-0.png, set-1.png and so on. */
static char *output_path(const PredictRequest *request, const Input *image, bool is_overlay) {
    const char *name = basename(image->name), *dot = strrchr(name, image->array ? ':' : '.');
    int stem = (int)(dot && dot > name ? (size_t)(dot - name) : strlen(name));
    const char *ending = is_overlay ? ".overlay.png" : ".png";
    char *file = image->array ? arena_text("%.*s-%d%s", min_int(stem, (int)strcspn(name, ".")),
                                           name, image->index, ending)
                              : arena_text("%.*s%s", stem, name, ending);
    return arena_keep(path_join(request->out, file));
}

static int compare_outputs(const void *first, const void *second) {
    const Output *a = first, *b = second;
    int order = strcmp(a->path, b->path);
    return order ? order : strcmp(a->image, b->image);
}

/* Lists each image's mask, and then its overlay if there is to be one. */
static Status claim_outputs(Output **outputs, const PredictRequest *request, const Inputs *images,
                            Error *error) {
    static const OutputKind PREDICTION = {"an untouched prediction", prediction_is_untouched};
    int each = 1 + request->overlay, count = each * images->count;
    Output *sorted = arena_allocate(count, sizeof *sorted);
    *outputs = arena_allocate(count, sizeof *sorted);
    for (int i = 0; i < count; i++) {
        const Input *image = &images->items[i / each];
        output_protect(image->name);
        sorted[i] = (*outputs)[i] = (Output){image->name, output_path(request, image, i % each)};
    }
    qsort(sorted, count, sizeof *sorted, compare_outputs);
    for (const Output *own = sorted; own < sorted + count; own++) {
        if (own > sorted && strcmp(own[-1].path, own->path) == 0 &&
            !file_is_same(own[-1].image, own->image))
            return BAD_INPUT(
                error,
                "%s and %s would both be written to %s; rename one, or predict each into "
                "an --out of its own",
                own[-1].image, own->image, own->path);
        TRY(output_claim(own->path, &PREDICTION, error));
    }
    TRY(folder_create(request->out, error));
    return file_check_folder(sorted[0].path, error);
}

/* A fault of the image itself is no failure here: it is only not `written`. */
static Status predict_image(Segmenter *segmenter, const Input *input, const Output *files,
                            const Palette *palette, int *written, Error *error) {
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
    if (access(request->out, F_OK) == 0 && !path_is_folder(request->out))
        return BAD_INPUT(error, "--out %s is not a folder; name one for the masks", request->out);
    Palette palette = palette_create(&predictor->config->data, &predictor->info->class_names);
    arena_keep(palette.colours);
    SCOPED(inputs_free) Inputs images = {0};
    SCOPED(segmenter_close) Segmenter segmenter = {0};
    Output *outputs;
    TRY(predictor_inputs(&images, predictor, error));
    TRY(segmenter_open(&segmenter, predictor, error));
    TRY(claim_outputs(&outputs, request, &images, error));
    int written = 0;
    for (int i = 0; i < images.count; i++, outputs += 1 + request->overlay)
        TRY(predict_image(&segmenter, &images.items[i], outputs, &palette, &written, error));
    return predictor_conclude(predictor, images.count - written, images.count, "mask", error);
}
