/* The files beside the weights in a model's folder from the Hugging Face hub. */
#pragma once

#include "core/norm.h"
#include "data/data.h"
#include "io/weights/checkpoint.h"

/* What the folder says and the tensors cannot. Zero where it does not say. */
typedef struct {
    Size resize, size;
    Interpolation interpolation;
    CropRounding crop_rounding;
    int groups; /* of the GroupNorm that it names */
    bool decoder_has_instance_norm;
    bool names_architecture, is_mobile;
    TaskKind task; /* its problem_type, if that is tags or numbers */
    bool is_saved; /* by cohort.save */
    /* Each is "FILE has KEY VALUE", for a setting that Cohort has no equal of. That matters only if
     * the part is used and the user's keys do not stand in for it. */
    const char *other_sizes, *other_filter, *other_head, *other_network;
} HubFacts;

/* Reads the form of timm, Transformers, segmentation_models_pytorch or cohort.save, and gives
 * `info` the class names, mean and std. The last also gives it a config, as an export has one.
 * A folder without config.json tells nothing, and is no error. */
Status hub_read(const char *folder, CheckpointInfo *info, HubFacts *facts, Error *error);
