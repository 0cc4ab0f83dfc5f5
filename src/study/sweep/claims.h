/* A rank claims run i by making the folder CLAIMS/i. That is atomic on network file systems too,
 * and needs no answer from a rank that is busy. */
#pragma once

#include "base/peers.h"

/* Makes a new folder of claims for one launch of a shard, and removes those that killed launches of
 * it have left. Every peer calls it. `claims` is in the arena. */
Status claims_create(char **claims, const char *dir, int shard, int shards, Peers *peers,
                     Error *error);
Status claims_take(bool *is_mine, const char *claims, int run, Error *error);
void claims_remove(const char *claims);
/* Those of any launch, once no launch can need them. */
void claims_remove_all(const char *dir);
