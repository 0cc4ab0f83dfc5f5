/* Whether a job is the experiment that a run folder holds. Files are compared by their content. */
#pragma once

#include "config/config.h"
#include "io/run_state.h"

/* The config of the run in `dir`: its checkpoint's, or else config.yaml. Call config_free whatever
 * this returns. */
Status experiment_read(Config *stored, const RunContents *run, const char *dir, Error *error);

/* Gives `config` the values that the run has derived, and fails if it is a different experiment.
 * That needs no data. Where the run has a checkpoint, check the data too, once it is open. */
Status experiment_check_config(Config *config, const Config *stored, const RunContents *run,
                               Error *error);
/* Gives `config` those `run` keys of the stored run that decide its bits and its records, unless it
 * sets them. A checkpoint does not hold them, so they come from config.yaml. */
void experiment_keep_launch(Config *config);
/* Whether the two differ in what `train --extend` may change: the length and the patience. */
bool experiment_ends_otherwise(const Config *config, const Config *stored);
/* Gives `stored` the values that `config` has for those keys. */
void experiment_take_end(Config *stored, const Config *config);
/* Fails unless this is the data that the checkpoint was trained on. */
Status experiment_check_data(const Data *data, const CheckpointInfo *info, const char *dir,
                             Error *error);

/* Whether the two spell the path of a data set or of model.init differently. */
bool experiment_paths_differ(const Config *config, const Config *stored);

/* For --extend. The config.yaml of a copied or moved run still names the old folder. */
Status experiment_check_own_folder(const Config *config, const char *config_path, Error *error);
