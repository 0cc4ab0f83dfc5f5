/* For tests that give data to the real commands. */
#pragma once

#include "fixtures.h"

#define SMALL_JOB                                                                       \
    "/dev/null model.arch=resnet8 model.width=0.25 norm.type=group batch.per_device=4 " \
    "run.threads=1 "
#define IMAGENET " data.mean=[0.485,0.456,0.406] data.std=[0.229,0.224,0.225] "

/* These run one command with more `keys`, expect a status, and return its standard error. */
const char *train_one_step(int status, const char *keys); /* in a new folder, `run` */
const char *preview(int status, const char *keys);

/* Runs Python with numpy as np, and with save(path, name=array, …) to write an HDF5 file. */
void python(const char *code);

/* Writes `each` different noise images into each of the folders in "a/cat a/dog". */
void write_noise_folders(const char *folders, int each, Shape shape);

#define assert_quiet(messages) assert_string_equal(messages, "")
/* There is just one warning, and it has this part. */
#define assert_warns(messages, part)                                \
    do {                                                            \
        const char *printed = messages;                             \
        assert_contains(printed, part);                             \
        assert_int_equal(count_occurrences(printed, "warning"), 1); \
    } while (0)
