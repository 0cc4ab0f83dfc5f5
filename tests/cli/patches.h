/* A small set to segment: three classes, in patches that differ in colour. */
#pragma once

#include "data/image.h"

enum { PATCH_CLASSES = 3, UNLABELLED = 255 };

typedef struct {
    int count, seed;
    int height, width; /* 0: 33 × 47 */
    int tint;          /* added to the red of all images */
    int tint_spread;   /* each image gets a tint of its own in each channel, up to this */
} Patches;

/* Writes DIR/images/N.png and DIR/masks/N.png. A mask's first row is unlabelled. */
void patches_write(const char *dir, Patches set);
/* Writes train/, val/, and c.yaml for a tiny U-Net that learns them into r/. */
void patches_set_up(void);

/* The numbers that a PNG file stores. Free the samples. */
Image read_stored(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Of PREDICTED/N.png against DIR/masks/N.png, without image `left_out`, which may be −1. */
double miou_of_files(const char *dir, const char *predicted, int count, int left_out);
