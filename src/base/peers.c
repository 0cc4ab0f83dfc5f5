#include "base/peers.h"

#include "base/temporary.h"

#include <string.h>

static bool is_alone(const Peers *peers) {
    return !peers || peers->count < 2;
}

static void merge(Peers *peers, void *bytes, size_t size) {
    enum { PIECE = 1 << 13 }; /* words of 4 bytes, each exact in a double */
    TEMPORARY uint32_t *words = allocate(PIECE, sizeof *words);
    TEMPORARY double *values = allocate(PIECE, sizeof *values);
    for (size_t at = 0, piece = PIECE * sizeof *words; at < size; at += piece) {
        size_t length = size - at < piece ? size - at : piece, count = (length + 3) / 4;
        words[count - 1] = 0;
        memcpy(words, (char *)bytes + at, length);
        for (size_t i = 0; i < count; i++)
            values[i] = words[i];
        peers->sum(peers, values, count);
        for (size_t i = 0; i < count; i++)
            words[i] = (uint32_t)values[i];
        memcpy((char *)bytes + at, words, length);
    }
}

/* Sets peers->failure and peers->reason, alike on all peers. */
static void call_roll(Peers *peers, Status own, const Error *error) {
    TEMPORARY double *statuses = allocate(peers->count, sizeof *statuses);
    statuses[peers->rank] = own;
    peers->sum(peers, statuses, peers->count);
    int first = 0;
    for (int rank = peers->count - 1; rank >= 0; rank--) {
        Status status = (Status)statuses[rank];
        bool outweighed = status == STATUS_STOPPED && peers->failure && peers->failure != status;
        if (status != STATUS_OK && !outweighed) {
            peers->failure = status;
            first = rank;
        }
    }
    if (peers->failure == STATUS_OK)
        return;
    peers->reason = peers->rank == first ? *error : (Error){0};
    merge(peers, peers->reason.message, sizeof peers->reason.message);
    if (first > 0) /* the first peer was fine, so the fault is this one's own */
        error_prefix(&peers->reason, "rank %d", first);
}

Status peers_finish(Peers *peers, Status own, Error *error) {
    if (is_alone(peers))
        return own;
    if (peers->failure == STATUS_OK)
        call_roll(peers, own, error);
    else if (own != STATUS_OK && !strstr(error->message, peers->reason.message))
        return own; /* this peer has met with more since then */
    if (peers->failure != STATUS_OK)
        *error = peers->reason;
    return peers->failure;
}

Status peers_wait(Peers *peers, Error *error) {
    return peers_finish(peers, STATUS_OK, error);
}

Status peers_sum(Peers *peers, double *values, size_t count, Error *error) {
    TRY(peers_wait(peers, error));
    if (!is_alone(peers))
        peers->sum(peers, values, count);
    return STATUS_OK;
}

Status peers_merge(Peers *peers, void *bytes, size_t size, Error *error) {
    TRY(peers_wait(peers, error));
    if (!is_alone(peers))
        merge(peers, bytes, size);
    return STATUS_OK;
}

Status peers_broadcast(Peers *peers, void *bytes, size_t size, Error *error) {
    if (peers && peers->rank > 0)
        memset(bytes, 0, size);
    return peers_merge(peers, bytes, size, error);
}

static Status compare_lines(const char *own, const char *first, Error *error) {
    size_t line = 0, at = 0;
    for (; own[at] && own[at] == first[at]; at++)
        if (own[at] == '\n')
            line = at + 1;
    if (own[at] == first[at])
        return STATUS_OK;
    own += line;
    first += line;
    return BAD_INPUT(error,
                     "this rank has another job than rank 0; give every rank the same command, "
                     "working folder and files\n  rank 0 has     %.*s\n  this rank has  %.*s",
                     min_int((int)strcspn(first, "\n"), 400), first,
                     min_int((int)strcspn(own, "\n"), 400), own);
}

Status peers_require_same(Peers *peers, const char *facts, Error *error) {
    size_t size = strlen(facts) + 1;
    TRY(peers_broadcast(peers, &size, sizeof size, error));
    TEMPORARY char *first = allocate(size, 1);
    strncpy(first, facts, size - 1);
    TRY(peers_broadcast(peers, first, size, error));
    TRY(compare_lines(facts, first, error));
    return peers_wait(peers, error);
}

void peers_share(const Peers *peers, int total, int *first, int *end) {
    *first = peers ? share_start(total, peers->rank, peers->count) : 0;
    *end = peers ? share_start(total, peers->rank + 1, peers->count) : total;
}

int peers_host_rank(const Peers *peers) {
    return peers && peers->host ? peers->host->rank : 0;
}

int peers_host_count(const Peers *peers) {
    return peers && peers->host ? peers->host->count : 1;
}

Status peers_host_broadcast(Peers *peers, void *bytes, size_t size, Error *error) {
    TRY(peers_wait(peers, error));
    if (peers && peers->host)
        peers->host->broadcast(peers->host, bytes, size, 0);
    return STATUS_OK;
}

Status peers_host_map(Peers *peers, void **memory, size_t size, Error *error) {
    *memory = NULL;
    TRY(peers_wait(peers, error));
    if (peers && peers->host)
        *memory = peers->host->map(peers->host, size);
    return STATUS_OK;
}

void peers_host_unmap(Peers *peers, void *memory) {
    if (memory)
        peers->host->unmap(peers->host, memory);
}
