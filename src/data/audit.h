/* Looks for mistakes in the data that would otherwise go through training without a word. */
#pragma once

#include "data/source.h"

/* Runs the table of checks in audit.c, after the scan and once the mean and std are known. It
 * communicates nothing: all peers hold the same facts, and so reach the same verdict. */
Status data_audit(const Data *data, AuditPurpose purpose, Error *error);

/* The rest is what the checks measure with, in audit_measures.c. */

/* What the scan notes of each example. */
Traits traits_of(const Image *image, Dropped dropped);

/* One channel of a set, estimated from some pixels of some examples, as evaluation cuts them.
 * White is 1, and the values are not yet normalised. */
typedef struct {
    double mean, std;
    double low, high;
} ChannelSummary;

typedef struct {
    int channels, pixels;
    double *values;            /* [channels][pixels] */
    ChannelSummary *summaries; /* [channels] */
} PixelSample;

/* Call pixel_sample_free whatever this returns. */
Status pixel_sample_take(PixelSample *sample, const Data *data, const Dataset *set, Error *error);
void pixel_sample_free(PixelSample *sample);
/* The range in which most of the set's values lie, whatever a few pixels or a few images hold. It
 * reorders the sample. */
void pixel_sample_usual_range(const PixelSample *sample, const Dataset *set, double *low,
                              double *high);

/* How one class of an image folder is laid out. Both are empty for other formats. */
typedef struct {
    char *parent;        /* the deepest folder that holds all of the class's images */
    Strings names;       /* the folders in it that hold any */
    bool has_own_images; /* which lie in none of those */
} Subfolders;

Subfolders subfolders_of_class(const Dataset *set, int class);
void subfolders_free(Subfolders *subfolders);

/* For each example of `val`, an example of `train` with the same pixels, or −1. The caller frees
 * it. */
int *find_twins(const Dataset *val, const Dataset *train);
