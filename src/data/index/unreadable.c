/* What becomes of the files that the scan could not read. */
#include "data/index/index.h"

/* Takes the unreadable members out of a set, and appends a line about each. */
static void drop_from(Dataset *set, Strings *lines) {
    TEMPORARY bool *unreadable = allocate(set->count, sizeof *unreadable);
    for (int i = 0; i < set->count; i++) {
        int index = set->members[i];
        Source *source = set->source;
        if (source->facts[index].shape.channels && source->masks && source->masks->facts)
            source = source->masks;
        if (source->facts[index].shape.channels)
            continue;
        SCOPED(image_free) Image image = {0};
        Error reason; /* it may be with another peer, and reading again tells it */
        if (source_read(source, index, &image, &reason) == STATUS_OK)
            (void)BAD_EXAMPLE(source, index, &reason,
                              "some rank could not read it; check it on every host");
        strings_append(lines, reason.message);
        unreadable[i] = true;
    }
    dataset_remove(set, unreadable, NULL);
}

/* A report too long for one message goes out line by line, ahead of its summary. */
static Status report_unreadable(const Strings *lines, int total, const DataConfig *config,
                                Error *error) {
    bool skip = config->skip_unreadable;
    const char *what = config->segments ? "images with their masks" : "images";
    enum { ROOM = sizeof error->message - 512 };
    char *all = arena_text(":");
    for (int i = 0; i < lines->count && strlen(all) <= ROOM; i++)
        arena_append(&all, "\n  %s", lines->items[i]);
    bool inside = !skip && strlen(all) <= ROOM;
    for (int i = 0; i < lines->count && !inside; i++)
        notice("%s", lines->items[i]);
    if (skip) {
        notice("skipped %d of %d %s, which cannot be read", lines->count, total, what);
        return STATUS_OK;
    }
    return BAD_INPUT(
        error,
        "%d of %d %s cannot be read; mend or remove them, or set data.skip_unreadable=true%s",
        lines->count, total, what, inside ? all : " (they are named above)");
}

Status drop_unreadable(Data *data, Error *error) {
    SCOPED(strings_free) Strings lines = {0};
    int train = data->train.count, val = data->val.count;
    drop_from(&data->train, &lines);
    drop_from(&data->val, &lines);
    const Source *emptied = val && !data->val.count       ? data->val.source
                            : train && !data->train.count ? data->train.source
                                                          : NULL;
    if (lines.count)
        TRY(report_unreadable(&lines, train + val, data->config, error));
    if (emptied)
        return BAD_INPUT(error, "no image of %s can be read%s; check the path", emptied->path,
                         emptied->masks ? " with its mask" : "");
    return STATUS_OK;
}
