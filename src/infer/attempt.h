/* Work that may fail without ending the job, such as trying a batch that may not fit in memory.
 * A failure on one rank normally ends them all (see base/peers.h). Between these two calls it ends
 * only the attempt. */
#pragma once

#include "train/job.h"

typedef struct {
    Job *job;
    World *outer, inner;
} Attempt;

Status attempt_begin(Attempt *attempt, Job *job, Error *error) MUST_CHECK;
/* Takes this rank's status of the work, and returns the same status and message on every rank. */
Status attempt_end(Attempt *attempt, Status status, Error *error) MUST_CHECK;
