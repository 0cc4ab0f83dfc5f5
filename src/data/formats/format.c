/* What the readers of all formats use to fill in a source. */
#include "data/formats/source.h"
#include "data/labels/class_names.h"
#include "data/labels/targets.h"

Status source_blame(const Source *source, int index, Error *error) {
    if (source->files.count)
        error_prefix(error, "%s", source->files.items[index]);
    else
        error_prefix(error, "%s, %s %d", source->path,
                     source->images ? "the mask of example" : "example", index);
    return STATUS_BAD_INPUT;
}

Status source_set_count(Source *source, uint64_t count, Error *error) {
    if (count == 0)
        return BAD_INPUT(error, "%s holds no examples; is it the right file?", source->path);
    if (count > MAX_EXAMPLES)
        return BAD_INPUT(error, "%s has %zu examples, over the limit of %d; use a part",
                         source->path, (size_t)count, MAX_EXAMPLES);
    source->count = (int)count;
    source->labels = allocate(count, sizeof(int));
    return STATUS_OK;
}

Source *source_add_masks(Source *source, const Format *format) {
    Source *masks = source->masks = allocate(1, sizeof *masks);
    *masks = (Source){.format = format,
                      .config = source->config,
                      .path = source->path,
                      .validation = source->validation,
                      .count = source->count,
                      .images = source,
                      .keys = source->keys,
                      .index = source->index,
                      .borrows_files = source->borrows_files,
                      .peers = source->peers};
    return masks;
}

Status source_set_example(Source *source, int rank, const uint64_t *sizes, SampleType type,
                          Error *error) {
    uint64_t height = rank > 2 ? sizes[1] : 1, width = rank > 2 ? sizes[2] : 1;
    uint64_t channels = rank == 3 ? 1 : sizes[rank - 1];
    source->example.type = type;
    return within(source->path,
                  image_shape_from(&source->example.shape, height, width, channels, error), error);
}

void source_set_texts(Source *source, const Strings *texts) {
    Strings *names = &source->class_names;
    class_names_append(names, texts);
    texts_make_set(names);
    source->typed_labels = allocate(texts->count, sizeof(int));
    for (int i = 0; i < texts->count; i++) {
        char **name =
            bsearch(&texts->items[i], names->items, names->count, sizeof *name, compare_texts);
        source->labels[i] = source->typed_labels[i] = (int)(name - names->items);
    }
}

Status source_set_values(Source *source, int index, const double *values, int count, Error *error) {
    bool has_targets = task_has_targets(source->config->task);
    if (has_targets && !source->targets.samples)
        source_add_targets(source, count);
    int nonzero = 0;
    for (int c = 0; c < count; c++)
        if (has_targets)
            TRY(source_set_target(source, index, c, values[c], error));
        else if (values[c] != 0 && !nonzero++)
            source->labels[index] = c;
    if (has_targets || (nonzero == 1 && values[source->labels[index]] == 1))
        return STATUS_OK;
    return BAD_INPUT(error,
                     "the row's %d label columns are not one 1 among zeros; give each image one "
                     "class, name the right ones with %slabels=%s, or set model.task=multilabel "
                     "for tags or model.task=regress for numbers",
                     count, source->keys.prefix, source->format == &list_format ? "[A,B]" : "NAME");
}
