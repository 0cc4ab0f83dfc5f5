#include "infer/predict_masks.h"

#include "base/log.h"
#include "base/memory.h"
#include "data/formats/image_files.h"
#include "data/pictures/prediction_file.h"
#include "infer/predict.h"
#include "infer/segment.h"
#include "io/files.h"
#include "io/outputs.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct {
    const MaskRequest *request;
    Inputs images;
    Segmenter segmenter;
    Palette palette;
    int written;
    bool has_warned;
} Work;

/* An array's examples become set-0.png, set-1.png and so on. */
static char *output_path(const MaskRequest *request, const Input *image, bool is_overlay) {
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
    int each = 1 + work->request->overlay, count = each * work->images.count;
    Output *outputs = allocate(count, sizeof *outputs);
    for (int i = 0; i < count; i++) {
        const Input *image = &work->images.items[i / each];
        output_protect(image->name);
        outputs[i] = (Output){output_path(work->request, image, i % each), image->name};
    }
    qsort(outputs, count, sizeof *outputs, compare_outputs);
    Status status = STATUS_OK;
    for (int i = 0; i < count && status == STATUS_OK; i++)
        status = check_output(&outputs[i], i ? &outputs[i - 1] : NULL, error);
    if (status == STATUS_OK)
        status = folder_create(work->request->out, error);
    if (status == STATUS_OK)
        status = file_check_folder(outputs[0].path, error);
    for (int i = 0; i < count; i++)
        free(outputs[i].path);
    free(outputs);
    return status;
}

static Status write_files(Work *work, const Input *input, const Image *image, const Image *labels,
                          Error *error) {
    const Job *job = work->segmenter.job;
    char *mask = output_path(work->request, input, false);
    char *overlay = work->request->overlay ? output_path(work->request, input, true) : NULL;
    Status status =
        prediction_write_mask(mask, labels, &work->palette, work->request->class_values, error);
    if (status == STATUS_OK && overlay) {
        Image picture = picture_of_image(image, job->model.input.channels, &job->config->data);
        picture_tint(&picture, labels, &work->palette);
        status = prediction_write_picture(overlay, &picture, error);
        free(picture.samples);
    }
    if (status == STATUS_OK)
        work->request->done(input->name, mask, overlay, !work->written++);
    free(mask);
    free(overlay);
    return status;
}

static void warn_of_tiles(Work *work, const char *path, int tiles) {
    if (tiles == 1 || !work->segmenter.measures_each_image || work->has_warned)
        return;
    work->has_warned = true;
    warning("%s is cut into %d tiles, and the model's norms take their statistics from each tile "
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
    if (input_read(input, &work->segmenter.job->config->data, &image, &reason) != STATUS_OK) {
        notice("%s: %s", input->name, reason.message);
        return STATUS_OK;
    }
    Status status = predict_read(work, input, &image, error);
    free(image.samples);
    return status;
}

static Status predict_all(Work *work, Job *job, Error *error) {
    const MaskRequest *request = work->request;
    const DataConfig *data = &job->config->data;
    struct stat about;
    if (stat(request->out, &about) == 0 && !S_ISDIR(about.st_mode))
        return BAD_INPUT(error, "--out %s is not a folder; name one for the masks", request->out);
    TRY(prediction_inputs(&work->images, job, &request->paths, error));
    TRY(segmenter_open(&work->segmenter, job, request->tile_side, error));
    TRY(check_outputs(work, error));
    for (int i = 0; i < work->images.count; i++)
        TRY(predict_image(work, &work->images.items[i], error));
    return predictions_conclude(work->images.count - work->written, work->images.count, data,
                                error);
}

Status predict_masks(Job *job, const MaskRequest *request, Error *error) {
    Work work = {request, .palette = palette_create(&job->config->data, request->class_names)};
    Status status = predict_all(&work, job, error);
    segmenter_close(&work.segmenter);
    inputs_free(&work.images);
    free(work.palette.colours);
    return status;
}
