/* data.classes for masks, where each line may have a colour: "Sky 128 128 128", "128,128,128,Sky",
 * or in any order under a header. */
#pragma once

#include "core/error.h"
#include "core/types.h"

/* A colour is the number 0xRRGGBB. */
typedef struct {
    Strings names;
    Numbers colours;         /* one for each name, or none at all */
    Numbers ignored_colours; /* of the lines named `ignore`, which are no classes */
} ClassList;

/* Call class_list_free whatever this returns. */
Status class_list_parse(ClassList *list, const Strings *lines, Error *error);
void class_list_free(ClassList *list);
