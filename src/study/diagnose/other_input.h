/* The search for input that fits a model's stored statistics better than what it was given. */
#pragma once

#include "infer/evaluate.h"

typedef struct {
    Size resize, size;      /* data.resize and data.size */
    bool swaps_channels;    /* BGR for RGB, as OpenCV reads images */
    bool spoils_first_norm; /* it fits the later norms at the cost of the first */
    Scores scores;          /* under the stored statistics; the count is 0 if nothing else fits */
} OtherInput;

/* Tries other sizes and the other order of channels on a part of `sample`, and scores all of it
 * with the one that fits, if any. The job is left as it was. Free the scores in any case. */
Status other_input_find(OtherInput *found, Job *job, const TrackedNorms *norms,
                        const Dataset *sample, Error *error);
