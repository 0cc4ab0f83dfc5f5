/* Classes with too few examples or pixels to be learned. The scores stay true, and a rare class or
 * one image of each is correct input, so most of these only warn. */
#include "base/memory.h"
#include "data/audit/checks.h"
#include "data/labels/class_names.h"
#include "data/labels/masks/masks.h"

enum { NAMES_SHOWN = 6 };

Finding class_for_each_example(const AuditedSet *of) {
    if (of->classes_present < 8 || of->classes_present < of->set->source->count * 0.6 ||
        of->data->config->classes.count || of->data->config->segments)
        return NOTHING_FOUND;
    return FOUND(DOUBTFUL,
                 "%s has %d classes for %d examples, so the labels may be ids, file names "
                 "or measurements; check the folders, or name the right column with "
                 "data.labels",
                 of->path, of->classes_present, of->set->source->count);
}

/* Without data.classes, one stray high number makes a class of every number below it. */
Finding empty_classes(const AuditedSet *of) {
    const Strings *names = &of->data->class_names;
    bool has_masks = of->data->config->segments, are_indices = class_names_are_indices(names);
    OptionalLabel ignored = of->data->config->ignore_label;
    SCOPED(strings_free) Strings empty = {0}, filled = {0};
    for (int c = 0; c < names->count; c++)
        if (of->set->class_sizes[c] || !(has_masks && ignored.exists && c == ignored.value))
            strings_append(of->set->class_sizes[c] ? &filled : &empty, names->items[c]);
    if (!empty.count)
        return NOTHING_FOUND;
    int last = names->count - 1;
    const char *present = class_names_text(&filled, 2 * NAMES_SHOWN);
    const char *cause = arena_text("%d of the %d classes %s no %s %s (%s), and cannot be learned",
                                   empty.count, names->count, empty.count == 1 ? "has" : "have",
                                   has_masks ? "pixel in the masks of" : "example in", of->path,
                                   class_names_text(&empty, NAMES_SHOWN));
    if (are_indices && !has_masks)
        return FOUND(DOUBTFUL,
                     "%s; numbers count from 0, so list the labels that occur: 'data.classes=[%s]'",
                     cause, present);
    if (are_indices && of->set->class_sizes[last])
        return FOUND(
            DOUBTFUL,
            "%s: it holds %d, so %s; mend the mask, set data.ignore_label, or list the values "
            "that occur: 'data.classes=[%s]'",
            mask_with_value(of->data, of->set, last), last, cause, present);
    return FOUND(DOUBTFUL,
                 "%s; check data.classes and model.classes against the labels, which are %s", cause,
                 present);
}
