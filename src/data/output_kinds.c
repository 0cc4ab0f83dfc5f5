#include "data/output_kinds.h"
#include "data/decode/decode.h"
#include "data/formats/hdf5.h"
#include "data/pictures/picture.h"

static bool is_packed(const char *path) {
    SCOPED(strings_free) Strings mark = {0};
    return packed_texts(&mark, path, PACKED_MARK, &(Error){0}) == STATUS_OK && mark.count;
}

/* A sheet has no note in it. It is known by the chunks that libpng's simple writer gives it, which
 * an editor would not keep, and by its margin of blank paper. */
static bool is_preview(const char *path) {
    enum { SECOND_CHUNK = 37, THIRD_CHUNK = 50 };
    FileHead head = file_head(path);
    SCOPED(image_free) Image sheet = {0};
    if (memcmp(head.bytes + SECOND_CHUNK, "sRGB", 4) != 0 ||
        memcmp(head.bytes + THIRD_CHUNK, "IDAT", 4) != 0 ||
        image_file_read(path, &(DataConfig){0}, &sheet, &(Error){0}) != STATUS_OK)
        return false;
    const uint8_t *samples = sheet.samples;
    size_t row = image_bytes(&sheet) / sheet.shape.height;
    bool has_margin = true;
    for (size_t i = 0; i < image_bytes(&sheet); i += i < row ? 1 : row) /* the top, then the left */
        has_margin &= samples[i] == PREVIEW_PAPER;
    return has_margin;
}

const OutputKind PACKED_OUTPUT = {"a packed data set", is_packed};
const OutputKind PREVIEW_OUTPUT = {"a preview", is_preview};
