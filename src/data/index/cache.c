#include "data/index/cache.h"
#include "base/machine.h"

#include <math.h>
#include <stdatomic.h>

enum { MEGABYTE = 1 << 20, MAX_AUTO_MB = 4096, MALLOC_OVERHEAD = 24, SAMPLED_FILES = 32 };
enum { BUFFERS_MB = 10 }; /* of the bound, left to the libraries and the images being decoded */

/* One source's part of the cache. A place is the distance from here to the example's samples. */
enum { EMPTY, CLAIMED };
typedef struct Shelf {
    int64_t size;         /* if the host shares it; then the samples follow the places */
    _Atomic int64_t used; /* of those bytes, after the places */
    _Atomic uintptr_t places[];
} Shelf;

Cache *cache_create(int megabytes, int threads) {
    Cache *cache = allocate(1, sizeof *cache);
    double bound =
        megabytes ? megabytes : fmin(machine_own_bytes(threads) / MEGABYTE / 4, MAX_AUTO_MB);
    cache->room = (int64_t)((bound - fmin(bound / 2, BUFFERS_MB)) * MEGABYTE);
    return cache;
}

/* Masks are scored at their own size. */
static Shape resized(const Source *source, Shape shape) {
    return source->images ? shape : shape_resized(shape, source_fit(source).resize);
}

/* An example is kept before or after its resizing, whichever is smaller. */
static Image kept_form(const Source *source, const Image *image) {
    Shape shape = resized(source, image->shape);
    return (Image){shape_size(shape) < shape_size(image->shape) ? shape : image->shape, image->type,
                   NULL};
}

static int64_t cost(const Image *image) {
    return (int64_t)(image_bytes(image) + MALLOC_OVERHEAD) / 8 * 8;
}

/* Shared memory is taken all at once, so the need is judged by the largest of a few files. */
static int64_t most_needed(Source *source) {
    Image kept = source->files.count ? (Image){0} : kept_form(source, &source->example);
    int64_t most = cost(&kept);
    for (int i = 0; i < source->files.count; i += divide_up(source->count, SAMPLED_FILES)) {
        SCOPED(image_free) Image image = {0};
        if (source_read(source, i, &image, &(Error){0}) == STATUS_OK)
            kept = kept_form(source, &image);
        most = cost(&kept) > most ? cost(&kept) : most;
    }
    return most * source->count;
}

Status cache_open(Cache *cache, Source *source, bool *fits, Error *error) {
    int ranks = peers_host_count(source->peers);
    int64_t head = (int64_t)(sizeof(Shelf) + source->count * sizeof(uintptr_t)), size = 0;
    if (ranks > 1 && peers_host_rank(source->peers) == 0)
        size = (int64_t)fmax(
            fmin((double)most_needed(source), (double)(cache->room * ranks - head)), 0);
    TRY(peers_host_broadcast(source->peers, &size, sizeof size, error));
    void *shared;
    TRY(source_map(source, &shared, size ? head + size : 0, error));
    source->cached = shared ? shared : allocate(head, 1);
    source->cached->size = shared ? size : 0;
    cache->room -= shared ? (head + size) / ranks : head;
    *fits = !source->files.count && most_needed(source) <= (shared ? size : cache->room);
    return STATUS_OK;
}

static void *samples_of(const Source *source, int index) {
    uintptr_t place = source->cached ? source->cached->places[index] : EMPTY;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return place > CLAIMED ? (void *)((uintptr_t)source->cached + place) : NULL;
}

bool cache_holds(const Source *source, int index) {
    return samples_of(source, index);
}

void cache_close(Source *source) {
    for (int i = 0; source->cached && !source->cached->size && i < source->count; i++)
        free(samples_of(source, i));
    source_release(source, source->cached);
}

static void *take_room(Cache *cache, const Source *source, const Image *kept) {
    Shelf *shelf = source->cached;
    int64_t bytes = cost(kept), at = shelf->used;
    while (at + bytes <= shelf->size)
        if (atomic_compare_exchange_weak(&shelf->used, &at, at + bytes))
            return (char *)&shelf->places[source->count] + at;
    bool has_room;
#pragma omp critical(data_cache)
    {
        has_room = !shelf->size && bytes <= cache->room;
        cache->room -= has_room ? bytes : 0;
    }
    return has_room ? reallocate(NULL, image_bytes(kept), 1) : NULL;
}

/* Two threads or ranks may have read the same example. The first claims its place. */
void cache_offer(Cache *cache, Source *source, int index, const Image *image) {
    Shelf *shelf = source->cached;
    if (!shelf ||
        !atomic_compare_exchange_strong(&shelf->places[index], &(uintptr_t){EMPTY}, CLAIMED))
        return;
    Image kept = kept_form(source, image);
    void *room = take_room(cache, source, &kept);
    if (!room)
        return;
    SCOPED(image_free) Image smaller = {0};
    if (image_bytes(&kept) < image_bytes(image))
        smaller = image_resize(image, kept.shape.height, kept.shape.width,
                               source_fit(source).interpolation);
    memcpy(room, smaller.samples ? smaller.samples : image->samples, image_bytes(&kept));
    shelf->places[index] = (uintptr_t)room - (uintptr_t)shelf;
}

void cache_announce(Source *source, int index) {
    SCOPED(image_free) Image image = {0};
    if (source->masks)
        cache_announce(source->masks, index);
    if (cache_holds(source, index) || is_synthetic(source->path))
        return;
    if (source->files.count)
        range_announce(source->files.items[index]);
    else /* the system keeps what was read */
        source_read(source, index, &image, &(Error){0});
}

void fetched_free(Fetched *fetched) {
    free(fetched->owned);
}

void fetched_replace(Fetched *fetched, Image changed) {
    free(fetched->owned);
    fetched->image = changed;
    fetched->owned = changed.samples;
}

/* An example that was shrunk serves only that size. For another, it starts from its own pixels. */
static bool look_up(const Source *source, int index, Shape size, Image *image) {
    const Facts *facts = &source->facts[index];
    Image kept = kept_form(source, &(Image){facts->shape, facts->type, NULL});
    if (same_size(kept.shape, size) || same_size(kept.shape, facts->shape))
        kept.samples = samples_of(source, index);
    *image = kept.samples ? kept : *image;
    return kept.samples;
}

Status cache_fetch_sized(Cache *cache, Source *source, int index, Shape size, Fetched *fetched,
                         Error *error) {
    Image *image = &fetched->image;
    if (!look_up(source, index, size, image)) {
        TRY(source_read(source, index, image, error));
        fetched->owned = image->samples;
        Facts facts = facts_of(image); /* HDF5 reads a truncated file as zeros */
        if (memcmp(&facts, &source->facts[index], sizeof facts) != 0)
            return BAD_EXAMPLE(source, index, error,
                               "it has changed since the start, or differs between the hosts; "
                               "restore it and run again");
        cache_offer(cache, source, index, image);
        look_up(source, index, size, image);
    }
    if (!same_size(size, image->shape))
        fetched_replace(fetched, image_resize(image, size.height, size.width,
                                              source_fit(source).interpolation));
    return STATUS_OK;
}

Status cache_fetch(Cache *cache, Source *source, int index, Fetched *fetched, Error *error) {
    Shape size = resized(source, source->facts[index].shape);
    return cache_fetch_sized(cache, source, index, size, fetched, error);
}

Status cache_fetch_centred(const Data *data, const Dataset *set, int example, Fetched *fetched,
                           Error *error) {
    const Image *view = &fetched->image;
    TRY(cache_fetch(data->cache, set->source, set->members[example], fetched, error));
    if (!data->config->segments && !same_size(view->shape, data->shape))
        fetched_replace(fetched, image_crop(view, centre_box(view->shape, data->shape,
                                                             data->config->crop_rounding)));
    if (view->shape.channels != data->shape.channels)
        fetched_replace(fetched, image_convert(view, data->shape.channels, view->type));
    return STATUS_OK;
}
