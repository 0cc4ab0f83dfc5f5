#include "data/unlabelled.h"

#include "base/arena.h"
#include "base/log.h"
#include "base/memory.h"
#include "data/decode/decode.h"
#include "data/formats/image_files.h"
#include "data/formats/source.h"
#include "data/mean_std.h"
#include "data/pictures/prediction_file.h"
#include "data/transforms/fit.h"
#include "data/transforms/normalise.h"
#include "data/value_range.h"
#include "io/files.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct OpenSet {
    struct OpenSet *next;
    DataConfig config;
    Source *source;
} OpenSet;

static void append(Inputs *inputs, Input input) {
    inputs->items = with_room(inputs->items, inputs->count, sizeof input);
    inputs->items[inputs->count++] = input;
}

static void append_file(Inputs *inputs, const char *path) {
    append(inputs, (Input){.name = format_text("%s", path)});
}

static Status add_set(Inputs *inputs, const char *path, const DataConfig *config, Error *error) {
    OpenSet *set = allocate(1, sizeof *set);
    set->next = inputs->sets;
    set->config = *config;
    inputs->sets = set;
    set->config.ignore_val_labels = true;
    TRY(source_open(&set->source, path, true, &set->config, error));
    for (int i = 0; i < set->source->count; i++)
        if (set->source->files.count)
            append_file(inputs, set->source->files.items[i]);
        else
            append(inputs, (Input){format_text("%s:%d", path, i), set->source, i});
    return STATUS_OK;
}

/* Earlier predictions among the images are no images to segment. */
static Status add_images_below(Inputs *inputs, const char *folder, const DataConfig *config,
                               Error *error) {
    SCOPED(strings_free) Strings files = {0};
    int others = 0, before = inputs->count;
    TRY(image_files_find(folder, &files, &others, error));
    for (int i = 0; i < files.count; i++)
        if (!config->segments || !prediction_is_untouched(files.items[i]))
            append_file(inputs, files.items[i]);
    int predictions = files.count - (inputs->count - before);
    if (inputs->count > before && predictions)
        notice("%s: left out %d file%s that predict wrote", folder, predictions,
               plural(predictions));
    if (inputs->count > before)
        notice_other_files(folder, others);
    else if (predictions)
        return BAD_INPUT(error, "%s holds only what predict wrote; name the folder of the images",
                         folder);
    else if (add_set(inputs, folder, config, error) != STATUS_OK) /* as CIFAR's folder is */
        return BAD_INPUT(error, "%s holds no images; check the path", folder);
    return STATUS_OK;
}

/* A data set's masks are no images to segment either. */
static Status add_folder(Inputs *inputs, const char *path, const DataConfig *config, Error *error) {
    char *images = arena_keep(path_join(path, "images"));
    bool has_masks = config->segments && path_is_folder(images) &&
                     path_is_folder(arena_keep(path_join(path, "masks")));
    return add_images_below(inputs, has_masks ? images : path, config, error);
}

Status inputs_add(Inputs *inputs, const char *path, const DataConfig *config, bool may_be_stray,
                  Error *error) {
    struct stat about;
    if (stat(path, &about) != 0)
        return is_synthetic(path) ? add_set(inputs, path, config, error)
                                  : file_cannot_open(path, error);
    if (S_ISDIR(about.st_mode))
        return add_folder(inputs, path, config, error);
    if (S_ISREG(about.st_mode) && !is_image_file(path)) {
        Status status = add_set(inputs, path, config, error);
        if (status == STATUS_OK || !may_be_stray)
            return status;
    }
    append_file(inputs, path);
    return STATUS_OK;
}

void inputs_free(Inputs *inputs) {
    for (int i = 0; i < inputs->count; i++)
        free(inputs->items[i].name);
    free(inputs->items);
    for (OpenSet *set = inputs->sets, *next; set; set = next) {
        next = set->next;
        source_close(set->source);
        free(set);
    }
    *inputs = (Inputs){0};
}

Status unlabelled_check(const DataConfig *config, Shape shape, Error *error) {
    if (!config->mean.count || !config->std.count)
        return BAD_INPUT(error, "data.mean and data.std are not set; give those of the training");
    return mean_std_check(config, shape.channels, error);
}

static Status read_file(const char *path, const DataConfig *config, Image *image, Error *error) {
    Decoded decoded;
    Status status = image_file_decode(path, config, &decoded, error);
    *image = decoded.image;
    TRY(status);
    if (decoded.dropped == DROPPED_SHAPE)
        return BAD_INPUT(error, "its alpha channel draws something that the colours do not show, "
                                "and the model takes no alpha; set data.background=white or "
                                "data.background=black");
    return STATUS_OK;
}

static Status read_example(const Input *input, const DataConfig *config, Image *image,
                           Error *error) {
    TRY(source_read(input->array, input->index, image, error));
    return input->array->is_fitted ? STATUS_OK : packing_repeat(image, config, error);
}

Status input_read(const Input *input, const DataConfig *config, Image *image, Error *error) {
    Status status = input->array ? read_example(input, config, image, error)
                                 : read_file(input->name, config, image, error);
    if (status == STATUS_OK)
        status = value_range_check(image, config, error);
    if (status != STATUS_OK)
        image_free(image);
    return status;
}

Status input_measure(const Input *input, const DataConfig *config, Shape *shape, Error *error) {
    Image image;
    TRY(input_read(input, config, &image, error));
    Shape own = shape_resized(image.shape, config->resize);
    free(image.samples);
    return image_shape_from(shape, own.height, own.width, shape->channels, error);
}

static Status prepare(Image *image, const DataConfig *config, Shape input, real *values,
                      Error *error) {
    Fit fit = model_fit(config, input);
    TRY(image_check_input(image->shape, fit.resize, size_is_set(fit.size), input, error));
    Shape shape = shape_resized(image->shape, fit.resize);
    image_replace(image, image_resize(image, shape.height, shape.width, fit.interpolation));
    image_replace(image, image_crop(image, centre_box(shape, input, fit.crop_rounding)));
    image_normalise(values, input.channels, image, config, false, false);
    return STATUS_OK;
}

Status input_load(const Input *input, const DataConfig *config, Shape shape, real *values,
                  Error *error) {
    SCOPED(image_free) Image image = {0};
    Status status =
        shape.height * shape.width == 1 && !input->array
            ? BAD_INPUT(error, "the model takes vectors of %d features, not images; give HDF5",
                        shape.channels)
            : input_read(input, config, &image, error);
    if (status == STATUS_OK)
        status = prepare(&image, config, shape, values, error);
    if (status != STATUS_OK) {
        error_prefix(error, "%s", input->name);
        memset(values, 0, shape_size(shape) * sizeof *values);
    }
    return status;
}
