#include "data/labels/targets.h"

#include "data/labels/class_groups.h"
#include "data/labels/class_names.h"

#include <math.h>

static bool has_tags(const Source *source) {
    return source->config->task == TASK_MULTILABEL;
}

void source_add_targets(Source *source, int columns) {
    Shape shape = {source->count, 1, columns};
    source->targets = image_create(shape, has_tags(source) ? SAMPLE_U8 : SAMPLE_F64);
}

static size_t cell_of(const Image *targets, int index, int column) {
    return (size_t)index * targets->shape.channels + column;
}

Status source_set_target(Source *source, int index, int column, double value, Error *error) {
    if (has_tags(source) && value != 0 && value != 1)
        return BAD_INPUT(error,
                         "its label %d is not 0 or 1, as a tag must be; mend it, or for "
                         "numbers set model.task=regress",
                         column + 1);
    if (!isfinite(value))
        return BAD_INPUT(error,
                         "its label %d is not a finite number, which model.task=regress "
                         "needs; mend it, or leave the image out",
                         column + 1);
    image_set_value(&source->targets, cell_of(&source->targets, index, column), value);
    return STATUS_OK;
}

bool example_has_class(const Dataset *set, int example, int class) {
    const uint8_t *tags = targets_of(set->source, set->members[example]);
    return tags ? !has_tags(set->source) || tags[class] : set->labels[example] == class;
}

const char *tag_separators(const Strings *texts, bool may_be_spaces) {
    bool has_plus = false;
    for (int t = 0; t < texts->count; t++) {
        const char *plus = strchr(texts->items[t], '+'); /* but "C++" and "HER2+" are names */
        if (strpbrk(texts->items[t], "|;,"))
            return "|;,";
        has_plus |= plus && plus[strspn(plus, "+")];
        may_be_spaces &= *texts->items[t] != '[' && *texts->items[t] != '{';
    }
    return has_plus ? "+" : may_be_spaces ? " " : "";
}

Strings tags_split(const char *text, const char *separators) {
    static const char WRAPPING[] = " []{}'\"";
    Strings tags = {0};
    for (const char *end; *text; text = end + (*end != '\0')) {
        end = text + strcspn(text, separators);
        const char *start = text, *stop = end;
        while (start < stop && strchr(WRAPPING, *start))
            start++;
        while (stop > start && strchr(WRAPPING, stop[-1]))
            stop--;
        if (start < stop)
            strings_append(&tags, arena_text("%.*s", (int)(stop - start), start));
    }
    texts_make_set(&tags);
    return arena_keep_strings(tags);
}

/* Gives each row of a list the number of its file among the different ones. Returns their count. */
static int number_images(int *images, const Source *source) {
    json_auto_t *seen = json_object();
    for (int i = 0; i < source->files.count; i++)
        images[i] = name_index_add(seen, source->files.items[i], (int)json_object_size(seen));
    return (int)json_object_size(seen);
}

static void keep_first_rows(Source *source, const int *images) {
    Strings *columns[] = {&source->files, &source->groups};
    for (int c = 0; c < COUNT_OF(columns); c++) {
        int kept = 0;
        for (int i = 0; i < columns[c]->count; i++)
            if (images[i] == kept)
                columns[c]->items[kept++] = columns[c]->items[i];
            else
                free(columns[c]->items[i]);
        columns[c]->count = kept;
    }
    source->count = source->files.count;
}

void source_drop_repeats(Source *source) {
    TEMPORARY int *images = allocate(source->count, sizeof *images);
    number_images(images, source);
    keep_first_rows(source, images);
}

/* Makes a column of each tag in the texts. A text that is one of the `known` names stays whole. */
static Status read_tags(Source *source, const Strings *texts, const Strings *known,
                        bool has_repeats, Error *error) {
    const char *separators = tag_separators(texts, !has_repeats);
    json_auto_t *whole = name_index_create(known);
    TEMPORARY Strings *tags = allocate(texts->count, sizeof *tags);
    Strings *names = &source->class_names;
    for (int t = 0; t < texts->count; t++) {
        bool is_known = name_index_find(whole, texts->items[t]) >= 0;
        tags[t] =
            is_known ? (Strings){texts->items + t, 1} : tags_split(texts->items[t], separators);
        class_names_append(names, &tags[t]);
    }
    texts_make_set(names);
    if (!names->count || (double)names->count * source->count > INT_MAX)
        return BAD_INPUT(error, "%s has %d tags for %d images; name the right column with %slabels",
                         source->path, names->count, source->count, source->keys.prefix);
    qsort(names->items, names->count, sizeof(char *), compare_by_number);
    json_auto_t *index = name_index_create(names);
    Labels labels = labels_create(source, *names);
    source_add_targets(source, names->count);
    for (int i = 0; i < source->count; i++)
        for (int t = 0; t < tags[source->labels[i]].count; t++) {
            int column = name_index_find(index, tags[source->labels[i]].items[t]);
            ((uint8_t *)targets_of(source, i))[column] = 1;
            labels.uses[column]++;
            labels.examples[column] = i;
        }
    return known->count ? STATUS_OK : labels_check_slips(&labels, error);
}

static Status read_texts(Source *source, const Strings *known, bool has_repeats, Error *error) {
    SCOPED(strings_free) Strings texts = source->class_names;
    source->class_names = (Strings){0};
    class_names_pad(&texts, count_classes(source->labels, source->count));
    if (has_tags(source))
        return read_tags(source, &texts, known, has_repeats, error);
    source_add_targets(source, 1);
    for (int i = 0; i < source->count; i++) {
        double number;
        bool is_number = label_number(texts.items[source->labels[i]], &number);
        if (source_set_target(source, i, 0, is_number ? number : NAN, error))
            return source_blame(source, i, error);
    }
    return STATUS_OK;
}

/* Finds the model's output for each of the source's columns, or −1 for one that it does not need.
 * Tags from texts may lack some of the model's, but a missing column says nothing. */
static Status find_outputs(int *outputs, const Source *source, const Strings *names,
                           const Numbers *ids, bool are_texts, Error *error) {
    const Strings *own = &source->class_names;
    int width = source->targets.shape.channels, found = 0;
    json_auto_t *index = name_index_create(names);
    for (int c = 0; c < width; c++) {
        outputs[c] = c < own->count ? name_index_find(index, own->items[c]) : -1;
        found += outputs[c] >= 0;
    }
    bool is_told = source->config->classes.count || class_names_are_indices(names) ||
                   class_names_are_indices(own) ||
                   (source->keys.labels.count && !source->keys.borrows_labels);
    bool by_place = !are_texts && !found && width == names->count && (!own->count || is_told);
    for (int c = 0; c < width; c++) {
        outputs[c] = by_place ? c : outputs[c];
        if (are_texts && !found)
            outputs[c] = ids->count ? numbers_find(ids, label_whole_number(own->items[c]))
                                    : label_index(own->items[c]);
        if (are_texts && (outputs[c] < 0 || outputs[c] >= names->count))
            return BAD_INPUT(error,
                             "%s has the tag \"%.80s\", which is not one of the model's: %s; "
                             "remove it, or list all the tags in data.classes",
                             source->path, own->items[c], class_names_text(names, 12));
    }
    if (are_texts || by_place || found == names->count)
        return STATUS_OK;
    return BAD_INPUT(error,
                     "%s has %d label column%s (%s), but the model needs these %d: %s; head them "
                     "so, or name them in that order with %slabels",
                     source->path, width, plural(width),
                     own->count ? class_names_text(own, 12) : "without names", names->count,
                     class_names_text(names, 12), source->keys.prefix);
}

/* The outputs are the `given` ones, or else the source's own columns. A kept head of model.init
 * keeps its order, which config->classes records for a resume. */
static Status name_outputs(Data *data, DataConfig *config, const Source *source,
                           const Strings *given, const DataRequest *request, Error *error) {
    const Strings *own = &source->class_names, *initial = &request->initial.names;
    bool is_reordered =
        !given->count && initial->count == own->count && !class_names_equal(initial, own);
    for (int c = 0; c < own->count && is_reordered; c++)
        is_reordered = strings_find(initial, own->items[c]) >= 0;
    if (is_reordered && class_names_fit_config(initial))
        class_names_set(&config->classes, given = initial);
    Strings *names = &data->class_names;
    class_names_set(names, given->count ? given : own);
    class_names_pad(names, names->count ? 0 : source->targets.shape.channels);
    data->classes = names->count;
    if (!request->classes || request->classes == data->classes)
        return STATUS_OK;
    return BAD_INPUT(error,
                     "model.classes is %d, but the labels of %s need %d output%s; leave it out",
                     request->classes, source->path, data->classes, plural(data->classes));
}

Status targets_match(Data *data, DataConfig *config, Source *source, const DataRequest *request,
                     Error *error) {
    TEMPORARY int *images = allocate(source->count, sizeof *images);
    int rows = source->count;
    bool has_repeats =
        has_tags(source) && source->format == &list_format && number_images(images, source) < rows;
    bool are_texts = !source->targets.samples;
    ClassList list;
    TRY(class_list_read(&list, config, false, error));
    const Strings *own = &source->class_names, *known = data->classes ? &data->class_names
                                                        : request->model.names.count
                                                            ? &request->model.names
                                                            : &list.names;
    if (are_texts)
        TRY(read_texts(source, known, has_repeats, error));
    if (own->count && strings_find(&config->classes, own->items[0]) >= 0)
        list = (ClassList){.names =
                               config->classes}; /* "0 cat" is then a name, and no row of a table */
    memset(source->labels, 0, rows * sizeof(int));
    if (has_repeats)
        keep_first_rows(source, images);
    if (!data->classes)
        TRY(name_outputs(data, config, source, known, request, error));
    TEMPORARY int *outputs = allocate(source->targets.shape.channels, sizeof *outputs);
    TRY(find_outputs(outputs, source, &data->class_names, &list.ids, are_texts && has_tags(source),
                     error));
    SCOPED(image_free) Image read = source->targets;
    source_add_targets(source, data->classes);
    for (int row = 0; row < rows; row++) /* an image in several rows gets the tags of them all */
        for (int c = 0, image = has_repeats ? images[row] : row; c < read.shape.channels; c++) {
            double value = image_value(&read, cell_of(&read, row, c));
            if (outputs[c] >= 0 && value != 0)
                image_set_value(&source->targets, cell_of(&source->targets, image, outputs[c]),
                                value);
        }
    return STATUS_OK;
}

/* The mean, and the standard deviation with n in its denominator, as scikit-learn's scaler has. */
static void measure(const Dataset *set, int column, double *mean, double *std) {
    const Image *all = &set->source->targets;
    double squares = *mean = 0;
    for (int i = 0; i < set->count; i++) {
        double change = image_value(all, cell_of(all, set->members[i], column)) - *mean;
        *mean += change / (i + 1);
        squares += change * change * i / (i + 1);
    }
    *std = sqrt(squares / set->count);
}

Status targets_settle(Data *data, DataConfig *config, const DataRequest *request, Error *error) {
    bool trains = request->audit == AUDIT_TO_TRAIN, varies = false;
    if (!data->train.count || (!trains && request->audit != AUDIT_TO_RESUME))
        return STATUS_OK;
    bool scales = config->task == TASK_REGRESS;
    bool takes_mean = scales && !config->target_mean.count;
    bool takes_std = scales && !config->target_std.count;
    for (int c = 0; c < data->classes && (scales || !varies); c++) {
        double mean, std;
        measure(&data->train, c, &mean, &std);
        varies = std > 0 && isfinite(std);
        if (trains && !varies && (scales || c == data->classes - 1))
            return BAD_INPUT(error,
                             "every training image of %s has the same %s, so there is nothing to "
                             "learn; name the right columns with data.labels",
                             config->train, scales ? data->class_names.items[c] : "tags");
        if (takes_mean)
            numbers_append(&config->target_mean, mean);
        if (takes_std)
            numbers_append(&config->target_std, std);
    }
    return STATUS_OK;
}
