/* Finding the image files in folders. */
#pragma once

#include "data/formats/source.h"

/* The paths of what folders hold, without what file managers and editors leave. */
typedef struct {
    Strings folders, images;
    int others; /* files that are not images */
} Listing;

/* Both append, and need listing_free whatever they return. The first takes one folder, in byte
 * order; the second all that is below it, with the images in torchvision's order. */
Status folder_list(const char *path, Listing *listing, Error *error);
Status folder_list_all(const char *path, Listing *listing, Error *error);
void listing_free(Listing *listing);

/* Tells the user of those others, if there are any. */
void notice_other_files(const char *path, int others);

bool folder_has_file(const char *folder, const char *name); /* an ordinary one */
