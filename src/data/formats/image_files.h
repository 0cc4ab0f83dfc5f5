/* Finding the image files in folders. */
#pragma once

#include "base/error.h"
#include "base/types.h"

/* What a folder holds, by name and in byte order, without what file managers and editors leave. */
typedef struct {
    Strings folders, images;
    int others;
} Listing;

/* Call listing_free whatever this returns. */
Status folder_list(const char *path, Listing *listing, Error *error);
void listing_free(Listing *listing);

/* Appends the path of every image below a folder, in torchvision's order, and adds the files that
 * are not images to `others`. */
Status image_files_find(const char *path, Strings *files, int *others, Error *error);

/* Tells the user of those others, if there are any. */
void notice_other_files(const char *path, int others);

bool folder_has_file(const char *folder, const char *name); /* an ordinary one */
