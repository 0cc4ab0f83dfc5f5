/* Weights on their way from and to PyTorch. */
#include "base/arena.h"
#include "base/memory.h"
#include "base/text.h"
#include "io/weights/checkpoint_format.h"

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
static void strip_wrappers(Checkpoint *weights) {
    Arrays *parameters = &weights->sections[SECTION_PARAMETERS],
           *buffers = &weights->sections[SECTION_BUFFERS];
    for (int i = 0; i < COUNT_OF(WRAPPERS) * COUNT_OF(WRAPPERS); i++) { /* they nest in any order */
        const char *prefix = WRAPPERS[i % COUNT_OF(WRAPPERS)];
        if (!all_start_with(parameters, prefix) || !all_start_with(buffers, prefix))
            continue;
        arrays_move(parameters, prefix, parameters, "");
        arrays_move(buffers, prefix, buffers, "");
        size_t used = strlen(weights->wrappers);
        snprintf(weights->wrappers + used, sizeof weights->wrappers - used, "%s", prefix);
    }
}

static char *text_in(const json_t *metadata, const char *key) {
    const char *text = json_string_value(json_object_get(metadata, key));
    return text ? format_text("%s", text) : NULL;
}

/* Metadata values are strings, so a list is stored as its JSON text. */
static json_t *list_in(const json_t *metadata, const char *key, const char *otherwise) {
    const char *text = json_string_value(json_object_get(metadata, key));
    return arena_keep_json(json_loads(text ? text : otherwise, 0, NULL));
}

/* Into `numbers`, or if that is NULL into `strings`. */
static bool read_list(const json_t *metadata, const char *key, Numbers *numbers, Strings *strings) {
    json_t *list = list_in(metadata, key, "[]"), *item;
    size_t i;
    json_array_foreach (list, i, item)
        if (numbers && json_is_number(item))
            numbers_append(numbers, json_number_value(item));
        else if (strings && json_is_string(item))
            strings_append(strings, json_string_value(item));
        else
            return false;
    return json_is_array(list);
}

static Status read_safetensors(Checkpoint *weights, const char *path, Error *error) {
    CheckpointInfo *info = &weights->info;
    weights->is_safetensors = true;
    json_t *metadata;
    TRY(safetensors_read(path, &weights->sections[SECTION_PARAMETERS], &metadata, error));
    info->config = text_in(metadata, "cohort.config");
    info->began_with = info->config ? release_of_config(info->config) : RELEASE_CURRENT;
    info->history = text_in(metadata, "cohort.history");
    json_t *shape = list_in(metadata, "cohort.shape", "[0, 0, 0]");
    json_t *fingerprints = list_in(metadata, "cohort.data_fingerprints", "[0, 0]");
    json_int_t train, val;
    if (json_unpack(shape, "[iii!]", &info->input.height, &info->input.width,
                    &info->input.channels) != 0 ||
        json_unpack(fingerprints, "[II!]", &train, &val) != 0 ||
        !read_list(metadata, "cohort.classes", NULL, &info->class_names) ||
        !read_list(metadata, "cohort.class_values", &info->class_values, NULL) ||
        !read_list(metadata, "cohort.mean", &info->mean, NULL) ||
        !read_list(metadata, "cohort.std", &info->std, NULL) || info->mean.count != info->std.count)
        return BAD_INPUT(error, "%s: its cohort.* metadata is damaged; export it again", path);
    info->train_fingerprint = (uint32_t)train;
    info->val_fingerprint = (uint32_t)val;
    return STATUS_OK;
}

Status weights_read(Checkpoint *checkpoint, const char *path, Error *error) {
    *checkpoint = (Checkpoint){0};
    const char *file = path_is_folder(path) ? path_in_folder(path, "model.safetensors") : path;
    if (file != path && access(file, F_OK) != 0) {
        const char *pickle = path_in_folder(path, "pytorch_model.bin");
        if (access(pickle, F_OK) == 0)
            return refuse_pickle(pickle, arena_keep(text_for_shell(file)), error);
        return BAD_INPUT(error,
                         "%s is a folder with no model.safetensors; name a model's folder from "
                         "the hub, or a file of weights",
                         path);
    }
    TRY(hdf5_recognise(path) ? read_hdf5(checkpoint, path, true, error)
                             : read_safetensors(checkpoint, file, error));
    if (!checkpoint->sections[SECTION_PARAMETERS].count)
        return BAD_INPUT(error, "%s holds no parameters; is it the right file?", path);
    checkpoint_ship(checkpoint);
    strip_wrappers(checkpoint);
    return STATUS_OK;
}

void metadata_put(json_t *metadata, const char *name, json_t *value) {
    if (value && !json_is_string(value))
        value = json_string(arena_keep(json_dumps(arena_keep_json(value), JSON_ENCODE_ANY)));
    json_object_set_new(metadata, arena_text("cohort.%s", name), value);
}

json_t *weights_metadata(const CheckpointInfo *info) {
    json_t *metadata = arena_keep_json(json_pack("{s:s}", "cohort.version", COHORT_VERSION));
    Shape in = info->input;
    json_int_t train = info->train_fingerprint, val = info->val_fingerprint;
    metadata_put(metadata, "config", info->config ? text_as_json(info->config) : NULL);
    metadata_put(metadata, "classes", strings_as_json(&info->class_names));
    if (info->class_values.count)
        metadata_put(metadata, "class_values", numbers_as_json(&info->class_values));
    metadata_put(metadata, "history", info->history ? text_as_json(info->history) : NULL);
    metadata_put(metadata, "shape", json_pack("[iii]", in.height, in.width, in.channels));
    metadata_put(metadata, "mean", numbers_as_json(&info->mean));
    metadata_put(metadata, "std", numbers_as_json(&info->std));
    metadata_put(metadata, "data_fingerprints", train ? json_pack("[II]", train, val) : NULL);
    return metadata;
}
