/* Weights on their way from and to PyTorch. */
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "io/version.h"
#include "io/weights/checkpoint_format.h"
#include "io/weights/pickle.h"
#include "io/weights/safetensors.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* What DistributedDataParallel, Lightning and torch.compile put before every name. */
static const char *const WRAPPERS[] = {"module.", "model.", "_orig_mod."};

static bool strip_prefix(Checkpoint *weights, const char *prefix) {
    size_t length = strlen(prefix);
    for (Section section = 0; section <= SECTION_BUFFERS; section++)
        for (int i = 0; i < weights->sections[section].count; i++)
            if (strncmp(weights->sections[section].items[i].name, prefix, length) != 0)
                return false;
    for (Section section = 0; section <= SECTION_BUFFERS; section++)
        for (int i = 0; i < weights->sections[section].count; i++) {
            char *name = weights->sections[section].items[i].name;
            memmove(name, name + length, strlen(name + length) + 1);
        }
    return true;
}

static void strip_wrappers(Checkpoint *weights, const char *path) {
    for (int round = 0; round < COUNT_OF(WRAPPERS); round++) /* they nest in any order */
        for (int i = 0; i < COUNT_OF(WRAPPERS); i++)
            if (strip_prefix(weights, WRAPPERS[i]))
                notice("%s: dropped the prefix \"%s\" from every name", path, WRAPPERS[i]);
}

/* Metadata values are strings, so a list is stored as its JSON text. */
static json_t *list_in(const json_t *metadata, const char *key) {
    const char *text = json_string_value(json_object_get(metadata, key));
    return text ? json_loads(text, 0, NULL) : json_array();
}

static bool read_numbers(const json_t *metadata, const char *key, Numbers *numbers) {
    json_t *list = list_in(metadata, key);
    bool valid = json_is_array(list);
    for (size_t i = 0; valid && i < json_array_size(list); i++) {
        valid = json_is_number(json_array_get(list, i));
        numbers_append(numbers, json_number_value(json_array_get(list, i)));
    }
    json_decref(list);
    return valid;
}

static bool read_strings(const json_t *metadata, const char *key, Strings *strings) {
    json_t *list = list_in(metadata, key);
    bool valid = json_is_array(list);
    for (size_t i = 0; valid && i < json_array_size(list); i++) {
        valid = json_is_string(json_array_get(list, i));
        strings_append(strings, valid ? json_string_value(json_array_get(list, i)) : "");
    }
    json_decref(list);
    return valid;
}

static bool read_shape(const json_t *metadata, const char *key, Shape *shape) {
    json_t *list = list_in(metadata, key);
    bool valid = !json_object_get(metadata, key) ||
                 json_unpack(list, "[iii!]", &shape->height, &shape->width, &shape->channels) == 0;
    json_decref(list);
    return valid;
}

static bool read_fingerprints(const json_t *metadata, CheckpointInfo *info) {
    const char *key = "cohort.data_fingerprints";
    json_t *list = list_in(metadata, key);
    json_int_t train = 0, val = 0;
    bool valid = !json_object_get(metadata, key) || json_unpack(list, "[II!]", &train, &val) == 0;
    info->train_fingerprint = (uint32_t)train;
    info->val_fingerprint = (uint32_t)val;
    json_decref(list);
    return valid;
}

static bool read_metadata(const json_t *metadata, CheckpointInfo *info) {
    const char *config = json_string_value(json_object_get(metadata, "cohort.config"));
    info->config = config ? format_text("%s", config) : NULL;
    info->began_with = config ? release_of_config(config) : RELEASE_CURRENT;
    const char *history = json_string_value(json_object_get(metadata, "cohort.history"));
    info->history = history ? format_text("%s", history) : NULL;
    return read_strings(metadata, "cohort.classes", &info->class_names) &&
           read_numbers(metadata, "cohort.class_values", &info->class_values) &&
           read_shape(metadata, "cohort.shape", &info->input) &&
           read_fingerprints(metadata, info) &&
           read_numbers(metadata, "cohort.mean", &info->mean) &&
           read_numbers(metadata, "cohort.std", &info->std) && info->mean.count == info->std.count;
}

static Status read_safetensors(Checkpoint *weights, const char *path, Error *error) {
    weights->is_safetensors = true;
    json_t *metadata;
    Status status =
        safetensors_read(path, &weights->sections[SECTION_PARAMETERS], &metadata, error);
    if (status == STATUS_OK && !read_metadata(metadata, &weights->info))
        status = BAD_INPUT(error, "%s: its cohort.* metadata is damaged; export it again", path);
    json_decref(metadata);
    return status;
}

bool weights_are_a_folder(const char *path) {
    struct stat about;
    return stat(path, &about) == 0 && S_ISDIR(about.st_mode);
}

static Status read_folder(Checkpoint *weights, const char *folder, Error *error) {
    const char *slash = text_ends_with(folder, "/") ? "" : "/";
    char *path = format_text("%s%smodel.safetensors", folder, slash);
    char *pickle = format_text("%s%spytorch_model.bin", folder, slash);
    Status status;
    if (access(path, F_OK) == 0)
        status = read_safetensors(weights, path, error);
    else if (access(pickle, F_OK) == 0)
        status = refuse_pickle(pickle, path, error);
    else
        status = BAD_INPUT(error,
                           "%s is a folder with no model.safetensors; name a model's folder from "
                           "the hub, or a file of weights",
                           folder);
    free(path);
    free(pickle);
    return status;
}

Status weights_read(Checkpoint *checkpoint, const char *path, Error *error) {
    *checkpoint = (Checkpoint){0};
    TRY(weights_are_a_folder(path) ? read_folder(checkpoint, path, error)
        : hdf5_recognise(path)     ? weights_read_hdf5(checkpoint, path, error)
                                   : read_safetensors(checkpoint, path, error));
    if (!checkpoint->sections[SECTION_PARAMETERS].count)
        return BAD_INPUT(error, "%s holds no parameters; is it the right file?", path);
    checkpoint_ship(checkpoint);
    strip_wrappers(checkpoint, path);
    return STATUS_OK;
}

static void put_list(json_t *metadata, const char *key, json_t *list) {
    char *text = json_dumps(list, 0);
    json_object_set_new(metadata, key, json_string(text));
    free(text);
    json_decref(list);
}

json_t *weights_metadata(const CheckpointInfo *info) {
    json_t *metadata = json_pack("{s:s}", "cohort.version", COHORT_VERSION);
    if (info->config)
        json_object_set_new(metadata, "cohort.config", text_as_json(info->config));
    put_list(metadata, "cohort.classes", strings_as_json(&info->class_names));
    if (info->class_values.count)
        put_list(metadata, "cohort.class_values", numbers_as_json(&info->class_values));
    if (info->history)
        json_object_set_new(metadata, "cohort.history", text_as_json(info->history));
    put_list(metadata, "cohort.shape",
             json_pack("[iii]", info->input.height, info->input.width, info->input.channels));
    put_list(metadata, "cohort.mean", numbers_as_json(&info->mean));
    put_list(metadata, "cohort.std", numbers_as_json(&info->std));
    if (info->train_fingerprint)
        put_list(metadata, "cohort.data_fingerprints",
                 json_pack("[II]", (json_int_t)info->train_fingerprint,
                           (json_int_t)info->val_fingerprint));
    return metadata;
}

Status weights_write(const Arrays *tensors, const CheckpointInfo *info, const char *path,
                     Error *error) {
    json_t *metadata = json_pack("{s:s}", "format", "pt"); /* Hugging Face's loaders ask for it */
    json_object_update_new(metadata, weights_metadata(info));
    Status status = safetensors_write(path, tensors, metadata, error);
    json_decref(metadata);
    return status;
}
