/* A source's large arrays, of which a host's ranks hold one copy if /dev/shm has room. */
#include "data/index/index.h"

#include <sys/stat.h>

enum { LEAST_SHARED_BYTES = 4096 };

/* Ranks with working folders of their own may see other files by the same names. */
Status source_join_peers(Source *source, Peers *peers, Error *error) {
    struct stat data = {0}, here = {0};
    stat(source->path, &data);
    stat(".", &here);
    uint64_t own[] = {data.st_dev, data.st_ino, here.st_dev, here.st_ino}, first[COUNT_OF(own)];
    TRY(peers_host_broadcast(peers, memcpy(first, own, sizeof own), sizeof own, error));
    double strangers = memcmp(first, own, sizeof own) != 0;
    TRY(peers_sum(peers, &strangers, 1, error));
    source->peers = strangers ? NULL : peers;
    return STATUS_OK;
}

Status source_map(Source *source, void **memory, size_t size, Error *error) {
    *memory = NULL;
    if (size < LEAST_SHARED_BYTES) /* other hosts may map, and they begin with a roll call */
        return peers_wait(source->peers, error);
    TRY(peers_host_map(source->peers, memory, size, error));
    if (*memory) {
        source->shared = with_room(source->shared, source->shared_count, sizeof *memory);
        source->shared[source->shared_count++] = *memory;
    }
    return STATUS_OK;
}

Status source_share(Source *source, void *variable, size_t size, Error *error) {
    void *shared, *own;
    memcpy(&own, variable, sizeof own);
    TRY(source_map(source, &shared, size, error));
    bool gives = own && peers_host_rank(source->peers) == 0;
    if (shared && gives)
        memcpy(shared, own, size);
    if (shared)
        free(own);
    own = shared ? shared : own || !size ? own : allocate(size, 1);
    memcpy(variable, &own, sizeof own);
    bool is_given = gives; /* or else all start with zeros */
    TRY(peers_host_broadcast(source->peers, &is_given, sizeof is_given, error));
    return peers_host_broadcast(source->peers, own, is_given && !shared ? size : 0, error);
}

bool source_shares(const Source *source, const void *memory) {
    for (int i = 0; source && i < source->shared_count; i++)
        if (source->shared[i] == memory)
            return true;
    return false;
}

void source_release(const Source *source, void *memory) {
    if (source_shares(source, memory))
        peers_host_unmap(source->peers, memory);
    else
        free(memory);
}

/* Moves the files' paths into one block, unless they lie in that of the archives' members. */
static Status share_paths(Source *source, Error *error) {
    Strings *files = &source->files;
    size_t size = 0;
    for (int i = 0; i < files->count && !source->borrows_files; i++)
        size += strlen(files->items[i]) + 1;
    char *at = source->paths = allocate(size, 1);
    for (int i = 0; i < files->count && size; i++) {
        at = stpcpy(at, files->items[i]) + 1;
        free(files->items[i]);
    }
    source->borrows_files = true;
    size_t first = size; /* the others' room must hold the first peer's paths */
    TRY(peers_host_broadcast(source->peers, &first, sizeof first, error));
    if (first != size)
        return FAILED(error, "%s changed while it was being opened; run again", source->path);
    TRY(source_share(source, &source->paths, size, error));
    at = source->paths;
    for (int i = 0; i < files->count && size; i++, at += strlen(at) + 1)
        files->items[i] = at;
    return source->masks ? share_paths(source->masks, error) : STATUS_OK;
}

Status data_share(Data *data, Error *error) {
    Dataset *sets[] = {&data->train, &data->val};
    for (int s = 0; s < COUNT_OF(sets); s++) {
        Source *source = sets[s]->source;
        if (!sets[s]->count)
            continue;
        TRY(source_share(source, &sets[s]->labels, sets[s]->count * sizeof(int), error));
        TRY(source_share(source, &sets[s]->members, sets[s]->count * sizeof(int), error));
        if (source->paths) /* both sets have this source */
            continue;
        TRY(source_share(source, &source->labels, source->count * sizeof(int), error));
        TRY(share_paths(source, error));
    }
    return STATUS_OK;
}
