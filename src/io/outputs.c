#include "io/outputs.h"

#include "base/memory.h"
#include "io/files.h"
#include "io/run_state.h"

#include <search.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* An input, or a file that an output will replace. Names and links do not matter. */
typedef struct {
    uint64_t identity[4]; /* its device, inode and time: a later file may get the inode */
    atomic_bool is_input;
} KnownFile;

static void *known_files; /* a tree of them */
static bool is_forced;

static int compare_files(const void *a, const void *b) {
    return memcmp(a, b, offsetof(KnownFile, is_input));
}

static KnownFile *find_file(const char *path, bool adds) {
    struct stat about;
    if ((!known_files && !adds) || stat(path, &about) != 0)
        return NULL;
    KnownFile key = {{about.st_dev, about.st_ino, about.st_mtim.tv_sec, about.st_mtim.tv_nsec},
                     false};
    KnownFile **found = tfind(&key, &known_files, compare_files);
    if (found || !adds)
        return found ? *found : NULL;
    KnownFile *file = allocate(1, sizeof *file);
    memcpy(file->identity, key.identity, sizeof key.identity);
    tsearch(file, &known_files, compare_files);
    return file;
}

void output_note_read(const char *path) {
    KnownFile *file = find_file(path, false);
    if (file)
        file->is_input = true;
}

void output_protect(const char *input) {
    find_file(input, true);
    output_note_read(input);
}

void outputs_force(void) {
    is_forced = true;
}

bool outputs_are_forced(void) {
    return is_forced;
}

static const char OTHER_OUTPUT[] = "name another output";
#define REPLACES_INPUT "writing %s would replace the input; %s"

Status output_claim_own(const char *path, const OutputKind *kind, const char *remedy,
                        Error *error) {
    struct stat about;
    if (lstat(path, &about) != 0)
        return STATUS_OK;
    bool leads_somewhere = stat(path, &about) == 0;
    if (leads_somewhere && !S_ISREG(about.st_mode)) /* renaming would replace even /dev/null */
        return BAD_INPUT(error, "%s is a folder, a pipe or a device; name a file to write", path);
    KnownFile *file = find_file(path, true);
    if (file && file->is_input)
        return BAD_INPUT(error, REPLACES_INPUT, path, remedy);
    bool may_replace = is_forced || (leads_somewhere && kind->recognise && kind->recognise(path));
    if (file)
        file->is_input = false; /* recognising it has read it */
    if (may_replace)
        return STATUS_OK;
    return BAD_INPUT(error,
                     "%s is not %s that Cohort wrote, and would be replaced; %s, or add --force",
                     path, kind->name, remedy);
}

Status output_claim(const char *path, const OutputKind *kind, Error *error) {
    TRY(output_check_unread(path, error));
    char target[PATH_MAX];
    if (run_owns_path(path) || (realpath(path, target) && run_owns_path(target)))
        return BAD_INPUT(error, "%s is a file of a run, which only that run writes; %s", path,
                         OTHER_OUTPUT);
    return output_claim_own(path, kind, OTHER_OUTPUT, error);
}

Status output_check_unread(const char *path, Error *error) {
    KnownFile *file = find_file(path, false);
    return file && file->is_input ? BAD_INPUT(error, REPLACES_INPUT, path, OTHER_OUTPUT)
                                  : STATUS_OK;
}

/* ONNX starts with its version, and then its producer's name. A safetensors file starts with the
 * length of its header, in which Cohort puts the metadata first. */
static bool is_export(const char *path) {
    static const char ONNX[] = "\x12\x06"
                               "cohort",
                      SAFETENSORS[] = "{\"__metadata__\":{";
    enum { ONNX_AT = 2, SAFETENSORS_AT = 8 };
    FileHead head = file_head(path);
    return memcmp(head.bytes + ONNX_AT, ONNX, strlen(ONNX)) == 0 ||
           (memcmp(head.bytes + SAFETENSORS_AT, SAFETENSORS, strlen(SAFETENSORS)) == 0 &&
            strstr(head.bytes + SAFETENSORS_AT, "\"cohort."));
}

const OutputKind CHECKPOINT_OUTPUT = {"a checkpoint", checkpoint_recognise};
const OutputKind EXPORT_OUTPUT = {"an export", is_export};
