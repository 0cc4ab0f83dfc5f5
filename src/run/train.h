/* A whole training run, from a config to a finished run folder, and what others may ask of one. */
#pragma once

#include "io/run_state.h"
#include "train/trainer.h"

/* Trains on the ranks of `world`, going on from the run folder's checkpoint if it has one. Fills in
 * what the config leaves open. Returns STATUS_STOPPED if a limit or a signal ended it early, and
 * STATUS_FAILED if it diverged, which diverged.json then says. It frees all that it takes, so a
 * sweep can call it again. */
Status train(Config *config, World *world, Error *error);

/* The config of the run in `dir`: its checkpoint's, or else config.yaml. Call config_free whatever
 * this returns. */
Status experiment_read(Config *stored, const RunContents *run, const char *dir, Error *error);

/* Gives `config` the values that the run has derived, and fails if it is a different experiment.
 * That needs no data. Where the run has a checkpoint, check the data too, once it is open. */
Status experiment_check_config(Config *config, const Config *stored, const RunContents *run,
                               Error *error);
/* Whether the two differ in what `train --extend` may change: the length and the patience. */
bool experiment_ends_otherwise(const Config *config, const Config *stored);
/* Fails unless this is the data that the checkpoint was trained on. */
Status experiment_check_data(const Data *data, const CheckpointInfo *info, const char *dir,
                             Error *error);

/* Whether the two spell the path of a data set or of model.init differently. */
bool experiment_paths_differ(const Config *config, const Config *stored);

/* For --extend. The config.yaml of a copied or moved run still names the old folder. */
Status experiment_check_own_folder(const Config *config, const char *config_path, Error *error);

enum { SAFE_NORM_BATCH = 16 }; /* from here up, batch statistics are rarely too noisy */

/* What to offer in place of BatchNorm, for a run from scratch. */
typedef struct {
    NormType type;
    bool standardize_weights;
} PerExampleNorm;
PerExampleNorm per_example_norm(const Job *job);

/* A sentence for each, which names the key to change. The trainer need only be planned. */
Strings training_warnings(const Trainer *trainer);

/* The task's headline score in the best evaluation, or NaN if there was none. A run's last
 * evaluation that fell between two periods keeps only its top-1. */
double best_headline(const CheckpointInfo *info, const Task *task);
