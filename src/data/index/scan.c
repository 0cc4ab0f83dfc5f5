/* The scan. A file that it cannot read is no failure yet: its facts stay zero. */
#include "base/process.h"
#include "data/decode/decode.h"
#include "data/index/index.h"

#include <errno.h>
#include <math.h>
#include <unistd.h>
#include <zlib.h>

enum { BLOCK_BYTES = 1 << 18, FILES_AT_ONCE = 64, SKIMMED_FILES = 32 };
enum { COMPARED_EXAMPLES = 2048, COMPARED_BYTES = 1 << 27 };

typedef struct {
    Source *source;
    Cache *cache;
    const DataRequest *request;
    int first, end;   /* this peer's share */
    bool is_one_host; /* and all peers see the same files */
} Scan;

void data_progress(const DataProgress *progress, const char *task, int done, int total) {
    if (progress->report)
        progress->report(progress->context, task, done, total);
}

/* Whether the stored index has these examples as their file is now. If not, it notes the file's
 * stamp before the reading, so that a file that changes meanwhile never passes for unchanged. */
static bool are_known(Source *source, const char *path, int first, int end) {
    FileRange range = {0};
    bool known = range_find(path, &range);
    for (int i = first; i < end && known; i++)
        known = source->facts[i].shape.channels && source->identities[i].size == range.stamp.size &&
                source->identities[i].time == range.stamp.time;
    for (int i = first; i < end && !known; i++) {
        source->identities[i] = (Identity){.size = range.stamp.size, .time = range.stamp.time};
        source->facts[i] = (Facts){0};
    }
    return known;
}

static Traits traits_of(const Image *image, Dropped dropped) {
    const uint8_t *bytes = image->samples;
    size_t length = image_bytes(image), pixel = image->shape.channels * sample_bytes(image->type);
    bool is_blank = length > pixel && memcmp(bytes, bytes + pixel, length - pixel) == 0;
    Ends ends = image->type == SAMPLE_U8 ? (Ends){0, 1} : image_ends(image, 0, 1);
    return (Traits){(float)ends.low, (float)ends.high, .is_blank = is_blank, .dropped = dropped};
}

static void record(const Scan *scan, int index, const Image *image, Dropped dropped) {
    Source *source = scan->source;
    cache_offer(scan->cache, source, index, image);
    if (index < scan->first || index >= scan->end)
        return;
    source->facts[index] = facts_of(image);
    source->traits[index] = traits_of(image, dropped);
    source->identities[index].hash = image_hash(image);
    if (identity_bytes(source) == sizeof(Identity) && !is_synthetic(source->path) &&
        !legacy(scan->request->began_with)->holds_out_by_position)
        image_sketch(image, source->identities[index].views);
}

static void scan_file(const Scan *scan, int index) {
    Source *source = scan->source;
    SCOPED(decoded_free) Decoded decoded = {0};
    const char *path = source->files.items[index];
    if (are_known(source, path, index, index + 1))
        return;
    if ((source->images
             ? source_read(source, index, &decoded.image, &(Error){0})
             : image_file_decode(path, source->config, &decoded, &(Error){0})) == STATUS_OK) {
        record(scan, index, &decoded.image, decoded.dropped);
#pragma omp atomic write
        source->is_unlike_index = true;
    }
    if (source->turns)
        source->turns[index] = orientation_turns(decoded.orientation) ? decoded.orientation : 0;
}

static Status scan_files(const Scan *scan, Error *error) {
    TRY(cache_open(scan->cache, scan->source, &(bool){0}, error));
    for (int first = scan->first; first < scan->end; first += FILES_AT_ONCE) {
        int end = min_int(first + FILES_AT_ONCE, scan->end);
#pragma omp parallel for schedule(dynamic) num_threads(max_int(scan->request->threads, 1))
        for (int i = first; i < end; i++)
            scan_file(scan, i);
        data_progress(&scan->request->progress, "checking", end - scan->first,
                      scan->end - scan->first);
    }
    return STATUS_OK;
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

static Status scan_array(const Scan *scan, Error *error) {
    Source *source = scan->source;
    Cache *cache = scan->cache;
    double bytes = (double)image_bytes(&source->example);
    int chunk = max_int((int)fmin(source->chunk, (double)cache->room / 2 / bytes), 1);
    int block = chunk * (int)fmax(BLOCK_BYTES / (chunk * bytes), 1);
    cache->room -= (int64_t)(block * bytes);
    bool fits, known = are_known(source, source->path, scan->first, scan->end);
    source->is_unlike_index |= !known;
    TRY(cache_open(cache, source, &fits, error));

    /* Bulk reading is far quicker than example by example, so each peer takes all that it can. */
    bool spools = !fits && source->slow_to_seek;
    bool takes_all =
        spools || (fits && !(scan->is_one_host && source_shares(source, source->cached)));
    int first = takes_all ? 0 : scan->first, end = takes_all ? source->count : scan->end;
    if (known && !fits && !spools && source->format == &hdf5_format) /* others have several files */
        end = first;
    TEMPORARY char *samples = allocate(min_int(block, source->count), (size_t)bytes);
    for (int i = first; i < end; i += block) {
        int count = min_int(block, end - i);
        TRY(source_read_array(source, i, count, samples, error));
        if (spools)
            TRY(spool(source, samples, count * (size_t)bytes, error));
        for (int k = 0; k < count; k++) {
            Image image = {source->example.shape, source->example.type,
                           samples + k * (size_t)bytes};
            if (image_check_finite(&image, error) != STATUS_OK)
                return source_blame(source, i + k, error);
            record(scan, i + k, &image, DROPPED_NOTHING);
        }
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

/* Gives every host all peers' rows, of which the first `used` bytes count. */
static Status merge_rows(const Scan *scan, char *rows, size_t stride, size_t used, Error *error) {
    enum { AT_ONCE = 1 << 14 };
    Peers *peers = scan->request->peers;
    bool is_shared = source_shares(scan->source, rows);
    if (!peers || peers->count == 1 || (is_shared && scan->is_one_host))
        return peers_wait(peers, error);
    for (int first = 0; first < scan->source->count; first += AT_ONCE) {
        int end = min_int(first + AT_ONCE, scan->source->count);
        TEMPORARY char *piece = allocate(end - first, used);
        for (int i = max_int(first, scan->first); i < min_int(end, scan->end); i++)
            memcpy(piece + (i - first) * used, rows + i * stride, used);
        TRY(peers_merge(peers, piece, (end - first) * used, error));
        for (int i = first; i < end && (!is_shared || peers_host_rank(peers) == 0); i++)
            memcpy(rows + i * stride, piece + (i - first) * used, used);
    }
    return peers_wait(peers, error);
}

Status scan_source(Source *source, Cache *cache, const DataRequest *request, Error *error) {
    if (!source)
        return STATUS_OK;
    size_t count = source->count;
    if (request->skim) {
        source->facts = allocate(count, sizeof(Facts));
        source->identities = allocate(count, sizeof(Identity));
        skim(source);
        return STATUS_OK;
    }
    /* The peers divide the examples by number, so they must first have found the same ones. */
    Peers *peers = request->peers;
    uLong labels = source->images ? 0 : crc32_z(0, (Bytef *)source->labels, count * sizeof(int));
    char *listing = arena_text("data.%s: %zu examples, whose labels have the checksum %08lx\n",
                               source->validation ? "val" : "train", count, labels);
    TRY(peers_require_same(peers, listing, error));
    Scan scan = {source, cache, request,
                 .is_one_host = source->peers && peers_host_count(peers) == peers->count};
    peers_share(peers, source->count, &scan.first, &scan.end);
    const struct {
        void *variable;
        size_t stride, used;
    } arrays[] = {
        {&source->facts, sizeof(Facts), sizeof(Facts)},
        {&source->identities, sizeof(Identity), identity_bytes(source)},
        {&source->traits, sizeof(Traits), sizeof(Traits)},
        {&source->turns, 1, source->masks && source->files.count},
    };
    for (int i = 0; i < COUNT_OF(arrays); i++)
        if (arrays[i].used) {
            TRY(source_share(source, arrays[i].variable, count * arrays[i].stride, error));
            bool is_shared = source_shares(source, *(void **)arrays[i].variable);
            cache->room -=
                (int64_t)(count * arrays[i].stride) / (is_shared ? peers_host_count(peers) : 1);
        }
    index_read(source, scan.first, scan.end);
    TRY(source->files.count ? scan_files(&scan, error) : scan_array(&scan, error));
    for (int i = 0; i < COUNT_OF(arrays); i++)
        if (arrays[i].used)
            TRY(merge_rows(&scan, *(void **)arrays[i].variable, arrays[i].stride, arrays[i].used,
                           error));
    double news = source->is_unlike_index;
    TRY(peers_sum(peers, &news, 1, error));
    source->is_unlike_index = news;
    if (!scan.is_one_host)
        TRY(compare_other_shares(&scan, error));
    return scan_source(source->masks, cache, request, error);
}
