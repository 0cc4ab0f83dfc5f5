/* The first pass: every example is read once, so that bad data is found before training starts. */
#pragma once

#include "data/cache.h"

/* Fills in source->facts for the examples that are `wanted` ([count]), and warms the cache.
 * Every peer calls it. A file that cannot be read is no failure yet: its facts stay zero. */
Status scan_source(Source *source, const bool *wanted, Cache *cache, const DataRequest *request,
                   Error *error);

/* Names every unreadable member of the two sets in one report, which is an error unless
 * data.skip_unreadable lets the sets go on without them. */
Status drop_unreadable(Data *data, Error *error);

uint32_t dataset_fingerprint(const Dataset *set);

void report_progress(const DataProgress *progress, const char *task, int done, int total);
