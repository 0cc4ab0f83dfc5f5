/* Looks for mistakes in the data that would otherwise go through training without a word. */
#pragma once

#include "data/source.h"

/* Runs the table of checks in audit.c, after the scan and once the mean and std are known. It
 * communicates nothing: all peers hold the same facts, and so reach the same verdict. */
Status data_audit(const Data *data, AuditPurpose purpose, Error *error);

/* What the scan notes of each example for the checks. */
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
/* The range that holds the middle nine tenths of every channel's values. It reorders them. */
void pixel_sample_usual_range(const PixelSample *sample, double *low, double *high);
