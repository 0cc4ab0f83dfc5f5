/* The index that a run keeps of its examples. Whatever is missing, damaged or out of date in it is
 * found again from the data. */
#include "data/formats/hdf5.h"
#include "data/index/index.h"
#include "data/labels/masks/masks.h"

/* With an Identity, all that the scan finds. */
typedef struct {
    uint64_t seal; /* a hash of both, of the file's path, and of how it is decoded */
    Facts facts;
    Traits traits;
    uint64_t turn;
} Row;

enum { WORD = sizeof(uint64_t), ROWS_AT_ONCE = 1024 };

size_t identity_bytes(const Source *source) {
    bool has_views = hold_out_key(source->config) && !source->images;
    return has_views ? sizeof(Identity) : offsetof(Identity, views);
}

static const char *table_name(const Source *source, const char *ending) {
    return arena_text("/%s%s%s", source->validation ? "val" : "train",
                      source->images ? "_masks" : "", ending);
}

static uint64_t hash_text(const char *text, uint64_t seed) {
    return hash_bytes(text, strlen(text), seed);
}

static uint64_t hash_of_reading(const Source *source) {
    const DataConfig *config = source->config;
    const char *keys = arena_text("%s %d %d %d %d %d %s", COHORT_VERSION, config->began_with,
                                  config->exif_orientation, config->background, config->layout,
                                  config->channels == 2 || config->channels > 3,
                                  source->keys.images ? source->keys.images : "");
    uint64_t hash = hash_bytes(&config->history.packing, sizeof(Packing), hash_text(keys, 0));
    if (!source->images)
        return hash;
    hash = hash_text(source->keys.masks ? source->keys.masks : "",
                     hash + config->foreground.is_nonzero);
    const ClassList *list = &source->class_list;
    const Numbers lists[] = {list->ids, list->colours, list->ignored_colours};
    for (int i = 0; i < COUNT_OF(lists) && list->colours.count; i++)
        hash = hash_bytes(lists[i].values, lists[i].count * sizeof(double), hash + 1);
    for (int i = 0; i < source->keys.labels.count; i++)
        hash = hash_text(source->keys.labels.items[i], hash);
    return hash;
}

static uint64_t seal_of(const Source *source, int index, const Row *row, const void *identity,
                        uint64_t reading) {
    const char *path = source->files.count ? source->files.items[index] : source->path;
    uint64_t seal = hash_text(path, reading + index);
    if (source->images) /* a mask is laid on its image */
        seal += hash_mix(source->images->identities[index].time) +
                source->images->identities[index].hash;
    return hash_bytes(identity, identity_bytes(source),
                      hash_bytes(&row->facts, sizeof *row - sizeof seal, seal));
}

/* Rows of words. They are contiguous, so that a rank can read its own. */
static bool write_table(hid_t file, const char *name, const void *rows, size_t count,
                        size_t bytes) {
    SCOPED(hdf5_release) hid_t space = H5Screate_simple(2, (hsize_t[]){count, bytes / WORD}, NULL);
    SCOPED(hdf5_release) hid_t creation = hdf5_timeless(H5P_DATASET_CREATE);
    SCOPED(hdf5_release)
    hid_t table =
        H5Dcreate2(file, name, H5T_NATIVE_UINT64, space, H5P_DEFAULT, creation, H5P_DEFAULT);
    return H5Dwrite(table, H5T_NATIVE_UINT64, H5S_ALL, H5S_ALL, H5P_DEFAULT, rows) >= 0;
}

static bool write_source(hid_t file, const Source *source) {
    size_t bytes = identity_bytes(source);
    uint64_t reading = hash_of_reading(source);
    TEMPORARY char *identities = allocate(source->count, bytes);
    TEMPORARY Row *rows = allocate(source->count, sizeof *rows);
    for (int i = 0; i < source->count; i++) {
        memcpy(identities + i * bytes, &source->identities[i], bytes);
        rows[i] =
            (Row){0, source->facts[i], source->traits[i], source->turns ? source->turns[i] : 0};
        rows[i].seal = seal_of(source, i, &rows[i], identities + i * bytes, reading);
    }
    Strings array = {(char *[]){(char *)source->path}, 1};
    const Members *members = source->archives.members;
    return write_table(file, table_name(source, ""), identities, source->count, bytes) &&
           write_table(file, table_name(source, "_facts"), rows, source->count, sizeof *rows) &&
           (!members ||
            write_table(file, table_name(source, "_members"), members, 1, members->bytes)) &&
           hdf5_write_strings(file, table_name(source, "_names"),
                              source->files.count ? &source->files : &array, 1) &&
           (!source->masks || write_source(file, source->masks));
}

/* A hash of the census, and of the masks that the sets have now. */
static uint64_t seal_of_census(const Data *data) {
    uint64_t seal = hash_bytes(&data->census->found, sizeof data->census->found, 0);
    const Dataset *sets[] = {&data->train, &data->val};
    for (int s = 0; s < COUNT_OF(sets); s++)
        for (int i = 0; i < sets[s]->count && sets[s]->source->masks; i++) {
            const Source *masks = sets[s]->source->masks;
            seal = hash_bytes(&masks->identities[sets[s]->members[i]], identity_bytes(masks),
                              i ? seal : seal + hash_of_reading(masks) + s);
        }
    return seal;
}

static bool has_index(const Source *source) {
    return source && source->identities && source->format != &synthetic_format;
}

Status index_write(const Data *data, const char *path, Error *error) {
    const Source *train = data->train.source, *val = data->val.source;
    bool has_train = has_index(train), has_val = val != train && has_index(val);
    MaskCensus *census = has_train || has_val ? data->census : NULL;
    if (!(has_train && train->is_unlike_index) && !(has_val && val->is_unlike_index) &&
        !(census && !census->is_recalled))
        return STATUS_OK;
    if (census)
        census->seal = seal_of_census(data);
    hid_t file = hdf5_create(path);
    bool written = file >= 0 && (!has_train || write_source(file, train)) &&
                   (!has_val || write_source(file, val)) &&
                   (!census || write_table(file, "/mask_census", census, 1, sizeof *census));
    return file_commit(path, hdf5_finish(file, written, path, error), error);
}

static hid_t open_index(const char *path) {
    hid_t file;
    bool exists = path && folder_has_file(".", path);
    return exists && !hdf5_open(path, &file, &(Error){0}) ? file : H5I_INVALID_HID;
}

/* Returns the bytes of a row, or 0 unless it has so many. Closing the file closes the table. */
static size_t open_table(hid_t *id, hid_t file, const char *name, hsize_t rows) {
    Hdf5Dataset table;
    if (file < 0 || hdf5_open_dataset(file, name, &table, &(Error){0}) || table.rank != 2)
        return 0;
    *id = table.id;
    return table.shape[0] == rows ? table.shape[1] * WORD : 0;
}

Members *index_read_members(const Source *source) {
    SCOPED(hdf5_release) hid_t file = open_index(source->index);
    hid_t table;
    size_t bytes = open_table(&table, file, table_name(source, "_members"), 1);
    Members *members = bytes >= sizeof *members ? malloc(bytes) : NULL;
    if (members && hdf5_move_rows(table, H5T_NATIVE_UINT64, 0, 1, members, false) &&
        members->bytes == bytes)
        return members;
    free(members);
    return NULL;
}

Status index_read_census(Data *data, const DataRequest *request, Error *error) {
    MaskCensus *census = data->census = arena_allocate(1, sizeof *census);
    if (request->skim)
        return STATUS_OK;
    SCOPED(hdf5_release) hid_t file = open_index(request->index);
    hid_t table;
    double doubts = open_table(&table, file, "/mask_census", 1) != sizeof *census ||
                    !hdf5_move_rows(table, H5T_NATIVE_UINT64, 0, 1, census, false) ||
                    census->seal != seal_of_census(data);
    TRY(peers_sum(request->peers, &doubts, 1, error)); /* they count together, or not at all */
    if (doubts)
        memset(census, 0, sizeof *census);
    census->is_recalled = !doubts;
    return STATUS_OK;
}

void index_read(Source *source, int first, int end) {
    SCOPED(hdf5_release) hid_t file = open_index(source->index);
    hid_t known, found;
    size_t bytes = identity_bytes(source);
    if (open_table(&known, file, table_name(source, ""), source->count) != bytes ||
        open_table(&found, file, table_name(source, "_facts"), source->count) != sizeof(Row))
        return;
    uint64_t reading = hash_of_reading(source);
    TEMPORARY char *identities = allocate(ROWS_AT_ONCE, bytes);
    TEMPORARY Row *rows = allocate(ROWS_AT_ONCE, sizeof *rows);
    for (int i = first; i < end; i++) {
        int at = (i - first) % ROWS_AT_ONCE, count = min_int(ROWS_AT_ONCE, end - i);
        if (!at && (!hdf5_move_rows(known, H5T_NATIVE_UINT64, i, count, identities, false) ||
                    !hdf5_move_rows(found, H5T_NATIVE_UINT64, i, count, rows, false)))
            return;
        if (rows[at].seal != seal_of(source, i, &rows[at], identities + at * bytes, reading))
            continue;
        memcpy(&source->identities[i], identities + at * bytes, bytes);
        source->identities[i].group = 0; /* it is not the scan's */
        source->facts[i] = rows[at].facts;
        source->traits[i] = rows[at].traits;
        if (source->turns)
            source->turns[i] = (uint8_t)rows[at].turn;
    }
}
