#include "data/unlabelled.h"

#include "core/memory.h"
#include "data/decode/decode.h"
#include "data/image_files.h"
#include "data/mean_std.h"
#include "data/transforms/geometry.h"
#include "data/transforms/normalise.h"
#include "io/files.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

Status unlabelled_find(const Strings *paths, Strings *files, Error *error) {
    for (int i = 0; i < paths->count; i++) {
        const char *path = paths->items[i];
        struct stat about;
        int before = files->count, others = 0;
        if (stat(path, &about) != 0)
            return file_cannot_open(path, error);
        if (S_ISDIR(about.st_mode))
            TRY(image_files_find(path, files, &others, error));
        else
            strings_append(files, path);
        if (files->count == before)
            return BAD_INPUT(error, "%s holds no images; check the path", path);
        notice_other_files(path, others);
    }
    return STATUS_OK;
}

Status unlabelled_check(const DataConfig *config, Shape shape, Error *error) {
    if (shape.height == 1 && shape.width == 1)
        return BAD_INPUT(error,
                         "the model takes vectors of %d features, not images; score an HDF5 "
                         "data set with `cohort eval`",
                         shape.channels);
    if (!config->mean.count || !config->std.count)
        return BAD_INPUT(error, "data.mean and data.std are not set; give those of the training");
    return mean_std_check(config, shape.channels, error);
}

Status unlabelled_measure(const char *path, const DataConfig *config, Shape *shape, Error *error) {
    Image image;
    Status status = image_file_read(path, config, &image, error);
    if (status == STATUS_OK) {
        Shape own = shape_resized(image.shape, config->resize);
        status = image_shape_from(shape, own.height, own.width, shape->channels, error);
    }
    free(image.samples);
    return status;
}

static Status prepare(const Image *image, const DataConfig *config, Shape input, real *values,
                      Error *error) {
    bool cuts = size_is_set(config->size);
    Size resize = config->resize;
    if (!cuts && !size_is_set(resize))
        resize.side = min_int(input.height, input.width);
    TRY(image_check_input(image->shape, resize, cuts, input, error));
    Shape shape = shape_resized(image->shape, resize);
    Image resized = image_resize(image, shape.height, shape.width, config->interpolation);
    Image cut = image_cut(&resized, centre_box(shape, input, config->crop_rounding));
    image_normalise(values, input.channels, &cut, config, false, false);
    free(cut.samples);
    free(resized.samples);
    return STATUS_OK;
}

Status unlabelled_load(const char *path, const DataConfig *config, Shape shape, real *input,
                       Error *error) {
    Image image;
    Status status = image_file_read(path, config, &image, error);
    if (status == STATUS_OK)
        status = prepare(&image, config, shape, input, error);
    if (status != STATUS_OK) {
        error_prefix(error, "%s", path);
        memset(input, 0, shape_size(shape) * sizeof *input);
    }
    free(image.samples);
    return status;
}
