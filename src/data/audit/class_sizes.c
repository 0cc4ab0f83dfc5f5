/* Classes with too few examples or pixels to be learned. The scores stay true, and a rare class or
 * one image of each is correct input, so most of these only warn. */
#include "base/arena.h"
#include "base/memory.h"
#include "data/audit/checks.h"
#include "data/labels/class_names.h"
#include "data/labels/masks/masks.h"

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

/* The classes of a training set, for a message. */
typedef struct {
    const char *empty, *present; /* their names */
    int empty_count, present_count;
} Presence;

/* The class at `exempt` may be empty. */
static Presence presence_of(const AuditedSet *of, int exempt) {
    SCOPED(strings_free) Strings empty = {0}, present = {0};
    for (int c = 0; c < of->data->class_names.count; c++)
        if (of->set->class_sizes[c] || c != exempt)
            strings_append(of->set->class_sizes[c] ? &present : &empty,
                           of->data->class_names.items[c]);
    return (Presence){class_names_text(&empty, NAMES_SHOWN),
                      class_names_text(&present, 2 * NAMES_SHOWN), empty.count, present.count};
}

static const char *cannot_be_learned(const AuditedSet *of, Presence classes, const char *lack) {
    return arena_text("%d of the %d classes %s no %s %s (%s), and cannot be learned",
                      classes.empty_count, of->data->class_names.count,
                      classes.empty_count == 1 ? "has" : "have", lack, of->source->path,
                      classes.empty);
}

Verdict classes_without_examples(const AuditedSet *of, Error *finding) {
    Presence classes = presence_of(of, -1);
    if (!classes.empty_count)
        return SOUND;
    return FOUND(
        DOUBTFUL, finding,
        !class_names_are_indices(&of->data->class_names)
            ? "%s; check data.classes and model.classes against the labels, which are %s"
        : classes.present_count <= 2 * NAMES_SHOWN
            ? "%s; numbers count from 0, so list the labels that occur: 'data.classes=[%s]'"
            : "%s; numbers count from 0, so write the labels that occur (%s) in a file, one on "
              "each "
              "line, and set data.classes=FILE",
        cannot_be_learned(of, classes, "example in"), classes.present);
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

/* Without data.classes, one stray high value makes a class of every number below it. */
Verdict classes_without_pixels(const AuditedSet *of, Error *finding) {
    const Strings *names = &of->data->class_names;
    OptionalLabel ignored = of->data->config->ignore_label;
    Presence classes = presence_of(of, ignored.exists ? ignored.value : -1);
    if (!classes.empty_count)
        return SOUND;
    const char *cause = cannot_be_learned(of, classes, "pixel in the masks of");
    if (!class_names_are_indices(names) || !of->set->class_sizes[names->count - 1])
        return FOUND(DOUBTFUL, finding,
                     "%s; check data.classes and model.classes against the masks", cause);
    error_set(finding,
              "it holds %d, so %s; mend the mask, set data.ignore_label, or list the values "
              "that occur: 'data.classes=[%s]'",
              names->count - 1, cause, classes.present);
    masks_blame_value(of->data, of->set, names->count - 1, finding);
    return DOUBTFUL;
}
