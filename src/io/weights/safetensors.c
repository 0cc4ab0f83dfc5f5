/* The safetensors format: the length of a JSON header, the header, then the tensors' bytes. */
#include "base/arena.h"
#include "base/text.h"
#include "io/outputs.h"
#include "io/weights/checkpoint_format.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "safetensors are little-endian");

enum { LENGTH_BYTES = 8, MAX_HEADER_BYTES = 16 << 20 };

typedef struct {
    const char *name;
    int bytes;
    ElementType type;  /* that it is read as */
    int fraction_bits; /* of a float that is narrower than that */
} Dtype;

/* The first three are written, the widest first, which aligns them for readers that map the file.
 */
enum { WRITTEN_DTYPES = 3 };
static const Dtype DTYPES[] = {
    {"I64", 8, ELEMENT_I64, 0},     {"F64", 8, ELEMENT_F64, 0},  {"F32", 4, ELEMENT_F32, 0},
    {"F16", 2, ELEMENT_F32, 10},    {"BF16", 2, ELEMENT_F32, 7}, {"F8_E5M2", 1, ELEMENT_F32, 2},
    {"F8_E4M3", 1, ELEMENT_F32, 3}, {"I32", 4, ELEMENT_I64, 0},  {"I16", 2, ELEMENT_I64, 0},
    {"I8", 1, ELEMENT_I64, 0},      {"U64", 8, ELEMENT_I64, 0},  {"U32", 4, ELEMENT_I64, 0},
    {"U16", 2, ELEMENT_I64, 0},     {"U8", 1, ELEMENT_I64, 0},   {"BOOL", 1, ELEMENT_I64, 0},
};

/* A narrow float has IEEE 754's sign, exponent and fraction. */
static double value_of(uint64_t bits, const Dtype *dtype) {
    uint64_t sign = 1ull << (8 * dtype->bytes - 1), magnitude = bits & (sign - 1);
    if (dtype->type == ELEMENT_I64)
        return dtype->name[0] == 'I' ? (double)magnitude - (double)(bits & sign) : (double)bits;
    int width = dtype->fraction_bits, one = 1 << width, top = (int)((sign - 1) >> width);
    int exponent = (int)(magnitude >> width), fraction = (int)(magnitude % one);
    /* PyTorch's float8_e4m3fn has no infinity, and only one NaN. */
    if (width == 3 ? magnitude == sign - 1 : exponent == top)
        return NAN;
    double size =
        ldexp(exponent ? one + fraction : fraction, max_int(exponent, 1) - top / 2 - width);
    return bits & sign ? -size : size;
}

typedef struct {
    const char *name;
    const Dtype *dtype;
    int rank, shape[MAX_RANK];
    json_int_t begin, end; /* among the bytes after the header */
} Entry;

typedef struct {
    FILE *file;
    int64_t bytes_left;
    const char *path;
    Error *error;
} Reader;

static Status malformed(const Reader *reader, const char *subject, const char *problem) {
    return BAD_INPUT(reader->error, "%s: %s %s; download or save the file again", reader->path,
                     subject, problem);
}

static Status read_header(Reader *reader, json_t **header) {
    unsigned char start[LENGTH_BYTES + 1] = {0};
    if (fread(start, 1, sizeof start, reader->file) != sizeof start || start[LENGTH_BYTES] != '{') {
        bool zipped = memcmp(start, "PK\3\4", 4) == 0, pickled = start[0] == 0x80 && start[1] <= 5;
        if (zipped || pickled)
            return refuse_pickle(reader->path, file_unused_name("weights", ".safetensors"),
                                 reader->error);
        if (memcmp(start, "version h", sizeof start) == 0)
            return BAD_INPUT(reader->error,
                             "%s is a Git LFS pointer, and not the weights; run `git lfs pull`, or "
                             "use download-weights.sh",
                             reader->path);
        return BAD_INPUT(reader->error, "%s is neither safetensors nor HDF5; is it the right file?",
                         reader->path);
    }
    uint64_t length;
    memcpy(&length, start, sizeof length);
    if (length > MAX_HEADER_BYTES)
        return malformed(reader, "the header", "is over the limit of 16 MiB");
    reader->bytes_left -= LENGTH_BYTES + (int64_t)length;
    char *text = arena_allocate(length, 1);
    if (fseek(reader->file, LENGTH_BYTES, SEEK_SET) != 0 ||
        fread(text, 1, length, reader->file) != length)
        return malformed(reader, "the header", "is cut short");
    json_error_t problem;
    *header = arena_keep_json(json_loadb(text, length, JSON_REJECT_DUPLICATES, &problem));
    return *header ? STATUS_OK : malformed(reader, "the header is not valid JSON:", problem.text);
}

static Status take_metadata(const Reader *reader, json_t *header, json_t **metadata) {
    json_t *found = json_object_get(header, "__metadata__"), *value;
    bool valid = !found || json_is_null(found) || json_is_object(found);
    const char *key;
    json_object_foreach (found, key, value)
        valid = valid && json_is_string(value);
    if (!valid)
        return malformed(reader, "__metadata__", "must hold strings alone");
    *metadata = json_is_object(found) ? arena_keep_json(json_incref(found)) : NULL;
    json_object_del(header, "__metadata__");
    return STATUS_OK;
}

static Status parse_entry(const Reader *reader, json_t *description, Entry *entry) {
    const char *dtype;
    json_t *shape;
    if (json_unpack(description, "{s:s, s:o, s:[II!]}", "dtype", &dtype, "shape", &shape,
                    "data_offsets", &entry->begin, &entry->end) != 0 ||
        entry->begin < 0 || entry->end < entry->begin)
        return malformed(reader, entry->name, "needs a dtype, a shape and two rising offsets");
    for (int i = 0; i < COUNT_OF(DTYPES); i++)
        if (strcmp(DTYPES[i].name, dtype) == 0)
            entry->dtype = &DTYPES[i];
    if (!entry->dtype)
        return BAD_INPUT(reader->error, "%s: %s has the type %s, which is not read; save it as F32",
                         reader->path, entry->name, dtype);
    if (!json_is_array(shape) || json_array_size(shape) > MAX_RANK)
        return malformed(reader, entry->name, "needs a shape of at most 4 axes");
    int64_t size = 1;
    for (; entry->rank < (int)json_array_size(shape); entry->rank++) {
        const json_t *item = json_array_get(shape, entry->rank);
        json_int_t length = json_is_integer(item) ? json_integer_value(item) : -1;
        if (length < 0)
            return malformed(reader, entry->name, "has a shape that is not whole numbers");
        if (length > MAX_TENSOR_SIZE || size * length > MAX_TENSOR_SIZE)
            return malformed(reader, entry->name, "is over the limit of 2^29 values");
        size *= length;
        entry->shape[entry->rank] = (int)length;
    }
    if (entry->end - entry->begin != size * entry->dtype->bytes)
        return malformed(reader, entry->name, "has a size that disagrees with its shape");
    return STATUS_OK;
}

static int compare_places(const void *first, const void *second) {
    const Entry *a = first, *b = second;
    if (a->begin != b->begin)
        return a->begin < b->begin ? -1 : 1;
    return (a->end > b->end) - (a->end < b->end); /* an empty tensor comes first */
}

static Status read_tensor(const Reader *reader, const Entry *entry, Arrays *arrays) {
    Array array = array_create(entry->name, entry->dtype->type, entry->rank, entry->shape);
    arrays_append(arrays, array);
    size_t bytes = entry->end - entry->begin;
    if (fread(array.data, 1, bytes, reader->file) != bytes)
        return malformed(reader, entry->name, "cannot be read");
    /* Widened in place, from the end, where the wide values cannot overtake the narrow ones. */
    for (size_t i = bytes < array_bytes(&array) ? array_size(&array) : 0; i-- > 0;) {
        uint64_t bits = 0;
        memcpy(&bits, (char *)array.data + i * entry->dtype->bytes, entry->dtype->bytes);
        array_set(&array, i, value_of(bits, entry->dtype));
    }
    /* A state dict that was cast to float16 has overflowed counters, which no result uses. */
    if (text_ends_with(entry->name, ".num_batches_tracked") && !array_is_finite(&array))
        memset(array.data, 0, array_bytes(&array));
    return array_check_finite(&array, entry->name, reader->path, reader->error);
}

/* In the file's order, once the entries are known to fill it exactly. */
static Status read_tensors(const Reader *reader, json_t *header, Arrays *arrays) {
    Entry *entries = arena_allocate(json_object_size(header), sizeof *entries);
    const char *name;
    json_t *description;
    size_t count = 0;
    json_object_foreach (header, name, description) {
        entries[count].name = name;
        TRY(parse_entry(reader, description, &entries[count++]));
    }
    qsort(entries, count, sizeof *entries, compare_places);
    int64_t end = 0;
    for (size_t i = 0; i < count; end = entries[i++].end) {
        if (entries[i].begin != end)
            return malformed(reader, entries[i].name,
                             entries[i].begin < end ? "overlaps another tensor" : "follows a hole");
        if (entries[i].end > reader->bytes_left)
            return malformed(reader, entries[i].name, "is cut short");
    }
    if (end != reader->bytes_left)
        return malformed(reader, "the file", "goes on past its tensors");
    for (size_t i = 0; i < count; i++)
        TRY(read_tensor(reader, &entries[i], arrays));
    return STATUS_OK;
}

Status safetensors_read(const char *path, Arrays *arrays, json_t **metadata, Error *error) {
    *metadata = NULL;
    struct stat facts;
    output_note_read(path);
    SCOPED(stream_release) FILE *file = stat(path, &facts) == 0 ? fopen(path, "rb") : NULL;
    if (!file)
        return file_cannot_open(path, error);
    Reader reader = {file, facts.st_size, path, error};
    json_t *header = NULL;
    TRY(read_header(&reader, &header));
    TRY(take_metadata(&reader, header, metadata));
    return read_tensors(&reader, header, arrays);
}

Status safetensors_write(const char *path, const Arrays *arrays, json_t *metadata, Error *error) {
    json_t *header = arena_keep_json(json_pack("{s:O}", "__metadata__", metadata));
    Array *ordered = arena_allocate(arrays->count, sizeof *ordered), *next = ordered;
    json_int_t end = 0;
    for (const Dtype *dtype = DTYPES; dtype < DTYPES + WRITTEN_DTYPES; dtype++)
        for (int i = 0; i < arrays->count; i++) {
            const Array *array = &arrays->items[i];
            if (array->type != dtype->type)
                continue;
            json_int_t begin = end;
            end += (json_int_t)array_bytes(array);
            json_object_set_new_nocheck(header, array->name,
                                        json_pack("{s:s, s:o, s:[II]}", "dtype", dtype->name,
                                                  "shape", array_shape_json(array), "data_offsets",
                                                  begin, end));
            *next++ = *array;
        }
    const char *text = arena_keep(json_dumps(header, JSON_COMPACT));
    if (!text)
        return BAD_INPUT(error, "%s: a tensor's name is not UTF-8; rename it", path);
    FILE *file;
    TRY(file_create(path, &file, error));
    uint64_t length = (strlen(text) + 7) / 8 * 8;
    fwrite(&length, sizeof length, 1, file);
    fprintf(file, "%-*s", (int)length, text);
    for (const Array *array = ordered; array < next; array++)
        fwrite(array->data, 1, array_bytes(array), file);
    return file_close(path, file, error);
}
