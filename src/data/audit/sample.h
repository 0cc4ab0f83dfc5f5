/* Some pixels of some examples of a set, as evaluation crops them. White is 1, and the values are
 * not yet normalised. */
#pragma once

#include "data/formats/source.h"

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
