/* Hashes of 64 bits, and sets of them. They are stored, so their values must never change. */
#pragma once

#include "base/types.h"

uint64_t hash_mix(uint64_t value);
uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed);

/* Sorted and distinct. `values` is released with free(). */
typedef struct {
    uint64_t *values;
    int count;
} Hashes;

/* Takes over `values`, which may come in any order and repeat. */
Hashes hashes_from(uint64_t *values, int count);
Hashes hashes_union(const Hashes *these, const Hashes *those);
Hashes hashes_copy(const Hashes *hashes);
bool hashes_contain(const Hashes *hashes, uint64_t value);
