/* Classes with too few examples or pixels to be learned. The scores stay true, and a rare class or
 * one image of each is correct input, so these only warn. */
#include "data/audit/audit.h"
#include "data/labels/class_names.h"
#include "data/labels/masks/masks.h"

enum { NAMES_SHOWN = 6 };

void class_for_each_example(AuditedSet *of) {
    int classes = of->classes_present, count = of->set->source->count;
    if (classes >= 8 && classes >= count * 0.6 && !of->data->config->classes.count &&
        !of->data->config->segments)
        audit_report(of, DOUBTFUL,
                     "%s has %d classes for %d examples, so the labels may be ids, file names or "
                     "measurements; check the folders, or name the right column with data.labels",
                     of->path, classes, count);
}

/* Without data.classes, one stray high number makes a class of every number below it. */
void empty_classes(AuditedSet *of) {
    const Strings *names = &of->data->class_names;
    bool has_masks = of->data->config->segments, are_indices = class_names_are_indices(names);
    OptionalLabel ignored = of->data->config->ignore_label;
    SCOPED(strings_free) Strings empty = {0}, filled = {0};
    for (int c = 0; c < names->count; c++)
        if (of->set->class_sizes[c] || !(has_masks && ignored.exists && c == ignored.value))
            strings_append(of->set->class_sizes[c] ? &filled : &empty, names->items[c]);
    if (!empty.count)
        return;
    int last = names->count - 1;
    const char *present = class_names_text(&filled, 2 * NAMES_SHOWN);
    const char *cause = arena_text("%d of the %d classes %s no %s %s (%s), and cannot be learned",
                                   empty.count, names->count, empty.count == 1 ? "has" : "have",
                                   has_masks ? "pixel in the masks of" : "example in", of->path,
                                   class_names_text(&empty, NAMES_SHOWN));
    if (are_indices && !has_masks)
        audit_report(of, DOUBTFUL,
                     "%s; numbers count from 0, so list the labels that occur: 'data.classes=[%s]'",
                     cause, present);
    else if (are_indices && of->set->class_sizes[last])
        audit_report(of, DOUBTFUL,
                     "%s: it holds %d, so %s; mend the mask, set data.ignore_label, or list the "
                     "values that occur: 'data.classes=[%s]'",
                     mask_with_value(of->data, of->set, last), last, cause, present);
    else
        audit_report(of, DOUBTFUL,
                     "%s; check data.classes and model.classes against the labels, which are %s",
                     cause, present);
}
