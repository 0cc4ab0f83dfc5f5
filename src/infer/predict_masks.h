/* Writing a mask for each image file. */
#pragma once

#include "train/job.h"

typedef struct {
    Strings paths; /* files, folders to search, or data sets */
    const Strings *class_names;
    const Numbers *class_values; /* as the checkpoint has them */
    const char *out;
    bool overlay;
    int tile_side; /* 0: only an image that is too large for memory is cut into tiles */
    /* Hears of each image once its files are written. `overlay` may be NULL. */
    void (*done)(const char *image, const char *mask, const char *overlay, bool is_first);
} MaskRequest;

/* Writes OUT/STEM.png, and OUT/STEM.overlay.png. It writes nothing if two images would share a
 * name, or if a file would be replaced that is not an earlier prediction. An image that cannot be
 * used is treated as by predictor_run. */
Status predict_masks(Job *job, const MaskRequest *request, Error *error);
