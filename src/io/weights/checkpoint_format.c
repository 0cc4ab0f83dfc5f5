#include "io/weights/checkpoint_format.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

const char *const SECTION_GROUPS[SECTION_COUNT] = {
    "/parameters",  "/buffers",         "/optimizer",          "/ema/parameters",
    "/ema/buffers", "/precise_buffers", "/ema/precise_buffers"};

Attribute checkpoint_attribute(int index) {
    /* HDF5's types are not constants, so neither is this table. */
    const Attribute attributes[ATTRIBUTE_COUNT] = {
        {"step", H5T_NATIVE_INT, offsetof(CheckpointInfo, step)},
        {"total_steps", H5T_NATIVE_INT, offsetof(CheckpointInfo, total_steps)},
        {"epoch", H5T_NATIVE_DOUBLE, offsetof(CheckpointInfo, epoch)},
        {"best_top1", H5T_NATIVE_DOUBLE, offsetof(CheckpointInfo, best_top1)},
        {"train_fingerprint", H5T_NATIVE_UINT32, offsetof(CheckpointInfo, train_fingerprint)},
        {"val_fingerprint", H5T_NATIVE_UINT32, offsetof(CheckpointInfo, val_fingerprint)},
        {"init_fingerprint", H5T_NATIVE_UINT32, offsetof(CheckpointInfo, init_fingerprint)},
        {"evaluation_due", H5T_NATIVE_INT, offsetof(CheckpointInfo, evaluation_due)},
        {"fresh_statistics", H5T_NATIVE_INT, offsetof(CheckpointInfo, fresh_statistics)},
        {"in_bf16", H5T_NATIVE_INT, offsetof(CheckpointInfo, in_bf16)},
    };
    return attributes[index];
}

hid_t element_hdf5_type(ElementType type) {
    if (type == ELEMENT_I64)
        return H5T_NATIVE_INT64;
    return type == ELEMENT_F32 ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE;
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

uint32_t info_checksum(const CheckpointInfo *info) {
    uint32_t crc = 0;
    for (int i = 0; i < REQUIRED_ATTRIBUTES; i++) {
        Attribute attribute = checkpoint_attribute(i);
        crc = add_bytes(crc, (const char *)info + attribute.offset, H5Tget_size(attribute.type));
    }
    crc = add_text(crc, info->config ? info->config : "");
    for (int i = 0; i < info->class_names.count; i++)
        crc = add_text(crc, info->class_names.items[i]);
    for (int i = 0; i < info->pretrained.count; i++)
        crc = add_text(crc, info->pretrained.items[i]);
    crc = add_bytes(crc, info->best.values, info->best.count * sizeof *info->best.values);
    crc = add_bytes(crc, info->trained_on.values, info->trained_on.count * sizeof(uint64_t));
    crc = info->history ? add_text(crc, info->history) : crc;
    crc = info->class_values.count ? add_numbers(crc, &info->class_values) : crc;
    int input[] = {info->input.height, info->input.width, info->input.channels};
    crc = add_bytes(crc, input, sizeof input);
    crc = add_numbers(crc, &info->score_sums);
    return add_numbers(add_numbers(crc, &info->mean), &info->std);
}

uint32_t array_checksum(Section section, const Array *array) {
    uint32_t crc = add_text(add_text(0, SECTION_GROUPS[section]), array->name);
    crc = add_text(crc, element_name(array->type));
    crc = add_bytes(crc, array->shape, array->rank * sizeof *array->shape);
    return add_bytes(crc, array->data, array_bytes(array));
}

uint32_t weights_fingerprint(const Checkpoint *weights) {
    uint32_t sum = 0;
    for (Section section = SECTION_PARAMETERS; section <= SECTION_BUFFERS; section++)
        for (int i = 0; i < weights->sections[section].count; i++)
            sum += array_checksum(SECTION_PARAMETERS, &weights->sections[section].items[i]);
    return sum;
}

const char *section_name(Section section) {
    return SECTION_GROUPS[section] + 1;
}

static bool replace_section(Checkpoint *checkpoint, Section section, Section by) {
    Arrays *sections = checkpoint->sections;
    if (!sections[by].count)
        return false;
    arrays_free(&sections[section]);
    sections[section] = sections[by];
    sections[by] = (Arrays){0};
    return true;
}

bool checkpoint_ship(Checkpoint *checkpoint) {
    replace_section(checkpoint, SECTION_EMA_BUFFERS, SECTION_EMA_PRECISE_BUFFERS);
    return replace_section(checkpoint, SECTION_BUFFERS, SECTION_PRECISE_BUFFERS);
}

void checkpoint_free(Checkpoint *checkpoint) {
    free(checkpoint->info.config);
    strings_free(&checkpoint->info.class_names);
    strings_free(&checkpoint->info.pretrained);
    free(checkpoint->info.trained_on.values);
    numbers_free(&checkpoint->info.best);
    numbers_free(&checkpoint->info.score_sums);
    free(checkpoint->info.history);
    numbers_free(&checkpoint->info.class_values);
    numbers_free(&checkpoint->info.mean);
    numbers_free(&checkpoint->info.std);
    for (int section = 0; section < SECTION_COUNT; section++)
        arrays_free(&checkpoint->sections[section]);
    *checkpoint = (Checkpoint){0};
}
