#include "data/index/scan.h"

#include "base/arena.h"
#include "base/memory.h"
#include "base/process.h"
#include "data/decode/decode.h"
#include "data/index/identity.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum { BLOCK_BYTES = 1 << 18, FILES_AT_ONCE = 64, SKIMMED_FILES = 32 };
enum { COMPARED_EXAMPLES = 2048, COMPARED_BYTES = 1 << 27 };

typedef struct {
    Source *source;
    bool *wanted; /* [source->count] */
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
    for (int i = first; i < end; i++) {
        source->identities[i].size = about.st_size;
        source->identities[i].time =
            about.st_mtim.tv_sec * UINT64_C(1000000000) + about.st_mtim.tv_nsec;
    }
}

static void identify(const Scan *scan, const Image *image, Identity *identity) {
    identity->hash = image_hash(image);
    if (scan->source->config->val_fraction > 0 && !is_synthetic(scan->source->path) &&
        !legacy(scan->request->began_with)->holds_out_by_position)
        image_sketch(image, identity->views);
}

static void record(const Scan *scan, int index, const Image *image, Dropped dropped) {
    if (index >= scan->first && index < scan->end) {
        scan->source->facts[index] = facts_of(image);
        if (scan->source->identities)
            identify(scan, image, &scan->source->identities[index]);
        if (scan->source->traits)
            scan->source->traits[index] = traits_of(image, dropped);
    }
    cache_offer(scan->cache, scan->source, index, image);
}

static void scan_file(const Scan *scan, int index) {
    Source *source = scan->source;
    Decoded decoded = {0};
    Error unused;
    note_size_and_time(source, source->files.items[index], index, index + 1);
    Status status = source->images ? source_read(source, index, &decoded.image, &unused)
                                   : image_file_decode(source->files.items[index], source->config,
                                                       &decoded, &unused);
    if (status == STATUS_OK)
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
            if (scan->wanted[i])
                scan_file(scan, i);
        data_progress(&scan->request->progress, "checking", end - scan->first,
                      scan->end - scan->first);
    }
}

static Status cannot_spool(const Source *source, Error *error) {
    return FAILED(error,
                  "cannot write a temporary copy of %s: %s; raise run.cache_mb, or set TMPDIR to a "
                  "folder with room",
                  source->path, strerror(errno));
}

static Status spool_create(Source *source, Error *error) {
    const char *folder = process.temporary_folder;
    char *path = arena_text("%s/cohort-XXXXXX", folder && *folder ? folder : P_tmpdir);
    int descriptor = mkstemp(path);
    if (descriptor >= 0) {
        unlink(path);
        source->spool = fdopen(descriptor, "w+b");
    }
    return source->spool ? STATUS_OK : cannot_spool(source, error);
}

static Status scan_block(const Scan *scan, int first, int count, char *samples, Error *error) {
    Source *source = scan->source;
    Image image = source->example;
    size_t bytes = image_bytes(&image);
    TRY(source->format->read(source, first, count, samples, error));
    if (source->spool &&
        (fwrite(samples, bytes, count, source->spool) != (size_t)count || fflush(source->spool)))
        return cannot_spool(source, error);
    for (int i = 0; i < count; i++) {
        image.samples = samples + i * bytes;
        if (image_check_finite(&image, error) != STATUS_OK)
            return source_blame(source, first + i, error);
        if (scan->wanted[first + i])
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
    Status status = spools ? spool_create(source, error) : STATUS_OK;
    char *samples = allocate(min_int(block, source->count), (size_t)bytes);
    for (int i = first; i < end && status == STATUS_OK; i += block) {
        int count = min_int(block, end - i);
        status = scan_block(scan, i, count, samples, error);
        data_progress(&scan->request->progress, "checking", i + count - first, end - first);
    }
    free(samples);
    cache->room += (int64_t)(block * bytes);
    return status;
}

/* Takes the facts of a few files, or of an array's header, for those of all examples. It knows of
 * no copies. */
static void skim(Source *source) {
    Facts facts = {source->example.shape, source->example.type, 0};
    int stride = divide_up(source->count, SKIMMED_FILES);
    for (int i = 0; i < source->count; i++) {
        Image image = {0};
        Error unused;
        bool looks = source->files.count && (i % stride == 0 || !facts.shape.channels);
        if (looks && source_read(source, i, &image, &unused) == STATUS_OK)
            facts = (Facts){image.shape, image.type, 0};
        source->facts[i] = facts;
        source->identities[i].hash = hash_mix(i + 1);
        free(image.samples);
    }
}

/* Marks the examples of a source that either set holds. */
static bool *members_of(const Data *data, const Source *source) {
    bool *marks = allocate(source->count, sizeof *marks);
    const Dataset *sets[] = {&data->train, &data->val};
    for (int s = 0; s < COUNT_OF(sets); s++)
        for (int i = 0; sets[s]->source == source && i < sets[s]->count; i++)
            marks[sets[s]->members[i]] = true;
    return marks;
}

/* The peers divide the examples by number, so they must first have found the same ones. */
static Status require_same_listing(const Source *source, Peers *peers, Error *error) {
    const char *key = source->validation ? "data.val" : "data.train";
    uLong labels = crc32_z(0, (const Bytef *)source->labels, source->count * sizeof(int));
    return peers_require_same(peers,
                              arena_text("%s: %d examples, whose labels have the checksum %08lx\n",
                                         key, source->count, labels),
                              error);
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
        Image image;
        TRY(source_read(source, i, &image, error));
        Facts own = facts_of(&image);
        bytes += (double)image_bytes(&image);
        free(image.samples);
        if (memcmp(&own, &source->facts[i], sizeof own) == 0)
            continue;
        const Peers *peers = scan->request->peers;
        int owner = (int)((((int64_t)i + 1) * peers->count - 1) / source->count);
        error_set(error, "rank %d and rank %d read different pixels; give every host the same data",
                  peers->rank, owner);
        return source_blame(source, i, error);
    }
    return STATUS_OK;
}

Status scan_source(const Data *data, Source *source, const DataRequest *request, Error *error) {
    if (!source || source->facts)
        return STATUS_OK;
    source->facts = allocate(source->count, sizeof(Facts));
    if (!source->images)
        source->identities = allocate(source->count, sizeof(Identity));
    if (request->skim) {
        skim(source);
        return STATUS_OK;
    }
    TRY(require_same_listing(source, request->peers, error));
    Scan scan = {source,      members_of(data, source->images ? source->images : source),
                 data->cache, request,
                 0,           0};
    peers_share(request->peers, source->count, &scan.first, &scan.end);
    cache_attach(data->cache, source);
    if (!source->images) {
        source->traits = allocate(source->count, sizeof(Traits));
        data->cache->room -= (int64_t)(source->count * (sizeof(Traits) + sizeof(Identity)));
    }
    size_t turn_bytes = divide_up(source->count, sizeof(uint32_t)) *
                        sizeof(uint32_t); /* ranks exchange whole words */
    if (source->masks && source->files.count)
        source->turns = allocate(turn_bytes, 1);
    Status status = STATUS_OK;
    if (source->files.count)
        scan_files(&scan);
    else
        status = scan_array(&scan, error);
    free(scan.wanted);
    TRY(status);
    TRY(peers_merge(request->peers, source->facts, source->count * sizeof(Facts), error));
    if (source->identities)
        TRY(peers_merge(request->peers, source->identities, source->count * sizeof(Identity),
                        error));
    if (source->traits)
        TRY(peers_merge(request->peers, source->traits, source->count * sizeof(Traits), error));
    if (source->turns)
        TRY(peers_merge(request->peers, source->turns, turn_bytes, error));
    TRY(compare_other_shares(&scan, error));
    return scan_source(data, source->masks, request, error);
}

uint32_t dataset_fingerprint(const Dataset *set) {
    uint32_t crc = 0;
    for (int i = 0; i < set->count; i++) {
        struct {
            Facts facts;
            int32_t label;
        } example = {set->source->facts[set->members[i]], set->labels[i]};
        crc = crc32_z(crc, (const Bytef *)&example, sizeof example);
        const Source *masks = set->source->masks;
        if (masks && masks->facts)
            crc = crc32_z(crc, (const Bytef *)&masks->facts[set->members[i]], sizeof(Facts));
    }
    return crc;
}
