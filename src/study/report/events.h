/* A run's metrics, in memory that does not grow with their number. */
#pragma once

#include "core/error.h"

#include <jansson.h>

/* An array of the events, those of each kind in order. Where a kind has very many, each stands for
 * the mean of several. Release it whatever this returns. */
Status events_read(json_t **events, const char *dir, Error *error);
/* The last event, or NULL. Release it whatever this returns. */
Status events_read_last(json_t **last, const char *dir, Error *error);
