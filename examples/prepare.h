/* Turns a JPEG file into a model's input, as `cohort predict` does. */
#pragma once

#include <jansson.h>

typedef struct {
    int channels, height, width;
    float *values; /* C×H×W, for the caller to free */
} Input;

/* The export's metadata of the same names. */
typedef struct {
    json_t *exif_orientation, *steps, *mean, *std;
} Preparation;

/* Exits with a message if the file cannot be used. */
Input prepare(const char *path, const Preparation *how);
