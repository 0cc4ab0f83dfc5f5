/* data.group_by: which examples belong together, such as a patient's. */
#pragma once

#include "data/formats/format.h"

typedef struct {
    Strings names; /* [set->count], "" for an example in no group; empty if there are no groups */
    const char *basis; /* borrowed: the value of data.group_by that gives them */
} Groups;

/* Call groups_free whatever this returns. */
Status groups_find(Groups *groups, const Data *data, const Dataset *set, Error *error);
void groups_free(Groups *groups);
