/* Classes with too few examples or pixels to be learned. The scores stay true, and a rare class or
 * one image of each is correct input, so most of these only warn. */
#include "base/memory.h"
#include "base/text.h"
#include "data/audit/checks.h"
#include "data/labels/class_names.h"
#include "data/labels/masks/masks.h"

#include <stdlib.h>

enum { NAMES_SHOWN = 6 };

Verdict class_for_each_example(const AuditedSet *of, Error *finding) {
    if (of->classes_present < 8 || of->classes_present < of->source->count * 0.6 ||
        of->data->config->classes.count)
        return SOUND;
    return FOUND(DOUBTFUL, finding,
                 "%s has %d classes for %d examples, so the labels may be ids, file names "
                 "or measurements; check the folders, or name the right column with "
                 "data.labels",
                 of->source->path, of->classes_present, of->source->count);
}

Verdict classes_without_examples(const AuditedSet *of, Error *finding) {
    const Strings *names = &of->data->class_names;
    if (of->classes_present == names->count)
        return SOUND;
    Strings empty = {0}, present = {0};
    for (int c = 0; c < names->count; c++)
        strings_append(of->set->class_sizes[c] ? &present : &empty, names->items[c]);
    char *lacking = class_names_text(&empty, NAMES_SHOWN);
    char *used = class_names_text(&present, 2 * NAMES_SHOWN);
    char *remedy = format_text(
        !class_names_are_indices(names)
            ? "check data.classes and model.classes against the labels, which are %s"
        : present.count <= 2 * NAMES_SHOWN
            ? "numbers count from 0, so list the labels that occur: 'data.classes=[%s]'"
            : "numbers count from 0, so write the labels that occur (%s) in a file, one on each "
              "line, and set data.classes=FILE",
        used);
    error_set(finding, "%d of the %d classes %s no example in %s (%s), and cannot be learned; %s",
              empty.count, names->count, empty.count == 1 ? "has" : "have", of->source->path,
              lacking, remedy);
    free(remedy);
    free(lacking);
    free(used);
    strings_free(&empty);
    strings_free(&present);
    return DOUBTFUL;
}

Verdict masks_of_one_class(const AuditedSet *of, Error *finding) {
    int class = 0;
    while (!of->set->class_sizes[class])
        class ++;
    if (of->classes_present > 1)
        return SOUND;
    return FOUND(of->is_for_pack ? DOUBTFUL : WRONG, finding,
                 "the masks of %s hold a single class, \"%s\", so every prediction would be right; "
                 "check them, and data.ignore_label",
                 of->source->path, of->data->class_names.items[class]);
}

/* Classes that are only counted up to the highest value often come of a stray one. */
Verdict classes_without_pixels(const AuditedSet *of, Error *finding) {
    const Strings *names = &of->data->class_names;
    OptionalLabel ignored = of->data->config->ignore_label;
    Strings empty = {0}, present = {0};
    for (int c = 0; c < names->count; c++)
        if (of->set->class_sizes[c] || !ignored.exists || c != ignored.value)
            strings_append(of->set->class_sizes[c] ? &present : &empty, names->items[c]);
    char *lacking = class_names_text(&empty, NAMES_SHOWN),
         *used = class_names_text(&present, 2 * NAMES_SHOWN);
    bool found = empty.count;
    error_set(
        finding, "%d of the %d classes %s no pixel in the masks of %s (%s), and cannot be learned",
        empty.count, names->count, empty.count == 1 ? "has" : "have", of->source->path, lacking);
    if (found && class_names_are_indices(names) && of->set->class_sizes[names->count - 1]) {
        Error cause = *finding;
        error_set(finding,
                  "it holds %d, so %s; mend the mask, set data.ignore_label, or list the values "
                  "that occur: 'data.classes=[%s]'",
                  names->count - 1, cause.message, used);
        masks_blame_value(of->data, of->set, names->count - 1, finding);
    } else if (found) {
        Error cause = *finding;
        error_set(finding, "%s; check data.classes and model.classes against the masks",
                  cause.message);
    }
    free(lacking);
    free(used);
    strings_free(&empty);
    strings_free(&present);
    return found ? DOUBTFUL : SOUND;
}
