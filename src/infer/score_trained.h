/* What `cohort eval` computes. */
#pragma once

#include "infer/trained.h"
#include "tasks/task.h"

/* Scores data.val with the checkpoint's weights, and with their moving average if it has one.
 * Free both scores, which start zeroed, whatever this returns. */
Status score_trained(Scores *scores, Scores *average, Trained *trained, Error *error);
