#include "base/hashes.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

/* SplitMix64's finaliser. */
uint64_t hash_mix(uint64_t value) {
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9u;
    value = (value ^ value >> 27) * 0x94d049bb133111ebu;
    return value ^ value >> 31;
}

uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed) {
    enum { LANES = 4 }; /* which the processor mixes side by side */
    uint64_t lanes[LANES] = {1, 2, 3, 4}, words[LANES];
    for (size_t at = 0; at < size; at += sizeof words) {
        if (size - at >= sizeof words)
            memcpy(words, (const char *)bytes + at, sizeof words);
        else
            memcpy(memset(words, 0, sizeof words), (const char *)bytes + at, size - at);
        for (int i = 0; i < LANES; i++)
            lanes[i] = hash_mix(lanes[i] ^ words[i]);
    }
    uint64_t hash = hash_mix(seed) ^ size;
    for (int i = 0; i < LANES; i++)
        hash = hash_mix(hash) ^ lanes[i];
    return hash_mix(hash);
}

static int compare(const void *a, const void *b) {
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

Hashes hashes_from(uint64_t *values, int count) {
    qsort(values, count, sizeof *values, compare);
    int kept = 0;
    for (int i = 0; i < count; i++)
        if (!kept || values[i] != values[kept - 1])
            values[kept++] = values[i];
    return (Hashes){reallocate(values, kept, sizeof *values), kept};
}

Hashes hashes_union(const Hashes *these, const Hashes *those) {
    int count = these->count + those->count;
    uint64_t *values = allocate(count, sizeof *values);
    for (int i = 0; i < count; i++)
        values[i] = i < these->count ? these->values[i] : those->values[i - these->count];
    return hashes_from(values, count);
}

Hashes hashes_copy(const Hashes *hashes) {
    Hashes copy = {allocate(hashes->count, sizeof(uint64_t)), hashes->count};
    for (int i = 0; i < copy.count; i++)
        copy.values[i] = hashes->values[i];
    return copy;
}

bool hashes_contain(const Hashes *hashes, uint64_t value) {
    return hashes->count && bsearch(&value, hashes->values, hashes->count, sizeof value, compare);
}
