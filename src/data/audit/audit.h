/* Looks for mistakes in the data that would otherwise go through training without a word. */
#pragma once

#include "data/index/index.h"

/* Runs after the scan, once the mean and std are known. It communicates nothing: all peers hold the
 * same facts, and so reach the same verdict. */
Status audit_data(const Data *data, const DataRequest *request, Error *error);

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

/* What correct data can also show is doubtful, and gets a warning. What is wrong is refused. */
typedef enum { SOUND, DOUBTFUL, WRONG } Verdict;

/* One set, as the checks see it. */
typedef struct AuditedSet {
    const Data *data;
    const Dataset *set;
    const struct AuditedSet *train; /* for the validation set, if training has another source */
    const char *path;
    AuditPurpose purpose;
    Census kinds[KINDS];
    Sample sample;
    int classes_present; /* in the training set */
    Verdict verdict;     /* the worst that the running check has found, */
    const char *finding; /* and its first message of that kind */
} AuditedSet;

/* A finding says what was seen, in numbers, and which key mends it. */
void audit_report(AuditedSet *of, Verdict verdict, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

Status sample_take(AuditedSet *of, Error *error);
double sample_share_outside(const Sample *sample, double low, double high);

typedef void Check(AuditedSet *of);
Check single_class, splits_read_as_classes;                      /* splits.c */
Check class_for_each_example, empty_classes;                     /* class_sizes.c */
Check depths_disagree, floats_on_two_scales, extreme_values;     /* outliers.c */
Check sets_on_two_scales, sets_look_unalike, unfit_mean_and_std; /* scale.c */
Check dropped_content, lost_to_the_crop;                         /* content.c */

static inline const char *name_of(const AuditedSet *of, int example) {
    const Strings *files = &of->set->source->files;
    int index = of->set->members[example];
    return files->count ? files->items[index] : arena_text("example %d of %s", index, of->path);
}
