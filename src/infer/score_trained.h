/* What `cohort eval` computes. */
#pragma once

#include "tasks/task.h"
#include "infer/trained.h"

/* Scores data.val with the checkpoint's weights, and with their moving average if it has one.
 * Free both scores, which start zeroed, whatever this returns. */
Status score_trained(Scores *scores, Scores *average, Trained *trained, Error *error);
