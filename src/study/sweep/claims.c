#include "study/sweep/claims.h"

#include "base/arena.h"
#include "io/files.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Each folder in `dir` whose name has this prefix. */
static void remove_matching(const char *dir, const char *prefix) {
    DIR *listing = opendir(dir);
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        const char *name = entry->d_name;
        if (entry->d_type == DT_LNK || strncmp(name, prefix, strlen(prefix)) != 0 ||
            strspn(name, ".") == strlen(name))
            continue;
        claims_remove(arena_text("%s/%s", dir, name));
    }
    if (listing)
        closedir(listing);
}

void claims_remove(const char *claims) {
    remove_matching(claims, "");
    rmdir(claims);
}

void claims_remove_all(const char *dir) {
    remove_matching(dir, ".claims-");
}

Status claims_create(char **claims, const char *dir, int shard, int shards, Peers *peers,
                     Error *error) {
    char prefix[64], random[] = "XXXXXX";
    snprintf(prefix, sizeof prefix, ".claims-%d-of-%d-", shard, shards);
    *claims = arena_text("%s/%s%s", dir, prefix, random);
    if (peers->rank == 0) {
        remove_matching(dir, shards > 1 ? prefix : ".claims-");
        if (!mkdtemp(*claims))
            return file_cannot_write(dir, error);
    }
    return peers_broadcast(peers, *claims + strlen(*claims) - strlen(random), strlen(random),
                           error);
}

Status claims_take(bool *is_mine, const char *claims, int run, Error *error) {
    const char *claim = arena_text("%s/%d", claims, run);
    *is_mine = mkdir(claim, 0777) == 0;
    return *is_mine || errno == EEXIST ? STATUS_OK : file_cannot_write(claim, error);
}
