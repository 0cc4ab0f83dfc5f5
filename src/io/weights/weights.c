/* Weights on their way from and to PyTorch. */
#include "base/arena.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/release.h"
#include "base/text.h"
#include "io/files.h"
#include "io/weights/checkpoint_format.h"
#include "io/weights/pickle.h"
#include "io/weights/safetensors.h"

#include <string.h>
#include <unistd.h>

/* What DistributedDataParallel, Lightning and torch.compile put before every name. */
static const char *const WRAPPERS[] = {"module.", "model.", "_orig_mod."};

static bool all_start_with(const Arrays *arrays, const char *prefix) {
    for (int i = 0; i < arrays->count; i++)
        if (strncmp(arrays->items[i].name, prefix, strlen(prefix)) != 0)
            return false;
    return true;
}

/* The fingerprints of initial weights that runs have stored are of the names without these. */
static void strip_wrappers(Checkpoint *weights, const char *path) {
    Arrays *parameters = &weights->sections[SECTION_PARAMETERS],
           *buffers = &weights->sections[SECTION_BUFFERS];
    for (int i = 0; i < COUNT_OF(WRAPPERS) * COUNT_OF(WRAPPERS); i++) { /* they nest in any order */
        const char *prefix = WRAPPERS[i % COUNT_OF(WRAPPERS)];
        if (!all_start_with(parameters, prefix) || !all_start_with(buffers, prefix))
            continue;
        arrays_replace_prefix(parameters, prefix, "");
        arrays_replace_prefix(buffers, prefix, "");
        notice("%s: dropped the prefix \"%s\" from every name", path, prefix);
    }
}

/* Metadata values are strings, so a list is stored as its JSON text. */
static json_t *list_in(const json_t *metadata, const char *key) {
    const char *text = json_string_value(json_object_get(metadata, key));
    return arena_keep_json(text ? json_loads(text, 0, NULL) : json_array());
}

static bool read_numbers(const json_t *metadata, const char *key, Numbers *numbers) {
    json_t *list = list_in(metadata, key);
    bool valid = json_is_array(list);
    for (size_t i = 0; valid && i < json_array_size(list); i++) {
        valid = json_is_number(json_array_get(list, i));
        numbers_append(numbers, json_number_value(json_array_get(list, i)));
    }
    return valid;
}

static bool read_strings(const json_t *metadata, const char *key, Strings *strings) {
    json_t *list = list_in(metadata, key);
    bool valid = json_is_array(list);
    for (size_t i = 0; valid && i < json_array_size(list); i++) {
        valid = json_is_string(json_array_get(list, i));
        strings_append(strings, valid ? json_string_value(json_array_get(list, i)) : "");
    }
    return valid;
}

static bool read_shape(const json_t *metadata, const char *key, Shape *shape) {
    return !json_object_get(metadata, key) ||
           json_unpack(list_in(metadata, key), "[iii!]", &shape->height, &shape->width,
                       &shape->channels) == 0;
}

static bool read_fingerprints(const json_t *metadata, CheckpointInfo *info) {
    const char *key = "cohort.data_fingerprints";
    json_t *list = list_in(metadata, key);
    json_int_t train = 0, val = 0;
    bool valid = !json_object_get(metadata, key) || json_unpack(list, "[II!]", &train, &val) == 0;
    info->train_fingerprint = (uint32_t)train;
    info->val_fingerprint = (uint32_t)val;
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
    TRY(safetensors_read(path, &weights->sections[SECTION_PARAMETERS], &metadata, error));
    if (!read_metadata(metadata, &weights->info))
        return BAD_INPUT(error, "%s: its cohort.* metadata is damaged; export it again", path);
    return STATUS_OK;
}

static Status read_folder(Checkpoint *weights, const char *folder, Error *error) {
    const char *path = path_in_folder(folder, "model.safetensors");
    const char *pickle = path_in_folder(folder, "pytorch_model.bin");
    if (access(path, F_OK) == 0)
        return read_safetensors(weights, path, error);
    if (access(pickle, F_OK) == 0)
        return refuse_pickle(pickle, path, error);
    return BAD_INPUT(error,
                     "%s is a folder with no model.safetensors; name a model's folder from "
                     "the hub, or a file of weights",
                     folder);
}

Status weights_read(Checkpoint *checkpoint, const char *path, Error *error) {
    *checkpoint = (Checkpoint){0};
    TRY(path_is_folder(path)   ? read_folder(checkpoint, path, error)
        : hdf5_recognise(path) ? weights_read_hdf5(checkpoint, path, error)
                               : read_safetensors(checkpoint, path, error));
    if (!checkpoint->sections[SECTION_PARAMETERS].count)
        return BAD_INPUT(error, "%s holds no parameters; is it the right file?", path);
    checkpoint_ship(checkpoint);
    strip_wrappers(checkpoint, path);
    return STATUS_OK;
}

static void put_list(json_t *metadata, const char *key, json_t *list) {
    json_object_set_new(metadata, key,
                        json_string(arena_keep(json_dumps(arena_keep_json(list), 0))));
}

json_t *weights_metadata(const CheckpointInfo *info) {
    json_t *metadata = arena_keep_json(json_pack("{s:s}", "cohort.version", COHORT_VERSION));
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
