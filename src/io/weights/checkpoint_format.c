/* How a CheckpointInfo is stored. One table reads, writes and frees it. */
#include "io/weights/checkpoint_format.h"

#include "base/arena.h"
#include "base/memory.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

/* The first three are attributes of the root. RELEASE is the writer's, which no reader needs. */
typedef enum { INT, UINT32, DOUBLE, TEXT, STRINGS, NUMBERS, HASHES, SHAPE, RELEASE } FieldType;

typedef struct {
    const char *name;
    FieldType type;
    size_t offset;
    bool is_optional; /* written only if it is not 0 or empty */
} Field;

#define AT(member) offsetof(CheckpointInfo, member)
static const Field FIELDS[] = {
    {"step", INT, AT(step), false},
    {"total_steps", INT, AT(total_steps), false},
    {"epoch", DOUBLE, AT(epoch), false},
    {"best_top1", DOUBLE, AT(best_top1), false},
    {"train_fingerprint", UINT32, AT(train_fingerprint), false},
    {"val_fingerprint", UINT32, AT(val_fingerprint), false},
    {"init_fingerprint", UINT32, AT(init_fingerprint), true},
    {"evaluation_due", INT, AT(evaluation_due), true},
    {"fresh_statistics", INT, AT(fresh_statistics), true},
    {"in_bf16", INT, AT(in_bf16), true},
    {"/config", TEXT, AT(config), false},
    {"/cohort_version", RELEASE, 0, false},
    {"/classes", STRINGS, AT(class_names), false},
    {"/score_sums", NUMBERS, AT(score_sums), false},
    {"/pretrained", STRINGS, AT(pretrained), true},
    {"/trained_on", HASHES, AT(trained_on), true},
    {"/best", NUMBERS, AT(best), true},
    {"/preprocessing/shape", SHAPE, AT(input), false},
    {"/preprocessing/history", TEXT, AT(history), true},
    {"/class_values", NUMBERS, AT(class_values), true},
    {"/preprocessing/mean", NUMBERS, AT(mean), false},
    {"/preprocessing/std", NUMBERS, AT(std), false},
};

static hid_t attribute_type(FieldType type) {
    return type == DOUBLE ? H5T_NATIVE_DOUBLE : type == INT ? H5T_NATIVE_INT : H5T_NATIVE_UINT32;
}

static Status read_field(hid_t file, const Field *field, void *value, Error *error) {
    const char *name = field->name;
    bool is_attribute = field->type <= DOUBLE;
    bool is_there = is_attribute ? H5Aexists(file, name) != 0 : hdf5_has(file, name);
    if (field->type == RELEASE || (field->is_optional && !is_there))
        return STATUS_OK;
    if (is_attribute)
        return hdf5_read_attribute(file, name, attribute_type(field->type), value, error);
    if (field->type == STRINGS)
        return hdf5_read_strings(file, name, value, error);
    if (field->type == TEXT) {
        SCOPED(strings_free) Strings texts = {0};
        TRY(hdf5_read_strings(file, name, &texts, error));
        *(char **)value = format_text("%s", texts.count ? texts.items[0] : "");
        return STATUS_OK;
    }
    SCOPED(array_free) Array array = {0};
    TRY(read_array(file, name, &array, error));
    const int64_t *whole = array.data;
    if (field->type == NUMBERS) {
        for (size_t i = 0; i < array_size(&array); i++)
            numbers_append(value, array_get(&array, i));
    } else if (array.type != ELEMENT_I64 || (field->type == SHAPE && array_size(&array) != 3)) {
        return hdf5_damaged(file, name, error);
    } else if (field->type == SHAPE) {
        *(Shape *)value = (Shape){(int)whole[0], (int)whole[1], (int)whole[2]};
    } else {
        *(Hashes *)value = hashes_from(array.data, (int)array_size(&array));
        array.data = NULL;
    }
    return STATUS_OK;
}

Status info_read(hid_t file, CheckpointInfo *info, Error *error) {
    for (const Field *field = FIELDS; field < FIELDS + COUNT_OF(FIELDS); field++)
        TRY(read_field(file, field, (char *)info + field->offset, error));
    info->began_with = release_of_config(info->config);
    return STATUS_OK;
}

static bool write_list(hid_t file, const Field *field, hid_t type, const void *items,
                       hsize_t count) {
    return (field->is_optional && !count) || hdf5_write(file, field->name, type, 1, &count, items);
}

static bool write_field(hid_t file, const Field *field, const void *value) {
    const Strings *strings = value;
    const Numbers *numbers = value;
    const Hashes *hashes = value;
    char *text = field->type == TEXT ? *(char *const *)value : COHORT_VERSION;
    switch (field->type) {
    case TEXT:
    case RELEASE:
        return (field->is_optional && !text) ||
               hdf5_write_strings(file, field->name, &(Strings){(char *[]){text ? text : ""}, 1},
                                  0);
    case STRINGS:
        return (field->is_optional && !strings->count) ||
               hdf5_write_strings(file, field->name, strings, 1);
    case NUMBERS:
        return write_list(file, field, H5T_NATIVE_DOUBLE, numbers->values, numbers->count);
    case HASHES:
        return write_list(file, field, H5T_NATIVE_INT64, hashes->values, hashes->count);
    case SHAPE:
        return write_list(file, field, H5T_NATIVE_INT, value, 3);
    default:
        return (field->is_optional && !*(const uint32_t *)value) ||
               hdf5_write_attribute(file, field->name, attribute_type(field->type), value);
    }
}

bool info_write(hid_t file, const CheckpointInfo *info) {
    bool written = true;
    for (const Field *field = FIELDS; written && field < FIELDS + COUNT_OF(FIELDS); field++)
        written = hdf5_create_groups(file, field->name) &&
                  write_field(file, field, (const char *)info + field->offset);
    return written;
}

void info_free(CheckpointInfo *info) {
    for (const Field *field = FIELDS; field < FIELDS + COUNT_OF(FIELDS); field++) {
        void *value = (char *)info + field->offset;
        if (field->type == STRINGS)
            strings_free(value);
        else if (field->type == TEXT || field->type == NUMBERS || field->type == HASHES)
            free(*(void **)value); /* each begins with its memory */
    }
}

static uint32_t add_bytes(uint32_t crc, const void *bytes, size_t size) {
    return size ? crc32_z(crc, bytes, size) : crc;
}

static uint32_t add_text(uint32_t crc, const char *text) {
    return add_bytes(crc, text, strlen(text) + 1);
}

static uint32_t add_numbers(uint32_t crc, const Numbers *numbers) {
    crc = add_bytes(crc, &numbers->count, sizeof numbers->count);
    return add_bytes(crc, numbers->values, numbers->count * sizeof *numbers->values);
}

/* Stored files fix this order. An optional field adds nothing when it is missing. */
uint32_t info_checksum(const CheckpointInfo *info) {
    uint32_t crc = 0;
    for (const Field *field = FIELDS; !field->is_optional; field++)
        crc = add_bytes(crc, (const char *)info + field->offset, field->type == DOUBLE ? 8 : 4);
    crc = add_text(crc, info->config ? info->config : "");
    for (int i = 0; i < info->class_names.count; i++)
        crc = add_text(crc, info->class_names.items[i]);
    for (int i = 0; i < info->pretrained.count; i++)
        crc = add_text(crc, info->pretrained.items[i]);
    crc = add_bytes(crc, info->best.values, info->best.count * sizeof *info->best.values);
    crc = add_bytes(crc, info->trained_on.values, info->trained_on.count * sizeof(uint64_t));
    crc = info->history ? add_text(crc, info->history) : crc;
    crc = info->class_values.count ? add_numbers(crc, &info->class_values) : crc;
    crc = add_bytes(crc, &info->input, sizeof info->input);
    crc = add_numbers(crc, &info->score_sums);
    return add_numbers(add_numbers(crc, &info->mean), &info->std);
}

uint32_t array_checksum(const char *group, const Array *array) {
    uint32_t crc = add_text(add_text(0, group), array->name);
    crc = add_text(crc, element_name(array->type));
    crc = add_bytes(crc, array->shape, array->rank * sizeof *array->shape);
    return add_bytes(crc, array->data, array_bytes(array));
}
