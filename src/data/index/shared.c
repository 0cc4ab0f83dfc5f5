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

Status data_share(Data *data, Error *error) {
    Dataset *sets[] = {&data->train, &data->val};
    for (int s = 0; s < COUNT_OF(sets); s++) {
        Source *source = sets[s]->source;
        if (!sets[s]->count)
            continue;
        TRY(source_share(source, &sets[s]->labels, sets[s]->count * sizeof(int), error));
        TRY(source_share(source, &sets[s]->members, sets[s]->count * sizeof(int), error));
        if (!s || source != data->train.source)
            TRY(source_share(source, &source->labels, source->count * sizeof(int), error));
    }
    return STATUS_OK;
}
