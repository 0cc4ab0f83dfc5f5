/* Counter-based random numbers (Philox). A stream is a pure function of its name, so no generator
 * state is saved, and no draw depends on which rank or thread makes it. */
#pragma once

#include <stdint.h>

typedef struct {
    uint32_t key[2], counter[4], block[4];
    int unused; /* words left in `block` */
} Random;

/* For example random_stream(seed, "augment", epoch, position). */
Random random_stream(uint32_t seed, const char *purpose, uint32_t major, uint32_t minor);

double random_uniform(Random *random); /* in (0, 1) */
double random_normal(Random *random);
int random_below(Random *random, int limit);
void random_shuffle(Random *random, int *items, int count);
