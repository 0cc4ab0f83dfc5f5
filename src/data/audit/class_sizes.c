/* Classes with too few examples or pixels to be learned. The scores stay true, and a rare class or
 * one image of each is correct input, so most of these only warn. */
#include "base/memory.h"
#include "data/audit/checks.h"
#include "data/labels/class_names.h"
#include "data/labels/masks/masks.h"

enum { NAMES_SHOWN = 6 };

Finding class_for_each_example(const AuditedSet *of) {
    if (of->classes_present < 8 || of->classes_present < of->set->source->count * 0.6 ||
        of->data->config->classes.count)
        return NOTHING_FOUND;
    return FOUND(DOUBTFUL,
                 "%s has %d classes for %d examples, so the labels may be ids, file names "
                 "or measurements; check the folders, or name the right column with "
                 "data.labels",
                 of->path, of->classes_present, of->set->source->count);
}

/* Says which classes are empty, or is NULL if none is but the one at `exempt`. */
static const char *unlearnable(const AuditedSet *of, int exempt, const char *lack,
                               const char **present) {
    const Strings *names = &of->data->class_names;
    SCOPED(strings_free) Strings empty = {0}, filled = {0};
    for (int c = 0; c < names->count; c++)
        if (of->set->class_sizes[c] || c != exempt)
            strings_append(of->set->class_sizes[c] ? &filled : &empty, names->items[c]);
    *present = class_names_text(&filled, 2 * NAMES_SHOWN);
    if (!empty.count)
        return NULL;
    return arena_text("%d of the %d classes %s no %s %s (%s), and cannot be learned", empty.count,
                      names->count, empty.count == 1 ? "has" : "have", lack, of->path,
                      class_names_text(&empty, NAMES_SHOWN));
}

Finding classes_without_examples(const AuditedSet *of) {
    const char *present, *cause = unlearnable(of, -1, "example in", &present);
    if (!cause)
        return NOTHING_FOUND;
    return FOUND(
        DOUBTFUL,
        !class_names_are_indices(&of->data->class_names)
            ? "%s; check data.classes and model.classes against the labels, which are %s"
            : "%s; numbers count from 0, so list the labels that occur: 'data.classes=[%s]'",
        cause, present);
}

/* Without data.classes, one stray high value makes a class of every number below it. */
Finding classes_without_pixels(const AuditedSet *of) {
    int last = of->data->class_names.count - 1;
    OptionalLabel ignored = of->data->config->ignore_label;
    const char *present, *cause = unlearnable(of, ignored.exists ? ignored.value : -1,
                                              "pixel in the masks of", &present);
    if (!cause)
        return NOTHING_FOUND;
    if (!class_names_are_indices(&of->data->class_names) || !of->set->class_sizes[last])
        return FOUND(DOUBTFUL, "%s; check data.classes and model.classes against the masks", cause);
    return FOUND(DOUBTFUL,
                 "%s: it holds %d, so %s; mend the mask, set data.ignore_label, or list the values "
                 "that occur: 'data.classes=[%s]'",
                 mask_with_value(of->data, of->set, last), last, cause, present);
}
Finding masks_of_one_class(const AuditedSet *of) {
    int class = 0;
    while (!of->set->class_sizes[class])
        class ++;
    if (of->classes_present > 1)
        return NOTHING_FOUND;
    return FOUND(of->is_for_pack ? DOUBTFUL : WRONG,
                 "the masks of %s hold a single class, \"%s\", so every prediction would be right; "
                 "check them, and data.ignore_label",
                 of->path, of->data->class_names.items[class]);
}
