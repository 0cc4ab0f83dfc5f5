/* MNIST's format, gzipped or not: two zero bytes, a type, a rank, big-endian sizes, the values. */
#include "base/arena.h"
#include "base/memory.h"
#include "data/formats/format.h"
#include "io/files.h"
#include "io/outputs.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum { UNSIGNED_BYTE = 8, LAST_TYPE = 14, MAX_IDX_RANK = 4, BEST_DEFLATE_RATIO = 1032 };

typedef struct {
    gzFile file;
    int rank;
    uint64_t sizes[MAX_IDX_RANK];
} Idx;

static bool recognises(const Probe *probe) {
    const unsigned char *head = probe->head;
    bool gzipped = head[0] == 0x1f && head[1] == 0x8b;
    return gzipped || (!head[0] && !head[1] && head[2] >= UNSIGNED_BYTE && head[2] <= LAST_TYPE &&
                       head[3] >= 1 && head[3] <= MAX_IDX_RANK);
}

static Status cut_short(const char *path, Error *error) {
    return BAD_INPUT(error, "%s is damaged, or holds less than its header promises; get it again",
                     path);
}

static Status read_header(Idx *idx, const char *path, Error *error) {
    struct stat about;
    output_note_read(path);
    if (stat(path, &about) != 0 || !(idx->file = gzopen(path, "rb")))
        return file_cannot_open(path, error);
    unsigned char word[4];
    if (gzread(idx->file, word, 4) != 4)
        return cut_short(path, error);
    if (word[0] || word[1] || word[3] < 1 || word[3] > MAX_IDX_RANK)
        return BAD_INPUT(error, "%s is not an IDX file; if it is an archive, unpack it", path);
    if (word[2] != UNSIGNED_BYTE)
        return BAD_INPUT(error,
                         "%s has IDX type 0x%02X, and only unsigned bytes (0x08) are read; "
                         "save it as HDF5",
                         path, word[2]);
    idx->rank = word[3];
    double promised = 1;
    for (int i = 0; i < idx->rank; i++) {
        if (gzread(idx->file, word, 4) != 4)
            return cut_short(path, error);
        idx->sizes[i] = (uint64_t)word[0] << 24 | word[1] << 16 | word[2] << 8 | word[3];
        promised *= (double)idx->sizes[i];
    }
    double most = (double)about.st_size * (gzdirect(idx->file) ? 1 : BEST_DEFLATE_RATIO);
    return promised + 4 + 4 * idx->rank <= most ? STATUS_OK : cut_short(path, error);
}

/* Reading past the last item makes zlib verify its checksum. */
static Status read_items(const Idx *idx, const char *path, size_t bytes, int first, int count,
                         void *items, Error *error) {
    z_off_t offset = (z_off_t)(4 + 4 * idx->rank + first * bytes);
    if (gzseek(idx->file, offset, SEEK_SET) != offset ||
        gzfread(items, bytes, count, idx->file) != (size_t)count)
        return cut_short(path, error);
    if ((uint64_t)first + count < idx->sizes[0])
        return STATUS_OK;
    if (gzgetc(idx->file) != -1)
        return BAD_INPUT(error, "%s holds more than its header says; get it again", path);
    int code;
    gzerror(idx->file, &code);
    return code == Z_OK ? STATUS_OK : cut_short(path, error);
}

/* train-images-idx3-ubyte.gz has train-labels-idx1-ubyte.gz beside it, gzipped or not. */
static char *labels_path(const char *path) {
    char *labels = arena_text("%s.gz", path), *slash = strrchr(labels, '/');
    char *word = strstr(slash ? slash : labels, "images"), *ending = labels + strlen(path);
    if (!word)
        return NULL;
    for (int i = 0; "labels"[i]; i++)
        word[i] = "labels"[i];
    char *rank = strstr(word, "idx");
    if (rank && rank[3] >= '2' && rank[3] <= '4')
        rank[3] = '1';
    if (strncmp(ending - 3, ".gz", 3) == 0)
        ending -= 3;
    ending[3] = '\0';
    if (access(labels, F_OK) != 0)
        *ending = '\0';
    return labels;
}

static Status read_labels(Source *source, Idx *idx, const char *path, uint64_t images,
                          Error *error) {
    if (read_header(idx, path, error) != STATUS_OK) {
        error_prefix(error, "the labels of %s", source->path);
        return STATUS_BAD_INPUT;
    }
    if (idx->rank != 1 || idx->sizes[0] != images)
        return BAD_INPUT(error, "%s has %zu images, but %s has %zu %s; use the files of one set",
                         source->path, (size_t)images, path, (size_t)idx->sizes[0],
                         idx->rank == 1 ? "labels" : "arrays in place of labels");
    TRY(source_set_count(source, images, error));
    unsigned char *labels = allocate(source->count, 1);
    Status status = read_items(idx, path, 1, 0, source->count, labels, error);
    for (int i = 0; i < source->count && status == STATUS_OK; i++)
        source->labels[i] = labels[i];
    free(labels);
    return status;
}

static Status open_idx(Source *source, const Probe *probe, Error *error) {
    Idx *idx = source->state = allocate(1, sizeof *idx), labels = {0};
    TRY(read_header(idx, probe->path, error));
    if (idx->rank == 1)
        return BAD_INPUT(error, "%s holds labels; name the images file beside it", probe->path);
    TRY(source_set_example(source, idx->rank, idx->sizes, SAMPLE_U8, error));
    char *path = labels_path(probe->path);
    if (!path)
        return BAD_INPUT(error,
                         "cannot find the labels of %s; name the two files like "
                         "train-images-idx3-ubyte and train-labels-idx1-ubyte",
                         probe->path);
    Status status = read_labels(source, &labels, path, idx->sizes[0], error);
    source->slow_to_seek = !gzdirect(idx->file);
    gzclose(labels.file);
    return status;
}

static Status read_idx(Source *source, int first, int count, void *samples, Error *error) {
    return read_items(source->state, source->path, image_bytes(&source->example), first, count,
                      samples, error);
}

static void close_idx(void *state) {
    gzclose(((Idx *)state)->file);
    free(state);
}

const Format idx_format = {recognises, open_idx, read_idx, close_idx};
