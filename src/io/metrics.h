/* metrics.jsonl, read one line at a time so that its length does not matter, and copied. */
#pragma once

#include "base/error.h"

#include <jansson.h>

/* `end` is the offset just past the event's line, or 0 if that line has no newline yet. */
typedef void EventVisitor(void *context, json_t *event, long end);

/* Skips what is not an event, such as the line that a killed job was writing. A missing file has no
 * events, but one that cannot be read to its end is a failure. */
Status metrics_visit(const char *path, EventVisitor *visit, void *context, Error *error);

/* The copy in TensorBoard's format. Each launch writes a new event file with all the lines so far,
 * and empties the old ones. So the folder holds each step once, and a TensorBoard that is running
 * sees the run begin again and forgets the steps that a kill has undone. */
typedef struct EventFile EventFile;

/* Call event_file_close whatever this returns. */
Status event_file_create(EventFile **created, const char *dir, const char *metrics_path,
                         Error *error);
/* Adds the numbers of one more line. */
Status event_file_add(EventFile *events, json_t *line, Error *error);
void event_file_close(EventFile *events); /* it may be NULL */
