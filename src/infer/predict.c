#include "infer/trained.h"

#include "tasks/predictor.h"

static Status build_net(void *job, Net *net, Shape input, Error *error) {
    return job_build_net_for(job, net, input, NET_INFER, 0, error);
}

static int max_resident(void *job, Net *net) {
    return job_max_resident(job, net);
}

Status predict(Trained *trained, const struct PredictRequest *request, Error *error) {
    Job *job = &trained->job;
    Predictor predictor = {*request,    trained->path, &trained->checkpoint.info,
                           job->config, &job->model,   job->threads,
                           job,         build_net,     max_resident};
    return task_of(job->config)->predict(&predictor, error);
}
