#include "infer/evaluate.h"

Status attempt_begin(Attempt *attempt, Job *job, Error *error) {
    *attempt = (Attempt){job, .outer = job->world};
    TRY(world_split(&attempt->inner, job->world, 0, error));
    job->world = &attempt->inner;
    return STATUS_OK;
}

Status attempt_end(Attempt *attempt, Status status, Error *error) {
    status = peers_finish(&attempt->inner.peers, status, error);
    attempt->job->world = attempt->outer;
    world_free(&attempt->inner);
    return status;
}
