/* Reading metrics.jsonl one line at a time, so that its length does not matter. */
#pragma once

#include "base/error.h"

#include <jansson.h>

/* `end` is the offset just past the event's line, or 0 if that line has no newline yet. */
typedef void EventVisitor(void *context, json_t *event, long end);

/* Skips what is not an event, such as the line that a killed job was writing. A missing file has no
 * events, but one that cannot be read to its end is a failure. */
Status metrics_visit(const char *path, EventVisitor *visit, void *context, Error *error);
