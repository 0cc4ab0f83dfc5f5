#include "tasks/predictor.h"

#include "base/log.h"
#include "io/files.h"

#include <math.h>

/* The stored keys that choose rows, columns and folders describe only the run's own data.val. */
static DataConfig reading_of(const Config *config, const char *path) {
    const DataConfig *given = &config->data;
    DataConfig data = *given;
    if (!data.val || !file_is_same(path, data.val)) {
        data.images = data.val_images = data.val_image_folder = NULL;
        data.labels = data.val_labels = data.val_split = (Strings){0};
    }
    if (config_is_override(config, "data.images"))
        data.val_images = given->images;
    if (config_is_override(config, "data.image_folder"))
        data.val_image_folder = given->image_folder;
    if (config_is_override(config, "data.split"))
        data.val_split = given->split;
    return data;
}

Status predictor_inputs(Inputs *inputs, const Predictor *predictor, Error *error) {
    const Strings *paths = &predictor->request.paths;
    TRY(unlabelled_check(&predictor->config->data, predictor->model->input, error));
    for (int i = 0; i < paths->count; i++) {
        DataConfig data = reading_of(predictor->config, paths->items[i]);
        TRY(inputs_add(inputs, paths->items[i], &data, paths->count > 1, error));
    }
    return STATUS_OK;
}

Status logits_check(const real *logits, size_t count, Error *error) {
    for (size_t i = 0; i < count; i++)
        if (!isfinite(logits[i]))
            return BAD_INPUT(error, "the model's output for it is not finite; check its values, "
                                    "and data.mean and data.std");
    return STATUS_OK;
}

Status predictor_conclude(const Predictor *predictor, int refused, int files, const char *result,
                          Error *error) {
    if (refused && !predictor->config->data.skip_unreadable)
        return BAD_INPUT(error,
                         "%d of %d files have no %s, for the reasons above; mend them, or set "
                         "data.skip_unreadable=true",
                         refused, files, result);
    if (refused)
        notice("skipped %d of %d files", refused, files);
    return STATUS_OK;
}
