#include "data/decode/decode.h"
#include "data/index/index.h"
#include "io/outputs.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

enum { LISTING_THREADS = 16 }; /* which mostly wait for the disk */

static Archives *all_open; /* it changes only while no thread is reading */

Status member_add(MemberList *list, const char *archive, const char *name, const FileRange *range,
                  const char *text, Error *error) {
    size_t inner = strlen(archive) + 1, used = inner + strlen(name) + strlen(text) + 2;
    if (used > PATH_MAX)
        return BAD_INPUT(error, "%s: the path %.80s… is too long; shorten it", archive, name);
    size_t bytes = sizeof(Member) + (used + 7) / 8 * 8;
    list->members = reallocate(list->members, list->bytes + bytes, 1);
    Member *member = memset(list->members + list->bytes, 0, bytes);
    *member = (Member){range->offset, range->size, list->file, inner, bytes};
    sprintf(member->path, "%s/%s%c%s", archive, name, 0, text);
    list->bytes += bytes;
    list->count++;
    return STATUS_OK;
}

static uint64_t *sorted_places(const Members *members) {
    return (uint64_t *)((char *)members + members->bytes) - members->count;
}

static const Member *member_at(const Members *members, uint64_t place) {
    return (const Member *)((const char *)members + place);
}

const Member *member_after(const Members *members, const Member *member) {
    const void *next = member ? (const char *)member + member->bytes : (const void *)(members + 1);
    return next == sorted_places(members) ? NULL : next;
}

const Member *member_find(const Members *members, const char *path) {
    for (uint64_t low = 0, high = members->count; low < high;) {
        const Member *member = member_at(members, sorted_places(members)[(low + high) / 2]);
        int order = strcmp(path, member->path);
        if (!order)
            return member;
        *(order < 0 ? &high : &low) = (low + high) / 2 + (order > 0);
    }
    return NULL;
}

bool archives_find(const char *path, FileRange *range) {
    for (const Archives *archives = all_open; archives; archives = archives->next) {
        const Member *member = member_find(archives->members, path);
        if (member) {
            *range = archives->files[member->file];
            range->offset = member->offset;
            range->size = member->size;
            return true;
        }
    }
    return false;
}

static int compare_places(const void *a, const void *b, void *members) {
    return strcmp(member_at(members, *(const uint64_t *)a)->path,
                  member_at(members, *(const uint64_t *)b)->path);
}

static uint64_t seal_of(const Archives *archives) {
    uint64_t seal =
        hash_bytes(&archives->members->bytes, archives->members->bytes - sizeof seal, 0);
    for (const FileRange *file = archives->files; file < archives->files + archives->count; file++)
        seal = hash_bytes(file->file, strlen(file->file),
                          hash_bytes(&file->stamp, sizeof file->stamp, seal));
    return seal;
}

/* Fills in what follows from the members: their sorted places, the wrapper and the seal. */
static Status finish_members(Archives *archives, bool may_repeat, Error *error) {
    Members *members = archives->members;
    uint64_t *places = sorted_places(members), *place = places;
    TEMPORARY char **names = allocate(members->count, sizeof *names);
    Strings images = {names, 0};
    for (const Member *member = NULL; (member = member_after(members, member));) {
        *place++ = (const char *)member - (char *)members;
        if (has_image_ending(member->path))
            names[images.count++] = (char *)member->path + member->inner;
    }
    members->wrapper = images.count ? shared_start(&images) : 0;
    qsort_r(places, members->count, sizeof *places, compare_places, members);
    for (size_t i = 1; i < members->count && !may_repeat; i++)
        if (compare_places(&places[i - 1], &places[i], members) == 0)
            return BAD_INPUT(error, "%s is in its tar twice; make the tar anew",
                             member_at(members, places[i])->path);
    members->seal = seal_of(archives);
    return STATUS_OK;
}

static Status list_members(Archives *archives, Lister *lister, Error *error) {
    Status status = STATUS_OK;
    Members all = {.bytes = sizeof all, .files = archives->count};
    archives->members = reallocate(archives->members, all.bytes, 1);
    *archives->members = all;
#pragma omp parallel for ordered schedule(dynamic) \
    num_threads(LISTING_THREADS) if (archives->count > 1)
    for (int i = 0; i < archives->count; i++) {
        Error own;
        MemberList list = {.file = i, .members = allocate(1, 1)};
        Status listed = lister(&list, &archives->files[i], &own);
#pragma omp ordered
        if (listed == STATUS_OK) {
            size_t end = all.bytes - all.count * sizeof(uint64_t); /* before the places */
            all.count += list.count;
            all.bytes += list.bytes + list.count * sizeof(uint64_t);
            *(archives->members = reallocate(archives->members, all.bytes, 1)) = all;
            memcpy((char *)archives->members + end, list.members, list.bytes);
        } else if (status == STATUS_OK) {
            status = listed;
            *error = own;
        }
        free(list.members);
    }
    return status ? status : finish_members(archives, lister != list_tar, error);
}

/* Opening costs much on a cluster's file system, so some stay open. The rest open for each read. */
static Status open_files(Archives *archives, const Strings *paths, Error *error) {
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    archives->files = allocate(paths->count, sizeof(FileRange));
    for (int i = 0; i < paths->count; i++) {
        FileRange *file = &archives->files[i];
        output_note_read(paths->items[i]);
        if (!range_find(paths->items[i], file))
            return file_cannot_open(paths->items[i], error);
        archives->count++;
        if (i < 256 && (rlim_t)i < limit.rlim_cur / 16)
            file->descriptor = open(file->file, O_RDONLY | O_CLOEXEC);
    }
    return STATUS_OK;
}

Status archives_open(Source *source, const Strings *paths, Lister *lister, Error *error) {
    Archives *archives = &source->archives;
    TRY(open_files(archives, paths, error));
    size_t bytes = 0;
    if (paths->count && peers_host_rank(source->peers) == 0) {
        const Members *stored = archives->members = index_read_members(source);
        source->is_unlike_index = !stored || stored->seal != seal_of(archives);
        if (source->is_unlike_index)
            TRY(list_members(archives, lister, error));
        bytes = archives->members->bytes;
    }
    TRY(peers_host_broadcast(source->peers, &bytes, sizeof bytes, error));
    TRY(source_share(source, &archives->members, bytes, error));
    if ((bytes ? archives->members->files : 0) != (uint64_t)paths->count)
        return FAILED(error, "%s changed while it was being opened; run again", source->path);
    if (paths->count) {
        archives->next = all_open;
        all_open = archives;
    }
    return STATUS_OK;
}

void archives_close(Source *source) {
    Archives *archives = &source->archives, **link = &all_open;
    while (*link && *link != archives)
        link = &(*link)->next;
    if (*link)
        *link = archives->next;
    for (int i = 0; i < archives->count; i++)
        if (archives->files[i].descriptor >= 0)
            close(archives->files[i].descriptor);
    free(archives->files);
    source_release(source, archives->members);
}
