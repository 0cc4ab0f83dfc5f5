/* What `pack --encoded` writes: the files' own bytes, end to end in one contiguous data set. */
#include "data/formats/hdf5.h"

bool hdf5_is_encoded(const char *path) {
    SCOPED(hdf5_release) hid_t file = H5I_INVALID_HID;
    return hdf5_open(path, &file, &(Error){0}) == STATUS_OK && hdf5_has(file, PACKED_MARK) &&
           !hdf5_has(file, "/images") && hdf5_has(file, ENCODED_BYTES);
}

Status list_encoded(MemberList *list, const FileRange *whole, Error *error) {
    SCOPED(hdf5_release) hid_t file = H5I_INVALID_HID;
    TRY(hdf5_open(whole->file, &file, error));
    SCOPED(strings_free) Strings names = {0};
    Hdf5Dataset bytes, ends;
    TRY(hdf5_read_strings(file, ENCODED_NAMES, &names, error));
    TRY(hdf5_open_dataset(file, ENCODED_BYTES, &bytes, error));
    TRY(hdf5_open_dataset(file, ENCODED_ENDS, &ends, error));
    TEMPORARY uint64_t *at = allocate(names.count + 1, sizeof *at);
    haddr_t start = H5Dget_offset(bytes.id);
    if (start > whole->size || ends.rank != 1 ||
        !hdf5_move_rows(ends.id, H5T_NATIVE_UINT64, 0, names.count, at + 1, false))
        return hdf5_damaged(file, ENCODED_ENDS, error);
    for (int i = 0; i < names.count; i++) {
        if (at[i + 1] < at[i] || at[i + 1] > whole->size - start)
            return hdf5_damaged(file, ENCODED_ENDS, error);
        FileRange range = {.offset = start + at[i], .size = at[i + 1] - at[i]};
        TRY(member_add(list, whole->file, names.items[i], &range, "", error));
    }
    return STATUS_OK;
}

Status encoded_open(Source *source, bool has_masks, Error *error) {
    const Members *members = source->archives.members;
    TRY(source_set_count(source, members->count / (1 + has_masks), error));
    source->borrows_files = true;
    Source *masks =
        has_masks && source_needs_labels(source) ? source_add_masks(source, NULL) : NULL;
    for (const Member *member = NULL; (member = member_after(members, member));) {
        Source *into = source->files.count < source->count ? source : masks;
        if (into && into->files.count < into->count)
            strings_adopt(&into->files, (char *)member->path);
    }
    return STATUS_OK;
}
