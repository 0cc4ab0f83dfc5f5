#include "data/unlabelled.h"
#include "data/decode/decode.h"
#include "data/formats/source.h"
#include "data/pictures/picture.h"
#include "data/scale.h"

#include <sys/stat.h>

static void append(Inputs *inputs, const char *path, Source *array, int index) {
    char *name = array ? format_text("%s:%d", path, index) : format_text("%s", path);
    inputs->items = with_room(inputs->items, inputs->count, sizeof(Input));
    inputs->items[inputs->count++] = (Input){name, array, index};
}

static Status add_set(Inputs *inputs, const char *path, const DataConfig *config, Error *error) {
    DataConfig *own = memcpy(arena_allocate(1, sizeof *own), config, sizeof *own);
    own->ignore_val_labels = true;
    inputs->sets = with_room(inputs->sets, inputs->set_count, sizeof(Source *));
    TRY(source_open(&inputs->sets[inputs->set_count++], path, true, own, &(DataRequest){0}, error));
    Source *set = inputs->sets[inputs->set_count - 1];
    for (int i = 0; i < set->count; i++)
        append(inputs, set->files.count ? set->files.items[i] : path, set->files.count ? NULL : set,
               i);
    return STATUS_OK;
}

/* A data set's masks, and earlier predictions among the images, are no images to segment. */
static Status add_folder(Inputs *inputs, const char *folder, const DataConfig *config,
                         Error *error) {
    SCOPED(listing_free) Listing all = {0};
    TRY(config->segments ? mask_folder_images(&all, folder, *config, error)
                         : folder_list_all(folder, &all, error));
    if (!all.images.count && add_set(inputs, folder, config, error) != STATUS_OK) /* as CIFAR's */
        return all.archives.count ? STATUS_BAD_INPUT
                                  : BAD_INPUT(error, "%s holds no images; check the path", folder);
    if (all.images.count)
        warn_of_tars(&all);
    int predictions = 0;
    for (int i = 0; i < all.images.count; i++)
        if (config->segments && prediction_is_untouched(all.images.items[i]))
            predictions++;
        else
            append(inputs, all.images.items[i], NULL, 0);
    if (predictions && predictions == all.images.count)
        return BAD_INPUT(error, "%s holds only what predict wrote; name the folder of the images",
                         folder);
    if (predictions)
        notice("%s: left out %d file%s that predict wrote", folder, predictions,
               plural(predictions));
    notice_other_files(folder, all.images.count ? all.others : 0);
    return STATUS_OK;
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
    append(inputs, path, NULL, 0);
    return STATUS_OK;
}

void inputs_free(Inputs *inputs) {
    for (int i = 0; i < inputs->count; i++)
        free(inputs->items[i].name);
    free(inputs->items);
    for (int i = 0; i < inputs->set_count; i++)
        source_close(inputs->sets[i]);
    free(inputs->sets);
    *inputs = (Inputs){0};
}

Status unlabelled_check(const DataConfig *config, Shape shape, Error *error) {
    if (!config->mean.count || !config->std.count)
        return BAD_INPUT(error, "data.mean and data.std are not set; give those of the training");
    return mean_std_check(config, shape.channels, error);
}

Status input_read(const Input *input, const DataConfig *config, Image *image, Error *error) {
    SCOPED(decoded_free) Decoded decoded = {0};
    TRY(input->array ? source_read(input->array, input->index, &decoded.image, error)
                     : image_file_decode(input->name, config, &decoded, error));
    if (input->array && !input->array->is_fitted)
        TRY(packing_repeat(&decoded.image, config, error));
    if (decoded.dropped == DROPPED_SHAPE)
        return BAD_INPUT(error, "its alpha channel draws something that the colours do not show, "
                                "and the model takes no alpha; set data.background=white or "
                                "data.background=black");
    TRY(value_range_check(&decoded.image, config, error));
    *image = decoded.image;
    decoded.image.samples = NULL;
    return STATUS_OK;
}

Status input_measure(const Input *input, const DataConfig *config, Shape *shape, Error *error) {
    SCOPED(image_free) Image image = {0};
    TRY(input_read(input, config, &image, error));
    Shape own = shape_resized(image.shape, own_fit(config, true).resize);
    return image_shape_from(shape, own.height, own.width, shape->channels, error);
}

static Status load(const Input *input, const DataConfig *config, Shape shape, real *values,
                   Error *error) {
    if (shape.height * shape.width == 1 && !input->array)
        return BAD_INPUT(error, "the model takes vectors of %d features, not images; give HDF5",
                         shape.channels);
    SCOPED(image_free) Image image = {0};
    TRY(input_read(input, config, &image, error));
    Fit fit = model_fit(config, shape);
    TRY(image_check_input(image.shape, fit.resize, size_is_set(fit.size), shape, error));
    Shape whole = shape_resized(image.shape, fit.resize);
    image_replace(&image, image_resize(&image, whole.height, whole.width, fit.interpolation));
    image_replace(&image, image_crop(&image, centre_box(whole, shape, fit.crop_rounding)));
    image_normalise(values, shape.channels, &image, config, false, false);
    return STATUS_OK;
}

Status input_load(const Input *input, const DataConfig *config, Shape shape, real *values,
                  Error *error) {
    memset(values, 0, shape_size(shape) * sizeof *values);
    return within(input->name, load(input, config, shape, values, error), error);
}
