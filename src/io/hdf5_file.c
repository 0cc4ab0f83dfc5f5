#include "io/hdf5_file.h"

#include "base/temporary.h"
#include "base/text.h"
#include "io/outputs.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_STRINGS = 1 << 24,
    MAX_STRING_BYTES = 1 << 30,
    MAX_COMPACT_BYTES = 16 << 10,
};

void hdf5_release(const hid_t *id) {
    if (*id >= 0)
        H5Idec_ref(*id);
}

static void start_library(void) {
    H5dont_atexit(); /* its clean-up crashes after a failed write */
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
}

static hid_t file_access(void) {
    start_library();
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_sieve_buf_size(access, 0); /* after a failed read, that buffer answers with zeros */
    H5Pset_file_locking(access, false, true); /* files are replaced, never changed in place */
    H5Pset_fclose_degree(access, H5F_CLOSE_STRONG);
    return access;
}

static herr_t look_for_version(unsigned depth, const H5E_error2_t *cause, void *found) {
    (void)depth;
    *(bool *)found |= cause->desc && strstr(cause->desc, "version");
    return 0;
}

/* Whether the last call failed on a version number that this library does not know. */
static bool failed_on_version(void) {
    bool found = false;
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, look_for_version, &found);
    return found;
}

static const char TOO_NEW[] = "is in a newer layout than this HDF5 library reads, or else damaged; "
                              "write it again with h5py, without libver=\"latest\"";

bool hdf5_recognise(const char *path) {
    start_library();
    return H5Fis_hdf5(path) > 0;
}

Status hdf5_open(const char *path, hid_t *file, Error *error) {
    *file = H5I_INVALID_HID;
    if (access(path, R_OK) != 0)
        return file_cannot_open(path, error);
    output_note_read(path);
    if (path_is_folder(path))
        return BAD_INPUT(error, "%s is a folder; name a file, such as a run's checkpoint.h5", path);
    if (!hdf5_recognise(path))
        return BAD_INPUT(error, "%s is not an HDF5 file, or is damaged; is it the right file?",
                         path);
    SCOPED(hdf5_release) hid_t list = file_access();
    *file = H5Fopen(path, H5F_ACC_RDONLY, list);
    if (*file < 0 && failed_on_version())
        return BAD_INPUT(error, "%s %s", path, TOO_NEW);
    if (*file < 0)
        return BAD_INPUT(error,
                         "%s is truncated, damaged or still open for writing; close the program "
                         "that writes it, or use another copy",
                         path);
    return STATUS_OK;
}

hid_t hdf5_timeless(hid_t list_class) {
    hid_t list = H5Pcreate(list_class);
    H5Pset_obj_track_times(list, false);
    return list;
}

hid_t hdf5_create(const char *path) {
    SCOPED(hdf5_release) hid_t access = file_access(), creation = hdf5_timeless(H5P_FILE_CREATE);
    H5Pset_libver_bounds(access, H5F_LIBVER_V110, H5F_LIBVER_V110); /* checksums all metadata */
    /* Room for the root's links and attributes in one block: HDF5 1.10 opens a file whose root
     * goes on in a damaged second block as if that block were empty. */
    H5Pset_est_link_info(creation, 8, 100);
    return H5Fcreate(file_temporary_name(path).text, H5F_ACC_TRUNC, creation, access);
}

Status hdf5_finish(hid_t file, bool written, const char *path, Error *error) {
    if (file >= 0 && H5Fclose(file) >= 0 && written)
        return STATUS_OK;
    return file_cannot_write(path, error);
}

FilePath hdf5_path(hid_t file) {
    FilePath path = {""};
    H5Fget_name(file, path.text, sizeof path.text);
    return path;
}

static Status refuse(hid_t file, const char *name, const char *problem, Error *error) {
    return BAD_INPUT(error, "%s: %s %s", hdf5_path(file).text, name, problem);
}

Status hdf5_damaged(hid_t file, const char *name, Error *error) {
    return refuse(file, name, "is damaged; use another copy of the file", error);
}

static const char ELSEWHERE[] = "is kept in another file, which is not read; copy the data itself "
                                "into this one";

static herr_t refuse_link(const char *parent_file, const char *parent_group, const char *file,
                          const char *object, unsigned *flags, hid_t access, void *leads_out) {
    (void)parent_file, (void)parent_group, (void)file, (void)object, (void)flags, (void)access;
    *(bool *)leads_out = true;
    return -1;
}

/* An access list under which no path leaves the file, not even by way of a soft link. */
static hid_t link_access(bool *leads_out) {
    hid_t access = H5Pcreate(H5P_LINK_ACCESS);
    H5Pset_elink_cb(access, refuse_link, leads_out);
    return access;
}

bool hdf5_has(hid_t file, const char *name) {
    bool leads_out = false, exists = true;
    SCOPED(hdf5_release) hid_t access = link_access(&leads_out);
    /* One level at a time, since a missing parent and a damaged one are the same error. */
    for (const char *end = name; exists && *end;) {
        end = strchrnul(end + 1, '/');
        exists = H5Lexists(file, path_format("%.*s", (int)(end - name), name).text, access) != 0;
    }
    return exists;
}

bool hdf5_create_groups(hid_t file, const char *name) {
    SCOPED(hdf5_release) hid_t creation = hdf5_timeless(H5P_GROUP_CREATE);
    for (const char *end = strchr(name + 1, '/'); end; end = strchr(end + 1, '/')) {
        FilePath group = path_format("%.*s", (int)(end - name), name);
        if (!hdf5_has(file, group.text) &&
            H5Gclose(H5Gcreate2(file, group.text, H5P_DEFAULT, creation, H5P_DEFAULT)) < 0)
            return false;
    }
    return true;
}

/* Release `id` whatever this returns. */
static Status open_object(hid_t file, const char *name, H5I_type_t type, hid_t *id, Error *error) {
    bool leads_out = false;
    SCOPED(hdf5_release) hid_t access = link_access(&leads_out);
    *id = H5Oopen(file, name, access);
    if (*id < 0 && failed_on_version())
        return refuse(file, name, TOO_NEW, error);
    if (leads_out)
        return refuse(file, name, ELSEWHERE, error);
    if (*id < 0)
        return hdf5_has(file, name)
                   ? hdf5_damaged(file, name, error)
                   : refuse(file, name, "is missing; is it the right file?", error);
    if (H5Iget_type(*id) == type)
        return STATUS_OK;
    return refuse(file, name, type == H5I_GROUP ? "must be a group" : "must be a data set", error);
}

static herr_t append_member(hid_t group, const char *name, const H5L_info_t *link, void *members) {
    (void)group, (void)link;
    strings_append(members, name);
    return 0;
}

Status hdf5_list(hid_t file, const char *name, Strings *members, Error *error) {
    SCOPED(hdf5_release) hid_t group = H5I_INVALID_HID;
    TRY(open_object(file, name, H5I_GROUP, &group, error));
    /* Asked for any other order, HDF5 1.10 frees wild pointers when the group is damaged. */
    herr_t listed = H5Literate(group, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, append_member, members);
    if (members->count)
        qsort(members->items, members->count, sizeof *members->items, compare_texts);
    return listed < 0 ? hdf5_damaged(file, name, error) : STATUS_OK;
}

static Status check_filters(hid_t file, const char *name, hid_t creation, Error *error) {
    for (int i = 0; i < H5Pget_nfilters(creation); i++) {
        char filter[64] = "";
        H5Z_filter_t id =
            H5Pget_filter2(creation, i, NULL, NULL, NULL, sizeof filter, filter, NULL);
        if (H5Zfilter_avail(id) <= 0)
            return BAD_INPUT(error,
                             "%s: %s needs the filter \"%s\" (%d), which this HDF5 library lacks; "
                             "write it with compression=\"gzip\" or none",
                             hdf5_path(file).text, name, filter, id);
    }
    return STATUS_OK;
}

/* HDF5 reads whatever was never written as zeros. */
static bool is_written(hid_t id, const Hdf5Dataset *dataset, hid_t creation, hid_t space) {
    if (H5Sget_simple_extent_npoints(space) == 0)
        return H5Sget_simple_extent_type(space) != H5S_NULL;
    if (H5Pget_layout(creation) != H5D_CHUNKED)
        return H5Dget_storage_size(id) > 0;
    hsize_t chunk[H5S_MAX_RANK], stored = 0;
    if (H5Pget_chunk(creation, H5S_MAX_RANK, chunk) != dataset->rank ||
        H5Dget_num_chunks(id, space, &stored) < 0)
        return false;
    double needed = 1;
    for (int axis = 0; axis < dataset->rank; axis++)
        needed *= ceil((double)dataset->shape[axis] / (double)chunk[axis]);
    return (double)stored >= needed;
}

Status hdf5_open_dataset(hid_t file, const char *name, Hdf5Dataset *dataset, Error *error) {
    *dataset = (Hdf5Dataset){.id = H5I_INVALID_HID};
    SCOPED(hdf5_release) hid_t id = H5I_INVALID_HID;
    TRY(open_object(file, name, H5I_DATASET, &id, error));
    SCOPED(hdf5_release) hid_t creation = H5Dget_create_plist(id);
    if (H5Pget_layout(creation) == H5D_VIRTUAL || H5Pget_external_count(creation) > 0)
        return refuse(file, name, ELSEWHERE, error); /* before its extent, which opens them */
    TRY(check_filters(file, name, creation, error));
    SCOPED(hdf5_release) hid_t type = H5Dget_type(id), space = H5Dget_space(id);
    dataset->kind = H5Tget_class(type);
    dataset->element_size = H5Tget_size(type);
    dataset->is_signed = dataset->kind == H5T_INTEGER && H5Tget_sign(type) == H5T_SGN_2;
    dataset->rank = H5Sget_simple_extent_dims(space, dataset->shape, NULL);
    if (dataset->rank < 0 || !is_written(id, dataset, creation, space))
        return refuse(file, name, "was created but not wholly written; write the file again",
                      error);
    H5Iinc_ref(dataset->id = id); /* the caller's */
    return STATUS_OK;
}

Status hdf5_read_strings(hid_t file, const char *name, Strings *strings, Error *error) {
    Hdf5Dataset dataset;
    TRY(hdf5_open_dataset(file, name, &dataset, error));
    SCOPED(hdf5_release) hid_t id = dataset.id, stored = H5Dget_type(id), type = H5Tcopy(stored);
    size_t count = dataset.rank ? dataset.shape[0] : 1;
    if (dataset.kind != H5T_STRING || dataset.rank > 1)
        return refuse(file, name, "must be a list of strings", error);
    if (count > MAX_STRINGS || count * dataset.element_size > MAX_STRING_BYTES)
        return refuse(file, name,
                      "is over the limit of 16 million strings or 1 GiB; is it the right file?",
                      error);
    bool is_variable = H5Tis_variable_str(type) > 0; /* then HDF5 allocates each */
    size_t width = is_variable ? sizeof(char *) : dataset.element_size + 1;
    if (!is_variable) {
        H5Tset_size(type, width);
        H5Tset_strpad(type, H5T_STR_NULLTERM);
    }
    TEMPORARY void *texts = allocate(count, width);
    bool read = H5Dread(id, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, texts) >= 0;
    for (size_t i = 0; read && i < count; i++) {
        char *text = is_variable ? ((char **)texts)[i] : (char *)texts + i * width;
        strings_append(strings, text ? text : "");
        if (is_variable)
            H5free_memory(text);
    }
    return read ? STATUS_OK : hdf5_damaged(file, name, error);
}

bool hdf5_write(hid_t file, const char *name, hid_t type, int rank, const hsize_t *shape,
                const void *data) {
    SCOPED(hdf5_release) hid_t space = H5Screate_simple(rank, shape, NULL);
    SCOPED(hdf5_release) hid_t creation = hdf5_timeless(H5P_DATASET_CREATE);
    size_t bytes = H5Sget_simple_extent_npoints(space) * H5Tget_size(type);
    if (bytes <= MAX_COMPACT_BYTES) {
        H5Pset_layout(creation, H5D_COMPACT); /* inside the header, which has a checksum */
    } else if (rank > 0) {
        H5Pset_chunk(creation, rank, shape);
        H5Pset_fletcher32(creation);
    }
    hid_t dataset = H5Dcreate2(file, name, type, space, H5P_DEFAULT, creation, H5P_DEFAULT);
    bool written = !bytes || H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, data) >= 0;
    return H5Dclose(dataset) >= 0 && written;
}

bool hdf5_write_strings(hid_t file, const char *name, const Strings *strings, int rank) {
    hsize_t count = strings->count;
    size_t width = 1;
    for (size_t i = 0; i < count; i++)
        if (strlen(strings->items[i]) > width)
            width = strlen(strings->items[i]);
    TEMPORARY char *texts = allocate(count, width);
    for (size_t i = 0; i < count; i++)
        strncpy(texts + i * width, strings->items[i], width);
    SCOPED(hdf5_release) hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, width);
    H5Tset_strpad(type, H5T_STR_NULLPAD);
    H5Tset_cset(type, H5T_CSET_UTF8);
    return hdf5_write(file, name, type, rank, &count, texts);
}

Status hdf5_read_attribute(hid_t file, const char *name, hid_t type, void *value, Error *error) {
    SCOPED(hdf5_release) hid_t attribute = H5Aopen(file, name, H5P_DEFAULT);
    SCOPED(hdf5_release) hid_t space = H5Aget_space(attribute);
    bool read = H5Sget_simple_extent_npoints(space) == 1 && H5Aread(attribute, type, value) >= 0;
    return read ? STATUS_OK : hdf5_damaged(file, name, error);
}

bool hdf5_write_attribute(hid_t file, const char *name, hid_t type, const void *value) {
    SCOPED(hdf5_release) hid_t space = H5Screate(H5S_SCALAR);
    hid_t attribute = H5Acreate2(file, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    bool written = H5Awrite(attribute, type, value) >= 0;
    return H5Aclose(attribute) >= 0 && written;
}
