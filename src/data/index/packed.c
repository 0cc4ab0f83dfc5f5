#include "data/index/packed.h"

#include "base/arena.h"
#include "base/memory.h"
#include "data/index/groups.h"
#include "io/files.h"

#define GROUPS "/groups"
#define GROUP_BY "/group_by"

Status groups_pack(hid_t file, const Data *data, const char *path, Error *error) {
    SCOPED(groups_free) Groups groups = {0};
    TRY(groups_find(&groups, data, &data->train, error));
    if (groups.names.count &&
        !(hdf5_write_strings(file, GROUPS, &groups.names, 1) &&
          hdf5_write_strings(file, GROUP_BY, &(Strings){(char *[]){(char *)groups.basis}, 1}, 0)))
        return file_cannot_write(path, error);
    return STATUS_OK;
}

Status groups_unpack(hid_t file, Source *source, Error *error) {
    if (source->validation || !hdf5_has(file, GROUP_BY))
        return STATUS_OK;
    SCOPED(strings_free) Strings basis = {0};
    TRY(hdf5_read_strings(file, GROUP_BY, &basis, error));
    source->group_column = format_text("%s", basis.count ? basis.items[0] : "");
    TRY(hdf5_read_strings(file, GROUPS, &source->groups, error));
    if (source->groups.count != source->count)
        return BAD_INPUT(error, "%s has %d entries in " GROUPS " for %d images; pack it again",
                         source->path, source->groups.count, source->count);
    return STATUS_OK;
}
