/* The examples that a diagnosis scores. */
#pragma once

#include "train/job.h"

/* Up to `most` examples of a set, drawn at random. It borrows the set's source, and is in the
 * arena. */
Dataset dataset_sample(const Dataset *set, int most);
/* A few of them, for comparing many settings. */
Dataset dataset_probe(const Dataset *set, const Job *job);

/* Only images of one size share a norm batch. This takes out those that would be alone in theirs
 * and shrink to one pixel, which has no statistics, unless that is all of them. */
void sample_keep_measurable(Dataset *sample, Job *job);
