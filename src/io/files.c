#include "io/files.h"

#include "core/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

Status file_read(const char *path, size_t limit, char **bytes, size_t *size, Error *error) {
    FILE *file = fopen(path, "rb");
    if (!file)
        return file_cannot_open(path, error);
    char *content = NULL;
    struct stat about;
    bool too_large = fstat(fileno(file), &about) == 0 && (size_t)about.st_size > limit;
    size_t length = 0;
    for (size_t room = 1 << 16; !too_large; room *= 2) { /* a pipe has no size to ask for */
        content = reallocate(content, room + 1, 1);
        length += fread(content + length, 1, room - length, file);
        too_large = length > limit;
        if (length < room)
            break;
    }
    Status status = STATUS_OK;
    if (ferror(file))
        status = BAD_INPUT(error, "cannot read %s: %s; check the path", path, strerror(errno));
    else if (too_large)
        status = BAD_INPUT(error, "%s is over the limit of %zu bytes; is it the right file?", path,
                           limit);
    fclose(file);
    if (status != STATUS_OK) {
        free(content);
        return status;
    }
    content[length] = '\0';
    *bytes = content;
    *size = length;
    return STATUS_OK;
}

Status folder_create(const char *path, Error *error) {
    char *parent = format_text("%s/", path);
    Status status = STATUS_OK;
    for (char *slash = strchr(parent + 1, '/'); slash && !status; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(parent, 0777) != 0 && errno != EEXIST)
            status = FAILED(error, "cannot create the folder %s: %s; choose another place", parent,
                            strerror(errno));
        *slash = '/';
    }
    free(parent);
    return status;
}

Status file_check_output(const char *output, const char *input, Error *error) {
    struct stat old, source;
    if (stat(output, &old) != 0)
        return STATUS_OK;
    if (!S_ISREG(old.st_mode)) /* renaming would put a file in the place of /dev/null */
        return BAD_INPUT(error, "%s is a folder, a pipe or a device; name a file to write", output);
    if (input && stat(input, &source) == 0 && source.st_dev == old.st_dev &&
        source.st_ino == old.st_ino)
        return BAD_INPUT(error, "writing %s would replace the input %s; name another output",
                         output, input);
    return STATUS_OK;
}

Status file_check_folder(const char *path, Error *error) {
    char *copy = format_text("%s", path);
    Status status = access(dirname(copy), W_OK) == 0 ? STATUS_OK : file_cannot_write(path, error);
    free(copy);
    return status;
}

char *file_temporary_name(const char *path) {
    return format_text("%s.partial", path);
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
    char *temporary = file_temporary_name(path);
    if (written == STATUS_OK && (!file_sync(temporary) || rename(temporary, path) != 0))
        written = file_cannot_write(path, error);
    if (written == STATUS_OK)
        file_sync(dirname(temporary)); /* not every file system can, and the file is whole */
    else
        unlink(temporary);
    free(temporary);
    return written;
}

Status file_create(const char *path, FILE **file, Error *error) {
    char *temporary = file_temporary_name(path);
    *file = fopen(temporary, "wb");
    free(temporary);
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
