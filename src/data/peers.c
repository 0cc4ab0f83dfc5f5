#include "data/peers.h"

#include "core/memory.h"

#include <stdlib.h>
#include <string.h>

void peers_share(const Peers *peers, int total, int *first, int *end) {
    *first = peers ? share_start(total, peers->rank, peers->count) : 0;
    *end = peers ? share_start(total, peers->rank + 1, peers->count) : total;
}

void peers_merge(Peers *peers, void *bytes, size_t size) {
    enum { PIECE = 1 << 13 }; /* words of 4 bytes, each exact in a double */
    if (!peers)
        return;
    uint32_t *words = allocate(PIECE, sizeof *words);
    double *values = allocate(PIECE, sizeof *values);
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
    free(words);
    free(values);
}

/* The first peer whose value is not `expected`, with that value; -1 if there is none. */
static int first_other(Peers *peers, int *value, int expected) {
    int *values = allocate(peers->count, sizeof *values), found = -1;
    values[peers->rank] = *value;
    peers_merge(peers, values, peers->count * sizeof *values);
    for (int rank = peers->count - 1; rank >= 0; rank--)
        if (values[rank] != expected) {
            found = rank;
            *value = values[rank];
        }
    free(values);
    return found;
}

bool peers_same(Peers *peers, int value) {
    return !peers || first_other(peers, &value, value) < 0;
}

Status peers_agree(Peers *peers, Status status, Error *error) {
    int verdict = status, failed = peers ? first_other(peers, &verdict, STATUS_OK) : -1;
    if (failed < 0)
        return status;
    if (peers->rank != failed)
        memset(error->message, 0, sizeof error->message);
    peers_merge(peers, error->message, sizeof error->message);
    if (failed > 0)
        error_prefix(error, "on rank %d", failed);
    return verdict;
}
