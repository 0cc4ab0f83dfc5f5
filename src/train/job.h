/* What every command that runs a model needs: its config, kernels, data and weights.
 * Every rank calls the functions that take a job. See base/peers.h for what a failure does. */
#pragma once

#include "config/config.h"
#include "dist/world.h"
#include "io/weights/checkpoint.h"

#include <jansson.h>

typedef struct Job {
    World *world;
    const Config *config; /* borrowed */
    Kernels kernels;
    int threads;
    Data data;
    Model model;
    uint32_t init_fingerprint, checkpoint_checksum; /* of the files that it has read, or 0 */
    Hashes trained_on;                              /* borrowed; see lineage_recall */
    bool lineage_is_lost;
    size_t training_bytes; /* of its training net, within which evaluations stay; or 0 */
} Job;

/* Chooses the kernels and threads, and checks the model as far as that needs no data.
 * Call job_close whatever this and the functions below return. */
Status job_start(Job *job, const Config *config, World *world, Error *error);
void job_close(Job *job);
/* Starts run.threads threads, where 0 is `auto`, and returns their count. Warns if the machine
 * cannot give what was asked for. */
int threads_start(int wanted);

/* Completes the request with the job's cache, threads and ranks. Every job comes this way before it
 * computes, so this is where the ranks prove that they hold the same config, weights and data. */
Status job_open_data(Job *job, DataConfig *config, DataRequest request, Error *error);
/* Once the config has its classes and devices. */
Status job_declare_model(Job *job, Shape input, Error *error);

/* Opens the data for training and declares the model. This resolves `config`, which is the job's:
 * it gains what the launch, the weights and the data decide, and no later step changes it.
 * Unless it is to `skim`, the weights then come from `resumed`, or from model.init and the seed. */
Status job_open_for_training(Job *job, Config *config, const Checkpoint *resumed,
                             const char *resumed_path, bool skim, Error *error);

/* Builds a net over the job's weights. `norm_batch` is checked against the layers, unless 0.
 * It communicates nothing, nor does the next. Call net_free whatever it returns. */
Status job_build_net(Job *job, Net *net, NetMode mode, int norm_batch, Error *error);
/* The same for images of another height and width. */
Status job_build_net_for(Job *job, Net *net, Shape input, NetMode mode, int norm_batch,
                         Error *error);
/* run.max_resident, or what `auto` comes to for this net. A run's evaluations get fewer, if they
 * would need more memory than its training. */
int job_max_resident(const Job *job, Net *net);

/* The job with other weights, such as the moving average. It borrows all else. */
static inline Job job_with_weights(Job job, Weights weights) {
    job.model.registry.weights = weights;
    return job;
}

static inline bool job_is_first_rank(const Job *job) {
    return job->world->peers.rank == 0;
}

/* Puts the images that these weights and their ancestors have trained on into job->trained_on. An
 * export, or a checkpoint from before 0.3, lists none. They are then found where the run's own data
 * lay, or in data.train or data.val, by the stored fingerprint; or else `lineage_is_lost`. */
Status lineage_recall(Job *job, const CheckpointInfo *weights, Error *error);

/* Refuses data.val_fraction if the images that model.init trained on are not known. */
Status lineage_check_hold_out(const Job *job, const Checkpoint *init, Error *error);

/* Sets `seen`, which is null if it is negative, and `training_score`. */
void lineage_to_json(json_t *json, const Job *job, int seen);
