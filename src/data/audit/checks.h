/* The audit's checks. A finding says what was seen, in numbers, and which key mends it. */
#pragma once

#include "base/arena.h"
#include "data/audit/sample.h"

/* One set, as the checks see it. */
typedef struct AuditedSet {
    const Data *data;
    const Dataset *set;
    const Source *source;
    PixelSample sample;
    const struct AuditedSet *train; /* for the validation set, if the training set is open too */
    int classes_present;            /* in the training set */
    bool is_for_pack;               /* so it has no mean and std, and may become either set */
} AuditedSet;

typedef enum {
    SOUND,
    DOUBTFUL, /* a deliberate choice, or something that correct data can also show: a warning */
    WRONG,    /* refused */
} Verdict;

typedef Verdict Check(const AuditedSet *of, Error *finding);

/* Ends a check: return FOUND(WRONG, finding, "…"); */
#define FOUND(verdict, finding, ...) (error_set(finding, __VA_ARGS__), verdict)

/* splits.c: classes that are no classes */
Check single_class, splits_read_as_classes;
/* class_sizes.c */
Check class_for_each_example, classes_without_examples, masks_of_one_class, classes_without_pixels;
/* outliers.c: values that are on another scale than the rest of their set */
Check depths_disagree, floats_on_two_scales, extreme_values;
/* scale.c: a whole set against the other, or against the mean and std */
Check sets_on_two_scales, one_set_is_inverted, only_one_set_is_grey, unfit_mean_and_std;
/* content.c: what is lost on the way to the net */
Check content_in_alpha, dropped_band, blank_images, lost_to_the_crop;

static inline const Facts *facts_at(const AuditedSet *of, int example) {
    return &of->source->facts[of->set->members[example]];
}

static inline const Traits *traits_at(const AuditedSet *of, int example) {
    return &of->source->traits[of->set->members[example]];
}

static inline bool is_all_8_bits(const AuditedSet *of) {
    for (int i = 0; i < of->set->count; i++)
        if (facts_at(of, i)->type != SAMPLE_U8)
            return false;
    return true;
}

static inline const char *name_of(const AuditedSet *of, int example) {
    int index = of->set->members[example];
    return of->source->files.count ? of->source->files.items[index]
                                   : arena_text("example %d of %s", index, of->source->path);
}
