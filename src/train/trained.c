#include "train/trained.h"

#include "train/state.h"

Status trained_open(Trained *trained, const char *path, const Strings *overrides, World *world,
                    Error *error) {
    *trained = (Trained){0};
    const CheckpointInfo *info = &trained->checkpoint.info;
    Config *config = &trained->config;
    TRY(checkpoint_read(&trained->checkpoint, path, error));
    TRY(config_parse(config, info->config, path, overrides, error));
    config->batch.devices = max_int(config->batch.devices, 1);
    TRY(job_start(&trained->job, config, world, error));
    Shape input = info->input;
    if (config->data.size)
        input.height = input.width = config->data.size;
    TRY(job_declare_model(&trained->job, input, error));
    return state_load(&trained->job.model.registry, &trained->checkpoint, path, NULL, 0, error);
}

Status trained_open_data(Trained *trained, bool train, bool val, Error *error) {
    Job *job = &trained->job;
    DataRequest request = {.train = train,
                           .val = val,
                           .classes = job->model.classes,
                           .class_names = trained->checkpoint.info.class_names,
                           .shape = job->model.input};
    if (model_takes_any_size(&job->model))
        request.shape.height = request.shape.width = 0;
    TRY(job_open_data(job, request, error));
    if (job->data.train.count + job->data.val.count > 0)
        job->model.input = job->data.shape;
    return STATUS_OK;
}

void trained_close(Trained *trained) {
    job_close(&trained->job);
    config_free(&trained->config);
    checkpoint_free(&trained->checkpoint);
}
