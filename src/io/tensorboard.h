/* A copy of metrics.jsonl in TensorBoard's format.
 *
 * Each launch writes a new event file with all the lines so far, and empties the old ones. So the
 * folder holds each step once, and a TensorBoard that is running sees the run begin again and
 * forgets the steps that a kill has undone. */
#pragma once

#include "base/error.h"

#include <jansson.h>

typedef struct EventFile EventFile;

/* Call event_file_close whatever this returns. */
Status event_file_create(EventFile **events, const char *dir, const char *metrics_path,
                         Error *error);
/* Adds the numbers of one more line. */
Status event_file_add(EventFile *events, const json_t *line, Error *error);
void event_file_close(EventFile *events); /* it may be NULL */
