/* Where a tar's members lie. libarchive reads the headers, and skips the rest. */
#include "data/formats/source.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>

enum { BLOCK = 512, MOST_PADDING = 1 << 20, LONGEST_LABEL = 255 };

typedef struct {
    const FileRange *range;
    uint64_t at;
    struct archive *archive;
    int failure; /* an errno */
    char buffer[16 * BLOCK];
} Tar;

static la_ssize_t read_some(struct archive *archive, void *context, const void **bytes) {
    (void)archive;
    Tar *tar = context;
    ssize_t got = range_read(tar->range, tar->buffer, sizeof tar->buffer, tar->at);
    tar->failure = got < 0 ? errno : 0;
    tar->at += got < 0 ? 0 : got;
    *bytes = tar->buffer;
    return got;
}

static la_int64_t skip(struct archive *archive, void *context, la_int64_t bytes) {
    (void)archive;
    ((Tar *)context)->at += bytes;
    return bytes;
}

static void tar_close(const Tar *tar) {
    archive_read_free(tar->archive);
}

static Status list_within(MemberList *list, const char *path, const FileRange *whole, Error *error);

static Status add_entry(MemberList *list, const char *path, Tar *tar, struct archive_entry *entry,
                        const FileRange *range, Error *error) {
    const char *name = archive_entry_pathname(entry);
    while (name && (*name == '/' || !strncmp(name, "./", 2) || !strncmp(name, "../", 3)))
        name = strchr(name, '/') + 1;
    if (!name || archive_entry_filetype(entry) == AE_IFDIR || is_litter(name))
        return STATUS_OK;
    if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry) ||
        archive_entry_sparse_count(entry))
        return BAD_INPUT(error,
                         "%s/%s is a link, or sparse; make the tar with --dereference "
                         "--hard-dereference, and without --sparse",
                         path, name);
    if (text_ends_with(name, ".tar") && !strchr(path + strlen(range->file), '/'))
        return list_within(list, path_format("%s/%s", path, name).text, range, error);
    char text[LONGEST_LABEL + 1] = "";
    if (text_ends_with(name, ".cls") && range->size <= LONGEST_LABEL)
        archive_read_data(tar->archive, text, LONGEST_LABEL);
    for (size_t end = strlen(text); end && strchr(" \t\r\n", text[end - 1]);)
        text[--end] = '\0';
    return member_add(list, path, name, range, text + strspn(text, " \t"), error);
}

static Status list_within(MemberList *list, const char *path, const FileRange *whole,
                          Error *error) {
    SCOPED(tar_close) Tar tar = {whole, .archive = archive_read_new()};
    archive_read_support_format_tar(tar.archive);
    archive_read_set_options(tar.archive, "read_concatenated_archives,!mac-ext");
    if (archive_read_open2(tar.archive, &tar, NULL, read_some, skip, NULL) && !tar.failure)
        return BAD_INPUT(error, "%s is no plain tar; decompress or unpack it, or get it again",
                         path);
    struct archive_entry *entry;
    uint64_t end = 0;
    int result = ARCHIVE_FATAL;
    while (!tar.failure &&
           ((result = archive_read_next_header(tar.archive, &entry)) == ARCHIVE_OK ||
            result == ARCHIVE_WARN)) {
        FileRange range = *whole;
        range.offset += end = archive_filter_bytes(tar.archive, 0);
        range.size = archive_entry_size(entry);
        end += archive_entry_sparse_count(entry) ? 0 : range.size;
        if (end > whole->size)
            break;
        TRY(add_entry(list, path, &tar, entry, &range, error));
    }
    if (tar.failure)
        return BAD_INPUT(error, "cannot read %s: %s; check the file and its disk", path,
                         strerror(tar.failure));
    /* A whole tar ends with a few blocks of zeros. A download that reserved its room has many. */
    if (result != ARCHIVE_EOF || end + BLOCK > whole->size || end + MOST_PADDING < whole->size)
        return BAD_INPUT(error, "%s is cut short or damaged, near byte %zu; get it again", path,
                         (size_t)(end < whole->size ? end : whole->size));
    return STATUS_OK;
}

Status list_tar(MemberList *list, const FileRange *file, Error *error) {
    TRY(list_within(list, file->file, file, error));
    return list->bytes
               ? STATUS_OK
               : BAD_INPUT(error, "%s holds no files; get it again, or remove it", file->file);
}
