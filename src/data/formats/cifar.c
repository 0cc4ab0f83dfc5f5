/* The binary files of CIFAR-10 and CIFAR-100, one at a time or as the folder that they come in. A
 * record is one or two label bytes, of which the last counts, then red, green and blue planes. */
#include "data/formats/source.h"
#include "data/labels/class_names.h"
#include "io/outputs.h"

#include <assert.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SIDE = 32, PLANE = SIDE * SIDE, PIXELS = 3 * PLANE, MAX_FILES = 5 };

typedef struct {
    const char *train, *test, *names; /* a ? stands for the number of a file, from 1 */
    int record_bytes, classes;
} Edition;

static const Edition editions[] = {
    {"data_batch_?.bin", "test_batch.bin", "batches.meta.txt", 1 + PIXELS, 10},
    {"train.bin", "test.bin", "fine_label_names.txt", 2 + PIXELS, 100},
};

typedef struct {
    const Edition *edition;
    FILE *files[MAX_FILES];
    int64_t starts[MAX_FILES + 1]; /* the records before each file */
} Reader;

static const char *numbered(const char *name, int file) {
    return arena_keep(text_replace(name, "?", arena_text("%d", file + 1)));
}

/* The files have no header. A file's size tells its edition; if it is damaged, its name may. */
static const Edition *find_edition(const Probe *probe) {
    for (const Edition *edition = editions; edition < editions + COUNT_OF(editions); edition++)
        if (probe->is_folder ? folder_has_file(probe->path, numbered(edition->train, 0)) ||
                                   folder_has_file(probe->path, edition->test)
                             : probe->size && probe->size % edition->record_bytes == 0 &&
                                   (!probe->is_text || text_ends_with(probe->path, ".bin")))
            return edition;
    return !probe->is_folder && text_ends_with(probe->path, ".bin") ? editions : NULL;
}

static bool recognises(const Probe *probe) {
    return find_edition(probe);
}

static Status open_file(Reader *reader, int index, const char *path, Error *error) {
    output_note_read(path);
    FILE *file = reader->files[index] = fopen(path, "rb");
    struct stat about;
    if (!file || fstat(fileno(file), &about) != 0)
        return file_cannot_open(path, error);
    if (about.st_size == 0 || about.st_size % reader->edition->record_bytes != 0)
        return BAD_INPUT(error,
                         "%s is cut short or not CIFAR's: its %lld bytes are no whole number of "
                         "records (3073 bytes for CIFAR-10, 3074 for CIFAR-100); get it again",
                         path, (long long)about.st_size);
    reader->starts[index + 1] =
        reader->starts[index] + about.st_size / reader->edition->record_bytes;
    return STATUS_OK;
}

/* Reads `size` bytes from a record's label on. */
static Status read_record(const Source *source, int index, uint8_t *bytes, size_t size,
                          Error *error) {
    const Reader *reader = source->state;
    int file = 0;
    while (index >= reader->starts[file + 1])
        file++;
    off_t end = (index - reader->starts[file] + 1) * reader->edition->record_bytes;
    if (pread(fileno(reader->files[file]), bytes, size, end - PIXELS - 1) == (ssize_t)size)
        return STATUS_OK;
    return BAD_EXAMPLE(source, index, error, "it cannot be read; check the file and its disk");
}

static Status open_cifar(Source *source, const Probe *probe, Error *error) {
    Reader *reader = source->state = allocate(1, sizeof *reader);
    const Edition *edition = reader->edition = find_edition(probe);
    assert(edition); /* as it was recognised */
    const char *path = probe->path, *name = source->validation ? edition->test : edition->train;
    const char *folder = probe->is_folder ? path : folder_above(path);
    if (folder_has_file(folder, edition->names))
        TRY(class_names_read(&source->class_names, path_in_folder(folder, edition->names), error));
    int files = probe->is_folder && strchr(name, '?') ? MAX_FILES : 1;
    for (int i = 0; i < files; i++)
        TRY(open_file(reader, i, probe->is_folder ? path_in_folder(path, numbered(name, i)) : path,
                      error));
    source->example = (Image){{SIDE, SIDE, 3}, SAMPLE_U8, NULL};
    TRY(source_set_count(source, reader->starts[files], error));
    int classes = source->class_names.count ? source->class_names.count : edition->classes;
    for (int i = 0; i < source->count; i++) {
        uint8_t label;
        TRY(read_record(source, i, &label, 1, error));
        if (label >= min_int(classes, edition->classes))
            return BAD_EXAMPLE(source, i, error,
                               "its label is %d, past the last of CIFAR-%d; is it the right file?",
                               label, classes);
        source->labels[i] = label;
    }
    return STATUS_OK;
}

static Status read_cifar(Source *source, int first, int count, void *samples, Error *error) {
    uint8_t record[1 + PIXELS], *sample = samples;
    for (int i = first; i < first + count; i++) {
        TRY(read_record(source, i, record, sizeof record, error));
        for (int pixel = 0; pixel < PLANE; pixel++)
            for (int c = 0; c < 3; c++)
                *sample++ = record[1 + c * PLANE + pixel];
    }
    return STATUS_OK;
}

static void close_cifar(void *state) {
    Reader *reader = state;
    for (int i = 0; i < MAX_FILES && reader->files[i]; i++)
        fclose(reader->files[i]);
}

const Format cifar_format = {recognises, open_cifar, read_cifar, close_cifar};
