/* From a path to a diagnosis. */
#pragma once

#include "study/diagnose/diagnose.h"

/* A model as it was diagnosed. */
typedef struct {
    Trained trained;
    Strings overrides; /* the user's, and any that the diagnosis has found to be needed */
    bool assumes_norm, finds_groups; /* where neither the file nor the user has told them */
    Diagnosis diagnosis;
} Subject;

/* Weights without running statistics may be GroupNorm's, or BatchNorm's that have lost their
 * buffers, so they are diagnosed as both, with the groups that fit best. `found` then points to the
 * one of the two `readings` that scores better. `examples` is 0 for the usual number. Call
 * subject_free on both whatever this returns. */
Status subject_diagnose(const Subject **found, Subject readings[2], const char *path,
                        const Strings *overrides, int examples, World *world, Error *error);
void subject_free(Subject *subject);
