/* Files that hold image files: tars, and what `pack --encoded` writes. While a source is open,
 * range_find knows its members by paths such as train.tar/cat/1.jpg. */
#pragma once

#include "base/error.h"
#include "data/data.h"
#include "data/formats/range.h"

typedef struct {
    uint64_t offset, size; /* in the file */
    int file;
    uint16_t inner; /* where its name in the innermost archive starts, within the path */
    uint16_t bytes; /* to the next member */
    char path[];    /* and after its NUL, the text of a .cls file */
} Member;

/* One block with no pointers, so that a host's ranks share it and a run stores it. The members
 * follow in the files' order, and then their places in the block, sorted by path. */
typedef struct {
    uint64_t seal; /* a hash of the rest, and of the files' paths and stamps */
    uint64_t bytes, count, files;
    uint64_t wrapper; /* the length of the inner folders that hold all the images, with a slash */
} Members;

typedef struct Archives {
    FileRange *files;
    int count;
    Members *members;
    struct Archives *next;
} Archives;

/* Where a lister writes the members of one file. Several threads list at once. */
typedef struct {
    int file, count;
    char *members;
    size_t bytes;
} MemberList;
typedef Status Lister(MemberList *list, const FileRange *file, Error *error);
Lister list_tar, list_encoded;
Status member_add(MemberList *list, const char *archive, const char *name, const FileRange *range,
                  const char *text, Error *error);

/* Every peer calls it, with or without paths. They must outlast the source. */
Status archives_open(Source *source, const Strings *paths, Lister *lister, Error *error);
void archives_close(Source *source);

/* The first if `member` is NULL, and NULL after the last. */
const Member *member_after(const Members *members, const Member *member);
const Member *member_find(const Members *members, const char *path);
bool archives_find(const char *path, FileRange *range);

/* For a path that is a member's own. */
static inline const Member *member_of(const char *path) {
    return (const Member *)(path - offsetof(Member, path));
}
