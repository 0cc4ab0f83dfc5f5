#include "core/random.h"

#include <Random123/philox.h>
#include <math.h>
#include <string.h>

Random random_stream(uint32_t seed, const char *purpose, uint32_t major, uint32_t minor) {
    uint64_t hash = 14695981039346656037u; /* FNV-1a */
    for (; *purpose; purpose++)
        hash = (hash ^ (unsigned char)*purpose) * 1099511628211u;
    return (Random){.key = {seed, hash >> 32}, .counter = {0, major, minor, (uint32_t)hash}};
}

static uint32_t next_word(Random *random) {
    if (random->unused == 0) {
        philox4x32_ctr_t counter;
        philox4x32_key_t key;
        memcpy(counter.v, random->counter, sizeof counter.v);
        memcpy(key.v, random->key, sizeof key.v);
        philox4x32_ctr_t block = philox4x32(counter, key);
        memcpy(random->block, block.v, sizeof block.v);
        random->counter[0]++;
        random->unused = 4;
    }
    return random->block[--random->unused];
}

double random_uniform(Random *random) {
    return (next_word(random) + 0.5) * 0x1p-32;
}

double random_normal(Random *random) {
    double radius = sqrt(-2 * log(random_uniform(random))); /* Box–Muller */
    return radius * cos(2 * M_PI * random_uniform(random));
}

int random_below(Random *random, int limit) {
    return (int)(random_uniform(random) * limit);
}

void random_shuffle(Random *random, int *items, int count) {
    for (int i = count - 1; i > 0; i--) {
        int j = random_below(random, i + 1), item = items[i];
        items[i] = items[j];
        items[j] = item;
    }
}
