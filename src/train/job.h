/* What every command that runs a model needs: its config, kernels, data and weights.
 * Functions that take a job are collective, and return the same status on every rank. */
#pragma once

#include "config/config.h"
#include "dist/world.h"
#include "io/checkpoint.h"

typedef struct {
    World *world;
    Config *config; /* borrowed; opening fills in what it leaves to the launch and the data */
    Kernels kernels;
    int threads;
    Data data;
    Model model;
} Job;

/* Chooses the kernels and threads, and checks the model as far as that needs no data.
 * Call job_close whatever this and the functions below return. */
Status job_start(Job *job, Config *config, World *world, Error *error);
void job_close(Job *job);

/* Opens the data for training and declares the model. With `skim` that is all, and it is quick.
 * Otherwise the weights come from `resumed`, if not NULL, or else from model.init and the seed. */
Status job_open_for_training(Job *job, const Checkpoint *resumed, const char *resumed_path,
                             bool skim, Error *error);

/* A checkpoint, its config with the overrides, and a started job with its weights. */
typedef struct {
    Checkpoint checkpoint;
    Config config;
    Job job;
} Trained;

Status trained_open(Trained *trained, const char *path, const Strings *overrides, World *world,
                    Error *error);
/* Opens data.train, data.val or both, as the model's classes and input need them. */
Status trained_open_data(Trained *trained, bool train, bool val, Error *error);
void trained_close(Trained *trained);

/* Builds a net over the job's weights. `norm_batch` is checked against the layers, unless 0.
 * It is not collective, nor is the next. Call net_free whatever it returns. */
Status job_build_net(Job *job, Net *net, NetMode mode, int norm_batch, Error *error);
/* run.max_resident, or what `auto` comes to for this net. */
int job_max_resident(const Job *job, Net *net);

static inline bool job_is_first_rank(const Job *job) {
    return job->world->peers.rank == 0;
}
