/* The scan: every example is read once, so that bad data is found before training starts. */
#pragma once

#include "data/index/cache.h"

/* Fills in source->facts, identities and traits for the members of the sets, and warms the cache,
 * unless the source is NULL or has been scanned. Every peer calls it. A file that cannot be read is
 * no failure yet: its facts stay zero. */
Status scan_source(const Data *data, Source *source, const DataRequest *request, Error *error);

/* Names every unreadable member of the two sets in one report, which is an error unless
 * data.skip_unreadable lets the sets go on without them. */
Status drop_unreadable(Data *data, Error *error);

/* What the scan notes of each example for the audit. */
Traits traits_of(const Image *image, Dropped dropped);

uint32_t dataset_fingerprint(const Dataset *set);

void data_progress(const DataProgress *progress, const char *task, int done, int total);
