/* The audit's checks. A finding says what was seen, in numbers, and which key mends it. */
#pragma once

#include "base/arena.h"
#include "data/formats/source.h"

/* The kinds of example that the audit counts. Each Dropped is a kind too. */
enum { BLANK = DROPPED_BAND + 1, GREY, DEEP, FLOAT_UP_TO_1, FLOAT_UP_TO_255, KINDS };

typedef struct {
    int count, first;
    bool has_blank;
} Census;

/* Some pixels of some examples of a set, as evaluation crops them. White is 1, and the values are
 * not yet normalised. */
typedef struct {
    int channels, pixels;
    double *values;               /* [channels][pixels], each channel sorted */
    double low, high, reach;      /* the last: the farthest from 0 */
    double mean, std;             /* averaged over the channels */
    double usual_low, usual_high; /* of most values, whatever a few pixels or images hold */
} Sample;

/* One set, as the checks see it. */
typedef struct AuditedSet {
    const Data *data;
    const Dataset *set;
    const char *path;
    Census kinds[KINDS];
    Sample sample;
    const struct AuditedSet *train; /* for the validation set, if training has another source */
    int classes_present;            /* in the training set */
    bool is_for_pack;               /* so it has no mean and std, and may become either set */
} AuditedSet;

Status sample_take(AuditedSet *of, Error *error);
double sample_share_outside(const Sample *sample, double low, double high);

typedef enum {
    SOUND,
    DOUBTFUL, /* a deliberate choice, or something that correct data can also show: a warning */
    WRONG,    /* refused */
} Verdict;

typedef struct {
    Verdict verdict;
    const char *message;
} Finding;

typedef Finding Check(const AuditedSet *of);

#define NOTHING_FOUND ((Finding){SOUND, NULL})
#define FOUND(verdict, ...) ((Finding){verdict, arena_text(__VA_ARGS__)})

/* splits.c: classes that are no classes */
Check single_class, splits_read_as_classes;
/* class_sizes.c */
Check class_for_each_example, empty_classes;
/* outliers.c: values that are on another scale than the rest of their set */
Check depths_disagree, floats_on_two_scales, extreme_values;
/* scale.c: a whole set against the other, or against the mean and std */
Check sets_on_two_scales, one_set_is_inverted, only_one_set_is_grey, unfit_mean_and_std;
/* content.c: what is lost on the way to the net */
Check dropped_content, blank_images, lost_to_the_crop;

static inline const Facts *facts_at(const AuditedSet *of, int example) {
    return &of->set->source->facts[of->set->members[example]];
}

static inline const Traits *traits_at(const AuditedSet *of, int example) {
    return &of->set->source->traits[of->set->members[example]];
}

static inline const char *name_of(const AuditedSet *of, int example) {
    const Strings *files = &of->set->source->files;
    int index = of->set->members[example];
    return files->count ? files->items[index] : arena_text("example %d of %s", index, of->path);
}
