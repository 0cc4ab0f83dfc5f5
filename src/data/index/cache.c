#include "data/index/cache.h"
#include "base/machine.h"

#include <math.h>

enum { MEGABYTE = 1 << 20, MAX_AUTO_MB = 4096, MALLOC_OVERHEAD = 24 };
enum { BUFFERS_MB = 10 }; /* of the bound, left to the libraries and the images being decoded */

Cache *cache_create(int megabytes, int threads) {
    Cache *cache = allocate(1, sizeof *cache);
    double bound =
        megabytes ? megabytes : fmin(machine_own_bytes(threads) / MEGABYTE / 4, MAX_AUTO_MB);
    cache->room = (int64_t)((bound - fmin(bound / 2, BUFFERS_MB)) * MEGABYTE);
    return cache;
}

/* Masks are scored at their own size. */
static Shape resized(const Source *source, Shape shape) {
    return source->images ? shape : shape_resized(shape, config_fit(source->config).resize);
}

/* An example is kept before or after its resizing, whichever is smaller. */
static Image kept_form(const Source *source, const Image *image) {
    Shape shape = resized(source, image->shape);
    return (Image){shape_size(shape) < shape_size(image->shape) ? shape : image->shape, image->type,
                   NULL};
}

static int64_t cost(const Image *image) {
    return (int64_t)image_bytes(image) + MALLOC_OVERHEAD;
}

bool cache_fits(const Cache *cache, const Source *source) {
    Image kept = kept_form(source, &source->example);
    return cost(&kept) * source->count <= cache->room;
}

/* Two threads may have read the same example. The first claims its place by setting the shape. */
void cache_offer(Cache *cache, Source *source, int index, const Image *image) {
    Image kept = kept_form(source, image), *place = &source->cached[index];
    bool is_claimed;
#pragma omp critical(data_cache)
    {
        is_claimed = !place->shape.channels && cost(&kept) <= cache->room;
        cache->room -= is_claimed ? cost(&kept) : 0;
        place->shape = is_claimed ? kept.shape : place->shape;
    }
    if (!is_claimed)
        return;
    if (image_bytes(&kept) < image_bytes(image))
        kept = image_resize(image, kept.shape.height, kept.shape.width,
                            config_fit(source->config).interpolation);
    else
        kept.samples =
            memcpy(reallocate(NULL, image_bytes(image), 1), image->samples, image_bytes(image));
#pragma omp critical(data_cache)
    *place = kept;
}

void fetched_free(Fetched *fetched) {
    free(fetched->owned);
}

void fetched_replace(Fetched *fetched, Image changed) {
    free(fetched->owned);
    *fetched = (Fetched){changed, changed.samples};
}

static void look_up(const Source *source, int index, Image *image) {
#pragma omp critical(data_cache)
    if (source->cached[index].samples)
        *image = source->cached[index];
}

Status cache_fetch(Cache *cache, Source *source, int index, Fetched *fetched, Error *error) {
    Image *image = &fetched->image;
    look_up(source, index, image);
    if (!image->samples) {
        TRY(source_read(source, index, image, error));
        fetched->owned = image->samples;
        Facts facts = facts_of(image); /* HDF5 reads a truncated file as zeros */
        if (memcmp(&facts, &source->facts[index], sizeof facts) != 0)
            return BAD_EXAMPLE(source, index, error,
                               "it has changed since the start, or differs between the hosts; "
                               "restore it and run again");
        cache_offer(cache, source, index, image);
        look_up(source, index, image);
    }
    Shape shape = resized(source, image->shape);
    if (!same_size(shape, image->shape))
        fetched_replace(fetched, image_resize(image, shape.height, shape.width,
                                              config_fit(source->config).interpolation));
    return STATUS_OK;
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
