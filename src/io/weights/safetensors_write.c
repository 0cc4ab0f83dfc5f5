#include "base/arena.h"
#include "io/files.h"
#include "io/weights/safetensors.h"

#include <string.h>

/* The widest come first, which aligns every tensor for readers that map the file. */
static const struct {
    ElementType type;
    const char *name;
} DTYPES[] = {{ELEMENT_I64, "I64"}, {ELEMENT_F64, "F64"}, {ELEMENT_F32, "F32"}};

static json_t *describe(const Array *array, const char *dtype, json_int_t begin) {
    json_t *shape = json_array();
    for (int axis = 0; axis < array->rank; axis++)
        json_array_append_new(shape, json_integer(array->shape[axis]));
    return json_pack("{s:s, s:o, s:[II]}", "dtype", dtype, "shape", shape, "data_offsets", begin,
                     begin + (json_int_t)array_bytes(array));
}

/* Also gives the arrays' indices in the file's order. */
static char *header_text(const Arrays *arrays, json_t *metadata, int *order) {
    json_t *header = arena_keep_json(json_pack("{s:O}", "__metadata__", metadata));
    json_int_t offset = 0;
    for (int kind = 0; kind < COUNT_OF(DTYPES); kind++)
        for (int i = 0; i < arrays->count; i++) {
            const Array *array = &arrays->items[i];
            if (array->type != DTYPES[kind].type)
                continue;
            json_object_set_new_nocheck(header, array->name,
                                        describe(array, DTYPES[kind].name, offset));
            offset += (json_int_t)array_bytes(array);
            *order++ = i;
        }
    return arena_keep(json_dumps(header, JSON_COMPACT));
}

Status safetensors_write(const char *path, const Arrays *arrays, json_t *metadata, Error *error) {
    int *order = arena_allocate(arrays->count, sizeof *order);
    const char *header = header_text(arrays, metadata, order);
    if (!header)
        return BAD_INPUT(error, "%s: a tensor's name is not UTF-8; rename it", path);
    FILE *file;
    TRY(file_create(path, &file, error));
    uint64_t length = (strlen(header) + 7) / 8 * 8;
    fwrite(&length, sizeof length, 1, file);
    fprintf(file, "%-*s", (int)length, header);
    for (int i = 0; i < arrays->count; i++)
        fwrite(arrays->items[order[i]].data, 1, array_bytes(&arrays->items[order[i]]), file);
    return file_close(path, file, error);
}
