#include "base/arena.h"
#include "base/log.h"
#include "base/memory.h"
#include "data/formats/image_files.h"
#include "data/pictures/prediction_file.h"
#include "io/csv_write.h"
#include "io/files.h"
#include "io/outputs.h"
#include "tasks/masks/masks.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct {
    const Predictor *predictor;
    Inputs images;
    Segmenter segmenter;
    Palette palette;
    int written;
    bool has_warned;
} Work;

/* An array's examples become set-0.png, set-1.png and so on. */
static char *output_path(const PredictRequest *request, const Input *image, bool is_overlay) {
    const char *name = basename(image->name), *dot = strrchr(name, image->array ? ':' : '.');
    int stem = (int)(dot && dot > name ? (size_t)(dot - name) : strlen(name));
    const char *ending = is_overlay ? ".overlay.png" : ".png";
    char *file = image->array ? format_text("%.*s-%d%s", min_int(stem, (int)strcspn(name, ".")),
                                            name, image->index, ending)
                              : format_text("%.*s%s", stem, name, ending);
    char *path = path_join(request->out, file);
    free(file);
    return path;
}

typedef struct {
    char *path;
    const char *image;
} Output;

static int compare_outputs(const void *first, const void *second) {
    const Output *a = first, *b = second;
    int order = strcmp(a->path, b->path);
    return order ? order : strcmp(a->image, b->image);
}

/* `before` is the one that sorts before it, or NULL. */
static Status check_output(const Output *output, const Output *before, Error *error) {
    if (before && strcmp(before->path, output->path) == 0 &&
        !file_is_same(before->image, output->image))
        return BAD_INPUT(error,
                         "%s and %s would both be written to %s; rename one, or predict each into "
                         "an --out of its own",
                         before->image, output->image, output->path);
    static const OutputKind PREDICTION = {"an untouched prediction", prediction_is_untouched};
    return output_claim(output->path, &PREDICTION, error);
}

static Status check_outputs(const Work *work, Error *error) {
    const PredictRequest *request = &work->predictor->request;
    int each = 1 + request->overlay, count = each * work->images.count;
    Output *outputs = arena_allocate(count, sizeof *outputs);
    for (int i = 0; i < count; i++) {
        const Input *image = &work->images.items[i / each];
        output_protect(image->name);
        outputs[i] = (Output){arena_keep(output_path(request, image, i % each)), image->name};
    }
    qsort(outputs, count, sizeof *outputs, compare_outputs);
    for (int i = 0; i < count; i++)
        TRY(check_output(&outputs[i], i ? &outputs[i - 1] : NULL, error));
    TRY(folder_create(request->out, error));
    return file_check_folder(outputs[0].path, error);
}

static void print_files(FILE *out, const char *image, const char *mask, const char *overlay,
                        bool is_first) {
    if (is_first)
        fputs(overlay ? "image,mask,overlay\n" : "image,mask\n", out);
    csv_write_cell(out, image, ',');
    csv_write_cell(out, mask, overlay ? ',' : '\n');
    if (overlay)
        csv_write_cell(out, overlay, '\n');
    fflush(out);
}

static Status write_files(Work *work, const Input *input, const Image *image, const Image *labels,
                          Error *error) {
    const Predictor *predictor = work->predictor;
    const PredictRequest *request = &predictor->request;
    char *mask = output_path(request, input, false);
    char *overlay = request->overlay ? output_path(request, input, true) : NULL;
    Status status =
        prediction_write_mask(mask, labels, &work->palette, &predictor->info->class_values, error);
    if (status == STATUS_OK && overlay) {
        Image picture =
            picture_of_image(image, predictor->model->input.channels, &predictor->config->data);
        picture_tint(&picture, labels, &work->palette);
        status = prediction_write_picture(overlay, &picture, error);
        free(picture.samples);
    }
    if (status == STATUS_OK)
        print_files(request->table, input->name, mask, overlay, !work->written++);
    free(mask);
    free(overlay);
    return status;
}

static void warn_of_tiles(Work *work, const char *path, int tiles) {
    if (tiles == 1 || !work->segmenter.measures_each_image || work->has_warned)
        return;
    work->has_warned = true;
    warning("%s is split into %d tiles, and the model's norms take their statistics from each tile "
            "alone, so the mask may differ from the whole image's and show seams; to take images "
            "whole, give a larger --tile or a smaller data.resize",
            path, tiles);
}

static Status predict_read(Work *work, const Input *input, const Image *image, Error *error) {
    if (segmenter_check_memory(&work->segmenter, image, error) != STATUS_OK) {
        error_prefix(error, "%s", input->name);
        return STATUS_BAD_INPUT;
    }
    Segmentation result;
    Error reason;
    Status status = STATUS_OK;
    if (segment_image(&result, &work->segmenter, image, &reason) == STATUS_OK) {
        warn_of_tiles(work, input->name, result.tiles);
        status = write_files(work, input, image, &result.labels, error);
    } else {
        notice("%s: %s", input->name, reason.message);
    }
    free(result.labels.samples);
    return status;
}

/* A fault of the image itself is no failure here. */
static Status predict_image(Work *work, const Input *input, Error *error) {
    Image image;
    Error reason;
    if (input_read(input, &work->predictor->config->data, &image, &reason) != STATUS_OK) {
        notice("%s: %s", input->name, reason.message);
        return STATUS_OK;
    }
    Status status = predict_read(work, input, &image, error);
    free(image.samples);
    return status;
}

static void work_free(Work *work) {
    segmenter_close(&work->segmenter);
    inputs_free(&work->images);
    free(work->palette.colours);
}

Status predict_masks(const Predictor *predictor, Error *error) {
    const char *out = predictor->request.out;
    struct stat about;
    if (stat(out, &about) == 0 && !S_ISDIR(about.st_mode))
        return BAD_INPUT(error, "--out %s is not a folder; name one for the masks", out);
    SCOPED(work_free)
    Work work = {predictor, .palette = palette_create(&predictor->config->data,
                                                      &predictor->info->class_names)};
    TRY(predictor_inputs(&work.images, predictor, error));
    TRY(segmenter_open(&work.segmenter, predictor, error));
    TRY(check_outputs(&work, error));
    int count = work.images.count;
    for (int i = 0; i < count; i++)
        TRY(predict_image(&work, &work.images.items[i], error));
    return predictor_conclude(predictor, count - work.written, count, "mask", error);
}
