/* The scan. A file that it cannot read is no failure yet: its facts stay zero. */
#include "base/process.h"
#include "data/decode/decode.h"
#include "data/index/index.h"

#include <errno.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum { BLOCK_BYTES = 1 << 18, FILES_AT_ONCE = 64, SKIMMED_FILES = 32 };
enum { COMPARED_EXAMPLES = 2048, COMPARED_BYTES = 1 << 27 };

typedef struct {
    Source *source;
    Cache *cache;
    const DataRequest *request;
    int first, end; /* this peer's share */
} Scan;

void data_progress(const DataProgress *progress, const char *task, int done, int total) {
    if (progress->report)
        progress->report(progress->context, task, done, total);
}

/* Before the reading, so that a file that changes meanwhile never passes for unchanged. */
static void note_size_and_time(const Source *source, const char *path, int first, int end) {
    struct stat about;
    if (!source->identities || stat(path, &about) != 0)
        return;
    uint64_t time = about.st_mtim.tv_sec * UINT64_C(1000000000) + about.st_mtim.tv_nsec;
    for (int i = first; i < end; i++)
        source->identities[i] = (Identity){.size = about.st_size, .time = time};
}

static Traits traits_of(const Image *image, Dropped dropped) {
    const uint8_t *bytes = image->samples;
    size_t length = image_bytes(image), pixel = image->shape.channels * sample_bytes(image->type);
    bool is_blank = length > pixel && memcmp(bytes, bytes + pixel, length - pixel) == 0;
    if (image->type == SAMPLE_U8)
        return (Traits){0, 1, .is_blank = is_blank, .dropped = dropped};
    size_t size = (size_t)image->shape.width * image->shape.channels;
    TEMPORARY double *row = allocate(size, sizeof *row);
    double low = INFINITY, high = -INFINITY, white = sample_white(image->type);
    for (int y = 0; y < image->shape.height; y++) {
        image_get_row(image, y, row);
#pragma omp simd reduction(min : low) reduction(max : high)
        for (size_t i = 0; i < size; i++) {
            low = row[i] < low ? row[i] : low;
            high = row[i] > high ? row[i] : high;
        }
    }
    return (Traits){(float)(low / white), (float)(high / white), .is_blank = is_blank,
                    .dropped = dropped};
}

static void record(const Scan *scan, int index, const Image *image, Dropped dropped) {
    Source *source = scan->source;
    cache_offer(scan->cache, source, index, image);
    if (index < scan->first || index >= scan->end)
        return;
    source->facts[index] = facts_of(image);
    if (source->images) /* it is a mask */
        return;
    source->traits[index] = traits_of(image, dropped);
    source->identities[index].hash = image_hash(image);
    if (source->config->val_fraction > 0 && !is_synthetic(source->path) &&
        !legacy(scan->request->began_with)->holds_out_by_position)
        image_sketch(image, source->identities[index].views);
}

static void scan_file(const Scan *scan, int index) {
    Source *source = scan->source;
    Decoded decoded = {0};
    const char *path = source->files.items[index];
    note_size_and_time(source, path, index, index + 1);
    if ((source->images
             ? source_read(source, index, &decoded.image, &(Error){0})
             : image_file_decode(path, source->config, &decoded, &(Error){0})) == STATUS_OK)
        record(scan, index, &decoded.image, decoded.dropped);
    if (source->turns && orientation_turns(decoded.orientation))
        source->turns[index] = decoded.orientation;
    free(decoded.image.samples);
}

static void scan_files(const Scan *scan) {
    for (int first = scan->first; first < scan->end; first += FILES_AT_ONCE) {
        int end = min_int(first + FILES_AT_ONCE, scan->end);
#pragma omp parallel for schedule(dynamic) num_threads(max_int(scan->request->threads, 1))
        for (int i = first; i < end; i++)
            scan_file(scan, i);
        data_progress(&scan->request->progress, "checking", end - scan->first,
                      scan->end - scan->first);
    }
}

/* Appends to the source's temporary copy, which has no name and so goes with the process. */
static Status spool(Source *source, const char *samples, size_t bytes, Error *error) {
    if (!source->spool) {
        const char *folder = process.temporary_folder;
        char *path = arena_text("%s/cohort-XXXXXX", folder && *folder ? folder : P_tmpdir);
        int descriptor = mkstemp(path);
        source->spool = descriptor >= 0 && unlink(path) == 0 ? fdopen(descriptor, "w+b") : NULL;
    }
    if (source->spool && fwrite(samples, 1, bytes, source->spool) == bytes &&
        !fflush(source->spool))
        return STATUS_OK;
    return FAILED(error,
                  "cannot write a temporary copy of %s: %s; raise run.cache_mb, or set TMPDIR to a "
                  "folder with room",
                  source->path, strerror(errno));
}

static Status record_block(const Scan *scan, int first, int count, char *samples, Error *error) {
    Image image = scan->source->example;
    for (int i = 0; i < count; i++) {
        image.samples = samples + i * image_bytes(&image);
        if (image_check_finite(&image, error) != STATUS_OK)
            return source_blame(scan->source, first + i, error);
        record(scan, first + i, &image, DROPPED_NOTHING);
    }
    return STATUS_OK;
}

static Status scan_array(const Scan *scan, Error *error) {
    Source *source = scan->source;
    Cache *cache = scan->cache;
    double bytes = (double)image_bytes(&source->example);
    int chunk = max_int((int)fmin(source->chunk, (double)cache->room / 2 / bytes), 1);
    int block = chunk * (int)fmax(BLOCK_BYTES / (chunk * bytes), 1);
    cache->room -= (int64_t)(block * bytes);
    note_size_and_time(source, source->path, scan->first, scan->end);

    /* Bulk reading is far quicker than example by example, so each peer takes all that it can. */
    bool fits = cache_fits(cache, source), spools = !fits && source->slow_to_seek;
    int first = fits || spools ? 0 : scan->first, end = fits || spools ? source->count : scan->end;
    TEMPORARY char *samples = allocate(min_int(block, source->count), (size_t)bytes);
    for (int i = first; i < end; i += block) {
        int count = min_int(block, end - i);
        TRY(source->format->read(source, i, count, samples, error));
        if (spools)
            TRY(spool(source, samples, count * (size_t)bytes, error));
        TRY(record_block(scan, i, count, samples, error));
        data_progress(&scan->request->progress, "checking", i + count - first, end - first);
    }
    cache->room += (int64_t)(block * bytes);
    return STATUS_OK;
}

/* Takes the facts of a few files, or of an array's header, for those of all examples. It knows of
 * no copies. */
static void skim(Source *source) {
    Facts facts = {source->example.shape, source->example.type, 0};
    int stride = divide_up(source->count, SKIMMED_FILES);
    for (int i = 0; i < source->count; i++) {
        SCOPED(image_free) Image image = {0};
        bool looks = source->files.count && (i % stride == 0 || !facts.shape.channels);
        if (looks && source_read(source, i, &image, &(Error){0}) == STATUS_OK)
            facts = (Facts){image.shape, image.type, 0};
        source->facts[i] = facts;
        source->identities[i].hash = hash_mix(i + 1);
    }
}

/* Hosts may have copies of their own, so a peer also reads a sample of what the others scanned.
 * Loading compares every other example, when this peer first needs it. */
static Status compare_other_shares(const Scan *scan, Error *error) {
    Source *source = scan->source;
    double bytes = 0;
    int stride = divide_up(source->count, COMPARED_EXAMPLES);
    for (int i = 0; i < source->count && bytes < COMPARED_BYTES; i += stride) {
        if ((i >= scan->first && i < scan->end) || !source->facts[i].shape.channels)
            continue;
        SCOPED(image_free) Image image = {0};
        TRY(source_read(source, i, &image, error));
        Facts own = facts_of(&image);
        bytes += (double)image_bytes(&image);
        if (memcmp(&own, &source->facts[i], sizeof own) == 0)
            continue;
        const Peers *peers = scan->request->peers;
        int owner = (int)((((int64_t)i + 1) * peers->count - 1) / source->count);
        return BAD_EXAMPLE(source, i, error,
                           "rank %d and rank %d read different pixels; give every host the "
                           "same data",
                           peers->rank, owner);
    }
    return STATUS_OK;
}

Status scan_source(Source *source, Cache *cache, const DataRequest *request, Error *error) {
    if (!source)
        return STATUS_OK;
    size_t count = source->count, turn_bytes = (count + 3) / 4 * 4; /* peers exchange whole words */
    source->facts = allocate(count, sizeof(Facts));
    source->identities = source->images ? NULL : allocate(count, sizeof(Identity));
    if (request->skim) {
        skim(source);
        return STATUS_OK;
    }
    /* The peers divide the examples by number, so they must first have found the same ones. */
    uLong labels = source->images ? 0 : crc32_z(0, (Bytef *)source->labels, count * sizeof(int));
    char *listing = arena_text("data.%s: %zu examples, whose labels have the checksum %08lx\n",
                               source->validation ? "val" : "train", count, labels);
    TRY(peers_require_same(request->peers, listing, error));
    Scan scan = {source, cache, .request = request};
    peers_share(request->peers, source->count, &scan.first, &scan.end);
    source->cached = allocate(count, sizeof(Image));
    source->traits = source->images ? NULL : allocate(count, sizeof(Traits));
    source->turns = source->masks && source->files.count ? allocate(turn_bytes, 1) : NULL;
    size_t noted = sizeof(Facts) + (source->images ? 0 : sizeof(Traits) + sizeof(Identity));
    cache->room -= (int64_t)(count * (sizeof(Image) + noted));
    if (source->files.count)
        scan_files(&scan);
    else
        TRY(scan_array(&scan, error));
    void *arrays[] = {source->facts, source->identities, source->traits, source->turns};
    size_t sizes[] = {count * sizeof(Facts), count * sizeof(Identity), count * sizeof(Traits),
                      turn_bytes};
    for (int i = 0; i < COUNT_OF(arrays); i++)
        if (arrays[i])
            TRY(peers_merge(request->peers, arrays[i], sizes[i], error));
    TRY(compare_other_shares(&scan, error));
    return scan_source(source->masks, cache, request, error);
}

uint32_t dataset_fingerprint(const Dataset *set) {
    uint32_t crc = 0;
    for (int i = 0; i < set->count; i++) {
        crc = crc32_z(crc, (const Bytef *)&set->source->facts[set->members[i]], sizeof(Facts));
        crc = crc32_z(crc, (const Bytef *)&set->labels[i], sizeof(int32_t));
        const Source *masks = set->source->masks;
        if (masks && masks->facts)
            crc = crc32_z(crc, (const Bytef *)&masks->facts[set->members[i]], sizeof(Facts));
    }
    return crc;
}
