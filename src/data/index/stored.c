/* The index that a run keeps of its examples. */
#include "data/index/index.h"
#include "io/hdf5_file.h"

static bool has_index(const Source *source) {
    return source && source->identities && source->format != &synthetic_format;
}

/* A row is an Identity as whole words. It ends before the sketches if none were made. */
static bool write_source(hid_t file, const Source *source, const char *names, const char *rows) {
    size_t bytes = source->config->val_fraction > 0 ? sizeof(Identity) : offsetof(Identity, views);
    TEMPORARY char *table = allocate(source->count, bytes);
    for (int i = 0; i < source->count; i++)
        memcpy(table + i * bytes, &source->identities[i], bytes);
    hsize_t shape[] = {source->count, bytes / sizeof(uint64_t)};
    Strings array = {(char *[]){(char *)source->path}, 1};
    return hdf5_write(file, rows, H5T_NATIVE_UINT64, 2, shape, table) &&
           hdf5_write_strings(file, names, source->files.count ? &source->files : &array, 1);
}

Status index_write(const Data *data, const char *path, Error *error) {
    const Source *train = data->train.source, *val = data->val.source;
    bool has_train = has_index(train), has_val = val != train && has_index(val);
    if (!has_train && !has_val)
        return STATUS_OK;
    hid_t file = hdf5_create(path);
    bool written = file >= 0 &&
                   (!has_train || write_source(file, train, "/train_names", "/train")) &&
                   (!has_val || write_source(file, val, "/val_names", "/val"));
    return file_commit(path, hdf5_finish(file, written, path, error), error);
}
