/* Labelled examples in any format. */
#pragma once

#include "data/formats/format.h"
#include "data/transforms/geometry.h"

/* Call source_close whatever this returns. */
Status source_open(Source **opened, const char *path, bool validation, const DataConfig *config,
                   Error *error);
void source_close(Source *source);

/* Any thread may call this. The image is the caller's, and has finite values. */
Status source_read(Source *source, int index, Image *image, Error *error);
Facts facts_of(const Image *image);
