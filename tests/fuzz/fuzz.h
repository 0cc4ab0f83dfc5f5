/* A target writes its input to files in the working directory, and reads them as the program does.
 * It aborts if a promise is broken. */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
/* Each target defines this. */
void try_input(const uint8_t *bytes, size_t size);

typedef struct {
    const uint8_t *bytes;
    size_t size;
} Input;

/* Takes what stands before the next "<next>", or else the rest. */
Input input_take(Input *input);
void input_write(Input input, const char *path);

void require(bool holds, const char *promise);
/* Whether the input was taken. If not, it must have been refused as bad, with a message. */
bool is_accepted(Status status, const Error *error);

/* Decodes an image file, to pixels and as a mask. */
void try_image(Input file);
/* Opens a data set and loads from it. */
void try_data_set(const char *path);

/* How many inputs have been taken, so that a replay can tell that its seeds still reach far. */
int accepted_count(void);
