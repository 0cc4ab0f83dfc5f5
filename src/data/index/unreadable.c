/* What becomes of the files that the scan could not read. */
#include "base/arena.h"
#include "base/log.h"
#include "base/memory.h"
#include "data/index/scan.h"

#include <stdlib.h>
#include <string.h>

/* Takes the unreadable members out of a set, and appends a line about each. */
static void drop_from(Dataset *set, Strings *lines) {
    int kept = 0;
    for (int i = 0; i < set->count; i++) {
        int index = set->members[i];
        Source *source = set->source;
        if (source->facts[index].shape.channels && source->masks && source->masks->facts)
            source = source->masks;
        if (source->facts[index].shape.channels) {
            set->members[kept] = index;
            set->labels[kept++] = set->labels[i];
            continue;
        }
        Image image; /* the reason may be with another peer, and reading again tells it */
        Error reason;
        if (source_read(source, index, &image, &reason) == STATUS_OK) {
            free(image.samples);
            error_set(&reason, "some rank could not read it; check it on every host");
            source_blame(source, index, &reason);
        }
        strings_append(lines, reason.message);
    }
    set->count = kept;
}

/* A report too long for one message goes out line by line, ahead of its summary. */
static Status report_unreadable(const Strings *lines, int total, const DataConfig *config,
                                Error *error) {
    bool skip = config->skip_unreadable;
    const char *what = config->segments ? "images with their masks" : "images";
    size_t length = 0;
    for (int i = 0; i < lines->count; i++)
        length += strlen(lines->items[i]) + 3;
    bool inside = !skip && length < sizeof error->message - 512;
    for (int i = 0; i < lines->count && !inside; i++)
        notice("%s", lines->items[i]);
    if (skip) {
        notice("skipped %d of %d %s, which cannot be read", lines->count, total, what);
        return STATUS_OK;
    }
    error_set(error,
              "%d of %d %s cannot be read; mend or remove them, or set "
              "data.skip_unreadable=true%s",
              lines->count, total, what, inside ? ":" : " (they are named above)");
    for (int i = 0; i < lines->count && inside; i++) {
        size_t used = strlen(error->message);
        snprintf(error->message + used, sizeof error->message - used, "\n  %s", lines->items[i]);
    }
    return STATUS_BAD_INPUT;
}

Status drop_unreadable(Data *data, Error *error) {
    SCOPED(strings_free) Strings lines = {0};
    int total = data->train.count + data->val.count;
    Dataset *sets[] = {&data->train, &data->val}, *emptied = NULL;
    for (int i = 0; i < COUNT_OF(sets); i++) {
        int count = sets[i]->count;
        drop_from(sets[i], &lines);
        if (count && !sets[i]->count)
            emptied = sets[i];
    }
    if (lines.count)
        TRY(report_unreadable(&lines, total, data->config, error));
    if (emptied)
        return BAD_INPUT(error, "no image of %s can be read%s; check the path",
                         emptied->source->path, emptied->source->masks ? " with its mask" : "");
    return STATUS_OK;
}
