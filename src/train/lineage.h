/* Which images a model and its ancestors have trained on. */
#pragma once

#include "train/job.h"

#include <jansson.h>

/* Puts them into job->trained_on. A checkpoint stores them. For one from before 0.3, and for an
 * export, they are found again where the run's own data lay, or in data.train or data.val, if one
 * has the stored fingerprint. If none has, it sets job->lineage_is_lost. Weights from elsewhere
 * have seen nothing. */
Status lineage_recall(Job *job, const CheckpointInfo *weights, Error *error);

/* Adds the opened training set, for the checkpoints of a run. */
void lineage_add_training_set(Job *job);

/* Refuses data.val_fraction if the images that model.init trained on are not known. */
Status lineage_check_hold_out(const Job *job, const Checkpoint *init, Error *error);

/* Sets `seen`, which is null if it is negative, and `training_score`. */
void lineage_to_json(json_t *json, const Job *job, int seen);
