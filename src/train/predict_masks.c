#include "train/predict_masks.h"

#include "core/log.h"
#include "core/memory.h"
#include "data/decode/decode.h"
#include "data/image_files.h"
#include "data/prediction_file.h"
#include "data/unlabelled.h"
#include "io/files.h"
#include "train/predict.h"
#include "train/segment.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct {
    const MaskRequest *request;
    Strings images;
    Segmenter segmenter;
    Palette palette;
    int written;
    bool has_warned;
} Work;

static bool is_folder(const char *path) {
    struct stat about;
    return stat(path, &about) == 0 && S_ISDIR(about.st_mode);
}

/* A data set's masks are no images to segment, nor are earlier predictions among the images. */
static Status find_images_in(Strings *images, const char *path, Error *error) {
    char *inner = path_join(path, "images"), *masks = path_join(path, "masks");
    char *root = is_folder(inner) && is_folder(masks) ? inner : (char *)path;
    Strings found = {0};
    Status status = unlabelled_find(&(Strings){&root, 1}, &found, error);
    int before = images->count;
    for (int i = 0; i < found.count; i++)
        if (!is_folder(root) || !prediction_is_untouched(found.items[i]))
            strings_append(images, found.items[i]);
    int predictions = found.count - (images->count - before);
    if (status == STATUS_OK && images->count == before)
        status = BAD_INPUT(error, "%s holds only what predict wrote; name the folder of the images",
                           root);
    else if (predictions)
        notice("%s: left out %d file%s that predict wrote", root, predictions, plural(predictions));
    strings_free(&found);
    free(inner);
    free(masks);
    return status;
}

static char *output_path(const MaskRequest *request, const char *image, bool is_overlay) {
    const char *name = basename(image), *dot = strrchr(name, '.');
    int stem = (int)(dot && dot > name ? (size_t)(dot - name) : strlen(name));
    char *file = format_text("%.*s%s.png", stem, name, is_overlay ? ".overlay" : "");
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
    TRY(file_check_output(output->path, output->image, error));
    struct stat about;
    if (lstat(output->path, &about) == 0 && !prediction_is_untouched(output->path))
        return BAD_INPUT(error,
                         "%s is not as an earlier predict left it, and would be replaced; name "
                         "another folder with --out",
                         output->path);
    return STATUS_OK;
}

static Status check_outputs(const Work *work, Error *error) {
    int each = 1 + work->request->overlay, count = each * work->images.count;
    Output *outputs = allocate(count, sizeof *outputs);
    for (int i = 0; i < count; i++) {
        const char *image = work->images.items[i / each];
        outputs[i] = (Output){output_path(work->request, image, i % each), image};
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

static Status write_files(Work *work, const char *path, const Image *image, const Image *labels,
                          Error *error) {
    const Job *job = work->segmenter.job;
    char *mask = output_path(work->request, path, false);
    char *overlay = work->request->overlay ? output_path(work->request, path, true) : NULL;
    Status status = prediction_write_mask(mask, labels, &work->palette, error);
    if (status == STATUS_OK && overlay) {
        Image picture = picture_of_image(image, job->model.input.channels, &job->config->data);
        picture_tint(&picture, labels, &work->palette);
        status = prediction_write_picture(overlay, &picture, error);
        free(picture.samples);
    }
    if (status == STATUS_OK)
        work->request->done(path, mask, overlay, !work->written++);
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

/* Fails only if it cannot write. */
static Status predict_file(Work *work, const char *path, Error *error) {
    Image image;
    Segmentation result = {0};
    Error reason;
    Status status = STATUS_OK;
    if (image_file_read(path, &work->segmenter.job->config->data, &image, &reason) ||
        segment_image(&result, &work->segmenter, &image, &reason)) {
        notice("%s: %s", path, reason.message);
    } else {
        warn_of_tiles(work, path, result.tiles);
        status = write_files(work, path, &image, &result.labels, error);
    }
    free(result.labels.samples);
    free(image.samples);
    return status;
}

static Status predict_all(Work *work, Job *job, Error *error) {
    const MaskRequest *request = work->request;
    const DataConfig *data = &job->config->data;
    struct stat about;
    if (stat(request->out, &about) == 0 && !S_ISDIR(about.st_mode))
        return BAD_INPUT(error, "--out %s is not a folder; name one for the masks", request->out);
    TRY(unlabelled_check(data, job->model.input, error));
    for (int i = 0; i < request->paths.count; i++)
        TRY(find_images_in(&work->images, request->paths.items[i], error));
    TRY(segmenter_open(&work->segmenter, job, request->tile_side, error));
    TRY(check_outputs(work, error));
    for (int i = 0; i < work->images.count; i++)
        TRY(predict_file(work, work->images.items[i], error));
    return predictions_conclude(work->images.count - work->written, work->images.count, data,
                                error);
}

Status predict_masks(Job *job, const MaskRequest *request, Error *error) {
    Work work = {request, .palette = palette_create(&job->config->data, request->class_names)};
    Status status = predict_all(&work, job, error);
    segmenter_close(&work.segmenter);
    strings_free(&work.images);
    free(work.palette.colours);
    return status;
}
