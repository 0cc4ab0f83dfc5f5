#include "io/files.h"

#include "base/arena.h"
#include "base/memory.h"
#include "base/text.h"
#include "io/outputs.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

FilePath path_format(const char *format, ...) {
    FilePath path;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path.text, sizeof path.text, format, arguments);
    va_end(arguments);
    return path;
}

const char *shell_word(const char *word) {
    static const char PLAIN[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789./=_-";
    return word[strspn(word, PLAIN)] ? arena_keep(text_for_shell(word)) : word;
}

void stream_release(FILE **file) {
    if (*file)
        fclose(*file);
}

Status file_read(const char *path, size_t limit, char **bytes, size_t *size, Error *error) {
    SCOPED(stream_release) FILE *file = fopen(path, "rb");
    if (!file)
        return file_cannot_open(path, error);
    output_note_read(path);
    char *content = NULL;
    struct stat about;
    bool too_large = fstat(fileno(file), &about) == 0 && (size_t)about.st_size > limit;
    /* A pipe has no size to ask for. */
    for (size_t room = 1 << 16, length = 0; !too_large && !ferror(file); room *= 2) {
        content = reallocate(content, room + 1, 1);
        length += fread(content + length, 1, room - length, file);
        too_large = length > limit;
        if (length < room && !too_large && !ferror(file)) {
            content[length] = '\0';
            *bytes = content;
            *size = length;
            return STATUS_OK;
        }
    }
    free(content);
    if (ferror(file))
        return BAD_INPUT(error, "cannot read %s: %s; check the path", path, strerror(errno));
    return BAD_INPUT(error, "%s is over the limit of %zu bytes; is it the right file?", path,
                     limit);
}

FileHead file_head(const char *path) {
    FileHead head = {""};
    struct stat about;
    FILE *file = stat(path, &about) == 0 && S_ISREG(about.st_mode) ? fopen(path, "rb") : NULL;
    if (file) {
        head.bytes[fread(head.bytes, 1, sizeof head.bytes - 1, file)] = '\0';
        fclose(file);
    }
    return head;
}

bool file_starts_with(const char *path, const char *text) {
    return strncmp(file_head(path).bytes, text, strlen(text)) == 0;
}

char *path_join(const char *folder, const char *name) {
    size_t length = strlen(folder);
    return format_text("%s%s%s", folder, length && folder[length - 1] != '/' ? "/" : "", name);
}

const char *path_in_folder(const char *folder, const char *name) {
    return arena_keep(path_join(folder, name));
}

bool path_is_folder(const char *path) {
    struct stat about;
    return stat(path, &about) == 0 && S_ISDIR(about.st_mode);
}

Status folder_create(const char *path, Error *error) {
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        FilePath parent = path_format("%.*s", (int)(end - path), path);
        if (mkdir(parent.text, 0777) != 0 && errno != EEXIST)
            return FAILED(error, "cannot create the folder %s: %s; choose another place",
                          parent.text, strerror(errno));
    }
    return STATUS_OK;
}

bool file_is_same(const char *path, const char *other) {
    struct stat a, b;
    return stat(path, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

const char *file_unused_name(const char *stem, const char *extension) {
    const char *path = arena_text("%s%s", stem, extension);
    for (int number = 2; access(path, F_OK) == 0; number++)
        path = arena_text("%s-%d%s", stem, number, extension);
    return path;
}

Status file_check_folder(const char *path, Error *error) {
    FilePath copy = path_format("%s", path);
    return access(dirname(copy.text), W_OK) == 0 ? STATUS_OK : file_cannot_write(path, error);
}

static char unfinished[PATH_MAX];  /* the temporary file being written, or "" */
static char held_folder[PATH_MAX]; /* with its last slash, or "" */

void files_hold_folder(const char *dir) {
    snprintf(held_folder, sizeof held_folder, "%s%s", dir ? dir : "", dir ? "/" : "");
}

static bool is_held(const char *path) {
    return *held_folder && strncmp(path, held_folder, strlen(held_folder)) == 0;
}

/* Processes on other hosts may have this one's id. */
static unsigned process_token(void) {
    static unsigned token;
    if (!token && getentropy(&token, sizeof token) != 0)
        token = (unsigned)getpid();
    return token;
}

FilePath file_temporary_name(const char *path) {
    enum { LONGEST_STEM = NAME_MAX - sizeof ".01234567.partial" };
    const char *slash = strrchr(path, '/');
    int folder = slash ? (int)(slash + 1 - path) : 0;
    FilePath name = is_held(path) ? path_format("%s.partial", path)
                                  : path_format("%.*s.%08x.partial", folder + LONGEST_STEM, path,
                                                process_token());
    if (strlen(name.text) < sizeof unfinished)
        memcpy(unfinished, name.text, strlen(name.text) + 1);
    return name;
}

void file_remove_unfinished(void) {
    unlink(unfinished);
    unfinished[0] = '\0';
}

Status file_cannot_open(const char *path, Error *error) {
    return BAD_INPUT(error, "cannot open %s: %s; check the path", path, strerror(errno));
}

Status file_cannot_write(const char *path, Error *error) {
    return FAILED(error, "cannot write %s: %s; check the folder, its permissions and its space",
                  path, strerror(errno));
}

bool file_sync(const char *path) {
    int descriptor = open(path, O_RDONLY);
    if (descriptor < 0)
        return false;
    bool synced = fsync(descriptor) == 0;
    return close(descriptor) == 0 && synced;
}

Status file_commit(const char *path, Status written, Error *error) {
    FilePath temporary = file_temporary_name(path);
    if (written == STATUS_OK && !is_held(path))
        written = output_check_unread(path, error);
    if (written == STATUS_OK && (!file_sync(temporary.text) || rename(temporary.text, path) != 0))
        written = file_cannot_write(path, error);
    if (written == STATUS_OK)
        file_sync(dirname(temporary.text)); /* not every file system can, and the file is whole */
    else
        unlink(temporary.text);
    unfinished[0] = '\0';
    return written;
}

Status file_create(const char *path, FILE **file, Error *error) {
    *file = fopen(file_temporary_name(path).text, "wb");
    return *file ? STATUS_OK : file_cannot_write(path, error);
}

Status file_close(const char *path, FILE *file, Error *error) {
    bool written = !ferror(file);
    written = fclose(file) == 0 && written;
    return file_commit(path, written ? STATUS_OK : file_cannot_write(path, error), error);
}

Status file_write(const char *path, const void *bytes, size_t size, Error *error) {
    FILE *file;
    TRY(file_create(path, &file, error));
    fwrite(bytes, 1, size, file);
    return file_close(path, file, error);
}
