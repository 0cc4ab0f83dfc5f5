#include "base/arena.h"
#include "base/text.h"
#include "io/files.h"
#include "io/outputs.h"
#include "io/weights/pickle.h"
#include "io/weights/safetensors.h"
#include "io/weights/tensors.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "safetensors are little-endian");

enum { LENGTH_BYTES = 8, MAX_HEADER_BYTES = 16 << 20 };

static double from_half(uint64_t bits) {
    int exponent = (int)(bits >> 10 & 31), fraction = (int)(bits & 1023);
    double size = exponent == 31 ? INFINITY
                  : exponent     ? ldexp(1024 + fraction, exponent - 25)
                                 : ldexp(fraction, -24);
    return bits >> 15 ? -size : size;
}

/* It is the upper byte of a float16. */
static double from_float8_e5m2(uint64_t bits) {
    return from_half(bits << 8);
}

/* PyTorch's float8_e4m3fn, which has no infinity and one NaN. */
static double from_float8_e4m3(uint64_t bits) {
    int exponent = (int)(bits >> 3 & 15), fraction = (int)(bits & 7);
    double size = (bits & 127) == 127 ? NAN
                  : exponent          ? ldexp(8 + fraction, exponent - 10)
                                      : ldexp(fraction, -9);
    return bits >> 7 ? -size : size;
}

static double from_bfloat(uint64_t bits) {
    union {
        uint32_t bits;
        float value;
    } single = {.bits = (uint32_t)bits << 16};
    return single.value;
}

static double from_unsigned(uint64_t bits) {
    return (double)bits;
}

typedef struct {
    const char *name;
    int bytes;
    ElementType type;
    double (*widen)(uint64_t bits); /* NULL if the bytes are already those of `type` */
} Dtype;

static const Dtype DTYPES[] = {
    {"F64", 8, ELEMENT_F64, NULL},
    {"F32", 4, ELEMENT_F32, NULL},
    {"F16", 2, ELEMENT_F32, from_half},
    {"BF16", 2, ELEMENT_F32, from_bfloat},
    {"I64", 8, ELEMENT_I64, NULL},
    {"I32", 4, ELEMENT_I64, from_unsigned},
    {"I16", 2, ELEMENT_I64, from_unsigned},
    {"I8", 1, ELEMENT_I64, from_unsigned},
    {"U64", 8, ELEMENT_I64, NULL},
    {"U32", 4, ELEMENT_I64, from_unsigned},
    {"U16", 2, ELEMENT_I64, from_unsigned},
    {"U8", 1, ELEMENT_I64, from_unsigned},
    {"BOOL", 1, ELEMENT_I64, from_unsigned},
    {"F8_E5M2", 1, ELEMENT_F32, from_float8_e5m2},
    {"F8_E4M3", 1, ELEMENT_F32, from_float8_e4m3},
};

typedef struct {
    const char *name;
    const Dtype *dtype;
    int rank, shape[MAX_RANK];
    int64_t begin, end; /* among the bytes after the header */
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

static Status parse_shape(const Reader *reader, const json_t *shape, Entry *entry) {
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

static Status parse_entry(const Reader *reader, json_t *description, Entry *entry) {
    const char *dtype;
    json_t *shape;
    json_int_t begin, end;
    if (json_unpack(description, "{s:s, s:o, s:[II!]}", "dtype", &dtype, "shape", &shape,
                    "data_offsets", &begin, &end) != 0 ||
        begin < 0 || end < begin)
        return malformed(reader, entry->name, "needs a dtype, a shape and two rising offsets");
    entry->begin = begin;
    entry->end = end;
    for (int i = 0; i < COUNT_OF(DTYPES); i++)
        if (strcmp(DTYPES[i].name, dtype) == 0)
            entry->dtype = &DTYPES[i];
    if (!entry->dtype)
        return BAD_INPUT(reader->error, "%s: %s has the type %s, which is not read; save it as F32",
                         reader->path, entry->name, dtype);
    return parse_shape(reader, shape, entry);
}

static int compare_places(const void *first, const void *second) {
    const Entry *a = first, *b = second;
    if (a->begin != b->begin)
        return a->begin < b->begin ? -1 : 1;
    return (a->end > b->end) - (a->end < b->end); /* an empty tensor comes first */
}

/* Leaves the entries in the file's order, once they are known to fill it exactly. */
static Status parse_entries(const Reader *reader, json_t *header, Entry *entries) {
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
    return end == reader->bytes_left ? STATUS_OK
                                     : malformed(reader, "the file", "goes on past its tensors");
}

/* In place, from the end, where the wide values cannot overtake the narrow ones. */
static void widen(Array *array, const Dtype *dtype) {
    double range = ldexp(1, 8 * dtype->bytes);
    bool twos_complement = dtype->name[0] == 'I';
    for (size_t i = array_size(array); i-- > 0;) {
        uint64_t bits = 0;
        memcpy(&bits, (char *)array->data + i * dtype->bytes, dtype->bytes);
        double value = dtype->widen(bits);
        array_set(array, i, twos_complement && value >= range / 2 ? value - range : value);
    }
}

static Status read_tensor(const Reader *reader, const Entry *entry, Arrays *arrays) {
    Array array = array_create(entry->name, entry->dtype->type, entry->rank, entry->shape);
    arrays_append(arrays, array);
    size_t bytes = entry->end - entry->begin;
    if (fread(array.data, 1, bytes, reader->file) != bytes)
        return malformed(reader, entry->name, "cannot be read");
    if (entry->dtype->widen)
        widen(&array, entry->dtype);
    /* A state dict that was cast to float16 has overflowed counters, which no result uses. */
    if (text_ends_with(entry->name, ".num_batches_tracked") && !array_is_finite(&array))
        memset(array.data, 0, array_bytes(&array));
    return array_check_finite(&array, entry->name, reader->path, reader->error);
}

static Status read_contents(Reader *reader, Arrays *arrays, json_t **metadata) {
    json_t *header = NULL;
    TRY(read_header(reader, &header));
    TRY(take_metadata(reader, header, metadata));
    size_t count = json_object_size(header);
    Entry *entries = arena_allocate(count, sizeof *entries);
    TRY(parse_entries(reader, header, entries));
    for (size_t i = 0; i < count; i++)
        TRY(read_tensor(reader, &entries[i], arrays));
    return STATUS_OK;
}

Status safetensors_read(const char *path, Arrays *arrays, json_t **metadata, Error *error) {
    *metadata = NULL;
    struct stat facts;
    output_note_read(path);
    FILE *file = stat(path, &facts) == 0 ? fopen(path, "rb") : NULL;
    if (!file)
        return file_cannot_open(path, error);
    Status status = read_contents(&(Reader){file, facts.st_size, path, error}, arrays, metadata);
    fclose(file);
    return status;
}
