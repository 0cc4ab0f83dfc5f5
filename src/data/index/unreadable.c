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

Status drop_unreadable(Data *data, Error *error) {
    SCOPED(strings_free) Strings lines = {0};
    int train = data->train.count, val = data->val.count;
    drop_from(&data->train, &lines);
    drop_from(&data->val, &lines);
    /* A report too long for one message goes out line by line, ahead of its summary. */
    enum { ROOM = sizeof error->message - 512 };
    char *all = arena_text(":");
    for (int i = 0; i < lines.count && strlen(all) <= ROOM; i++)
        arena_append(&all, "\n  %s", lines.items[i]);
    bool skips = data->config->skip_unreadable, fits = strlen(all) <= ROOM;
    for (int i = 0; i < lines.count && (skips || !fits); i++)
        notice("%s", lines.items[i]);
    const char *what = data->config->segments ? "images with their masks" : "images";
    if (lines.count && !skips)
        return BAD_INPUT(
            error,
            "%d of %d %s cannot be read; mend or remove them, or set data.skip_unreadable=true%s",
            lines.count, train + val, what, fits ? all : " (they are named above)");
    if (lines.count)
        notice("skipped %d of %d %s, which cannot be read", lines.count, train + val, what);
    bool lost_train = train && !data->train.count, lost_val = val && !data->val.count;
    const Source *lost = lost_val ? data->val.source : data->train.source;
    if (lost_train || lost_val)
        return BAD_INPUT(error, "no image of %s can be read%s; check the path", lost->path,
                         lost->masks ? " with its mask" : "");
    return STATUS_OK;
}
