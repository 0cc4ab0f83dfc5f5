/* A packed set has no paths or columns, so it stores its examples' groups. */
#pragma once

#include "data/formats/format.h"
#include "io/hdf5_file.h"

Status groups_pack(hid_t file, const Data *data, const char *path, Error *error);
/* Once the source has its count. */
Status groups_unpack(hid_t file, Source *source, Error *error);
