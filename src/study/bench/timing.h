/* Timing whole training steps. */
#pragma once

#include "train/trainer.h"

/* This rank's averages for one step, but for the median. */
typedef struct {
    int steps;
    double seconds, median_seconds;
    double phases[PHASE_COUNT];
    Traffic traffic;
    double flop; /* on all ranks, as direct convolutions would count it */
} Timing;

/* Takes two steps to warm up, then times steps until `seconds` have passed or `most_steps` are
 * done. The trainer is of no use for real training afterwards. */
Status time_steps(Timing *timing, Trainer *trainer, double seconds, int most_steps, Error *error);
/* The same for the forward pass alone, as in evaluation. */
Status time_inference(Timing *timing, Trainer *trainer, double seconds, int most_steps,
                      Error *error);
