/* What the lines of data.classes say. They are names, or the rows of a table that gives each class
 * an id or a colour: "7,road", "Sky 128 128 128", or columns in any order under a header. */
#pragma once

#include "data/data.h"

/* A colour is the number 0xRRGGBB. */
typedef struct {
    Strings names;                        /* in the order of their ids */
    Numbers ids, colours;                 /* one for each name, or none at all */
    Numbers ignored_ids, ignored_colours; /* of the rows named `ignore`, which are no classes */
} ClassList;

/* The list is in the arena. */
Status class_list_read(ClassList *list, const DataConfig *config, bool for_masks, Error *error);

/* Whether a line names the columns of the row below it. */
bool class_list_is_header(const char *line, const char *below);
/* The position of a number, or −1. */
int numbers_find(const Numbers *numbers, double number);
