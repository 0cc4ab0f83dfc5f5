/* MNIST's format, gzipped or not: two zero bytes, a type, a rank, big-endian sizes, the values. */
#include "data/decode/decode.h"
#include "data/formats/source.h"
#include "io/outputs.h"

#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum { UNSIGNED_BYTE = 8, LAST_TYPE = 14, MAX_IDX_RANK = 4 };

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
    double most = (double)about.st_size * (gzdirect(idx->file) ? 1 : DEFLATE_BEST_RATIO);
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
static const char *labels_path(const char *path) {
    int length = (int)strlen(path) - (text_ends_with(path, ".gz") ? 3 : 0);
    char *plain = arena_text("%.*s", length, path), *word = strstr(basename(plain), "images");
    if (!word)
        return NULL;
    for (int i = 0; "labels"[i]; i++)
        word[i] = "labels"[i];
    char *rank = strstr(word, "idx");
    if (rank && rank[3] >= '2' && rank[3] <= '4')
        rank[3] = '1';
    return access(arena_text("%s.gz", plain), F_OK) == 0 ? arena_text("%s.gz", plain) : plain;
}

static void close_idx(void *state) {
    gzclose(((Idx *)state)->file);
}

static Status open_idx(Source *source, const Probe *probe, Error *error) {
    Idx *images = source->state = allocate(1, sizeof *images);
    TRY(read_header(images, probe->path, error));
    if (images->rank == 1)
        return BAD_INPUT(error, "%s holds labels; name the images file beside it", probe->path);
    TRY(source_set_example(source, images->rank, images->sizes, SAMPLE_U8, error));
    source->slow_to_seek = !gzdirect(images->file);
    const char *path = labels_path(probe->path);
    if (!path)
        return BAD_INPUT(error,
                         "cannot find the labels of %s; name the two files like "
                         "train-images-idx3-ubyte and train-labels-idx1-ubyte",
                         probe->path);
    SCOPED(close_idx) Idx labels = {0};
    TRY(within(arena_text("the labels of %s", probe->path), read_header(&labels, path, error),
               error));
    if (labels.rank != 1 || labels.sizes[0] != images->sizes[0])
        return BAD_INPUT(error, "%s has %zu images, but %s has %zu %s; use the files of one set",
                         probe->path, (size_t)images->sizes[0], path, (size_t)labels.sizes[0],
                         labels.rank == 1 ? "labels" : "arrays in place of labels");
    TRY(source_set_count(source, images->sizes[0], error));
    TEMPORARY unsigned char *bytes = allocate(source->count, 1);
    TRY(read_items(&labels, path, 1, 0, source->count, bytes, error));
    for (int i = 0; i < source->count; i++)
        source->labels[i] = bytes[i];
    return STATUS_OK;
}

static Status read_idx(Source *source, int first, int count, void *samples, Error *error) {
    return read_items(source->state, source->path, image_bytes(&source->example), first, count,
                      samples, error);
}

const Format idx_format = {recognises, open_idx, read_idx, close_idx};
