/* The binary files of CIFAR-10 and CIFAR-100, one at a time or as the folder that they come in. A
 * record is one or two label bytes, of which the last counts, then red, green and blue planes. */
#include "base/arena.h"
#include "base/memory.h"
#include "base/text.h"
#include "data/formats/format.h"
#include "data/formats/image_files.h"
#include "io/files.h"
#include "io/outputs.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SIDE = 32,
    PLANE = SIDE * SIDE,
    PIXELS = 3 * PLANE,
    MAX_FILES = 5,
    MAX_NAMES_BYTES = 1 << 16
};

typedef struct {
    const char *train[MAX_FILES], *test[MAX_FILES], *names;
    int record_bytes, classes;
} Edition;

static const Edition editions[] = {
    {{"data_batch_1.bin", "data_batch_2.bin", "data_batch_3.bin", "data_batch_4.bin",
      "data_batch_5.bin"},
     {"test_batch.bin"},
     "batches.meta.txt",
     1 + PIXELS,
     10},
    {{"train.bin"}, {"test.bin"}, "fine_label_names.txt", 2 + PIXELS, 100},
};

typedef struct {
    const Edition *edition;
    int count;
    FILE *files[MAX_FILES];
    int64_t ends[MAX_FILES]; /* the records in this file and those before it */
} Reader;

/* The files have no header. A file's size tells its edition; if it is damaged, its name may. */
static const Edition *find_edition(const Probe *probe) {
    for (const Edition *edition = editions; edition < editions + COUNT_OF(editions); edition++)
        if (probe->is_folder ? folder_has_file(probe->path, edition->train[0]) ||
                                   folder_has_file(probe->path, edition->test[0])
                             : probe->size && probe->size % edition->record_bytes == 0 &&
                                   (!probe->is_text || text_ends_with(probe->path, ".bin")))
            return edition;
    return !probe->is_folder && text_ends_with(probe->path, ".bin") ? editions : NULL;
}

static bool recognises(const Probe *probe) {
    return find_edition(probe);
}

static Status add_file(Reader *reader, const char *path, Error *error) {
    output_note_read(path);
    FILE *file = reader->files[reader->count] = fopen(path, "rb");
    struct stat about;
    if (!file || fstat(fileno(file), &about) != 0)
        return BAD_INPUT(error, "cannot open %s: %s; get the whole set again", path,
                         strerror(errno));
    if (about.st_size == 0 || about.st_size % reader->edition->record_bytes != 0)
        return BAD_INPUT(error,
                         "%s is cut short or not CIFAR's: its %lld bytes are no whole number of "
                         "records (3073 bytes for CIFAR-10, 3074 for CIFAR-100); get it again",
                         path, (long long)about.st_size);
    int64_t before = reader->count ? reader->ends[reader->count - 1] : 0;
    reader->ends[reader->count++] = before + about.st_size / reader->edition->record_bytes;
    return STATUS_OK;
}

/* Reads `size` bytes from a record's label on. */
static Status read_record(const Source *source, int index, uint8_t *bytes, size_t size,
                          Error *error) {
    const Reader *reader = source->state;
    int file = 0, record_bytes = reader->edition->record_bytes;
    while (index >= reader->ends[file])
        file++;
    off_t end = (index - (file ? reader->ends[file - 1] : 0) + 1) * record_bytes;
    if (pread(fileno(reader->files[file]), bytes, size, end - PIXELS - 1) == (ssize_t)size)
        return STATUS_OK;
    error_set(error, "it cannot be read; check the file and its disk");
    return source_blame(source, index, error);
}

static Status read_names(Source *source, const char *folder, const char *name, Error *error) {
    if (!folder_has_file(folder, name))
        return STATUS_OK;
    char *text = NULL, *rest;
    size_t size;
    TRY(file_read(arena_keep(path_join(folder, name)), MAX_NAMES_BYTES, &text, &size, error));
    for (char *line = strtok_r(arena_keep(text), "\r\n", &rest); line;
         line = strtok_r(NULL, "\r\n", &rest))
        strings_append(&source->class_names, line);
    return STATUS_OK;
}

static Status open_files(Source *source, const Probe *probe, Reader *reader, Error *error) {
    const Edition *edition = reader->edition;
    const char *const *names = source->validation ? edition->test : edition->train;
    const char *folder = probe->is_folder ? probe->path : dirname(arena_text("%s", probe->path));
    TRY(read_names(source, folder, edition->names, error));
    if (!probe->is_folder)
        return add_file(reader, probe->path, error);
    for (int i = 0; i < MAX_FILES && names[i]; i++)
        TRY(add_file(reader, arena_keep(path_join(folder, names[i])), error));
    return STATUS_OK;
}

static Status open_cifar(Source *source, const Probe *probe, Error *error) {
    Reader *reader = source->state = allocate(1, sizeof *reader);
    reader->edition = find_edition(probe);
    source->example = (Image){{SIDE, SIDE, 3}, SAMPLE_U8, NULL};
    TRY(open_files(source, probe, reader, error));
    TRY(source_set_count(source, reader->ends[reader->count - 1], error));
    for (int i = 0; i < source->count; i++) {
        uint8_t label;
        TRY(read_record(source, i, &label, 1, error));
        if (label >= reader->edition->classes) {
            error_set(error, "its label is %d, past the last of CIFAR-%d; is it the right file?",
                      label, reader->edition->classes);
            return source_blame(source, i, error);
        }
        TRY(source_set_label(source, i, label, error));
    }
    return STATUS_OK;
}

static Status read_cifar(Source *source, int first, int count, void *samples, Error *error) {
    uint8_t record[1 + PIXELS], *sample = samples;
    for (int i = first; i < first + count; i++) {
        TRY(read_record(source, i, record, sizeof record, error));
        for (const uint8_t *red = record + 1; red < record + 1 + PLANE; red++) {
            *sample++ = red[0];
            *sample++ = red[PLANE];
            *sample++ = red[PLANE + PLANE];
        }
    }
    return STATUS_OK;
}

static void close_cifar(void *state) {
    Reader *reader = state;
    for (int i = 0; i < MAX_FILES && reader->files[i]; i++)
        fclose(reader->files[i]);
    free(reader);
}

const Format cifar_format = {recognises, open_cifar, read_cifar, close_cifar};
