#include "io/metrics.h"

#include "base/arena.h"
#include "io/files.h"

#include <errno.h>
#include <string.h>

enum { LONGEST_LINE = 1 << 14 }; /* an event takes a few hundred bytes */

Status metrics_visit(const char *path, EventVisitor *visit, void *context, Error *error) {
    SCOPED(stream_release) FILE *file = fopen(path, "r");
    if (!file)
        return errno == ENOENT ? STATUS_OK : file_cannot_open(path, error);
    char line[LONGEST_LINE];
    long end = 0;
    for (int byte = 0; byte != EOF;) {
        size_t length = 0;
        for (; (byte = getc_unlocked(file)) != EOF && byte != '\n'; length++)
            if (length < sizeof line)
                line[length] = (char)byte;
        end += (long)length + 1;
        json_t *event = length <= sizeof line ? json_loadb(line, length, 0, NULL) : NULL;
        if (json_is_number(json_object_get(event, "step")))
            visit(context, event, byte == EOF ? 0 : end);
        json_decref(event);
    }
    if (ferror(file))
        return FAILED(error, "cannot read %s: %s; check the file", path, strerror(errno));
    return STATUS_OK;
}
