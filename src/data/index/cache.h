/* Decoded examples, kept while they fit run.cache_mb. Nothing is ever evicted: an epoch visits each
 * example once, so no example is a better one to keep than another. The ranks of a host pool
 * their room, if /dev/shm can hold it. */
#pragma once

#include "data/formats/source.h"

struct Cache {
    int64_t room; /* bytes left, for all sources together */
};

/* `megabytes` 0: a quarter of machine_own_bytes(threads). */
Cache *cache_create(int megabytes, int threads);
/* Every peer calls it, before the source is scanned. `fits`: all of an array will be kept. */
Status cache_open(Cache *cache, Source *source, bool *fits, Error *error);
void cache_close(Source *source);
bool cache_holds(const Source *source, int index);
/* Starts to read an example that will soon be fetched, and does not decode it. */
void cache_announce(Source *source, int index);

/* An example for reading. Its samples are either the cache's, or `owned`. */
typedef struct {
    Image image;
    void *owned;
} Fetched;

void fetched_replace(Fetched *fetched, Image changed); /* which it then owns */
void fetched_free(Fetched *fetched);

/* Keeps a copy if there is room, shrunk to data.resize. Any thread may call these. */
void cache_offer(Cache *cache, Source *source, int index, const Image *image);
/* The example, brought to data.resize or to another size. `fetched` starts zeroed. */
Status cache_fetch(Cache *cache, Source *source, int index, Fetched *fetched, Error *error);
Status cache_fetch_sized(Cache *cache, Source *source, int index, Shape size, Fetched *fetched,
                         Error *error);
/* The same for an example of a set, as evaluation takes it: with the channels of data->shape, and
 * for classification cropped at its centre to that size. */
Status cache_fetch_centred(const Data *data, const Dataset *set, int example, Fetched *fetched,
                           Error *error);
