/* Looking into the folders that real runs leave. */
#pragma once

#include "io/weights/checkpoint.h"
#include "support/support.h"

/* Writes c.yaml: a tiny ResNet on synthetic images, with 4 devices × 2 and 6 steps an epoch. */
void write_tiny_config(void);
/* Writes `count` grey images of one pixel and their labels, in IDX files. */
#define PIXEL_SET "pixels-images-idx3-ubyte"
void write_pixel_set(const uint8_t *pixels, const uint8_t *labels, int count);

/* The first value of the tensor of that name, in a checkpoint. */
double first_value(const char *path, const char *name);
/* A checkpoint, or a file of weights alone. */
Checkpoint read_weights(const char *path);
/* The largest difference between equally named tensors. Both must have the same ones. */
double largest_difference(const Arrays *actual, const Arrays *expected);
/* The same over all the tensors of two runs' checkpoints. */
double runs_difference(const char *dir, const char *other_dir);

json_t *read_json(const char *path);
/* A run's metrics lines of one kind, less their speeds. */
json_t *read_events(const char *dir, const char *kind);
