/* Which model a file's tensors belong to. It tries the architectures and norms of the tables in
 * models.c and norm.c, so one that is added there is recognised with no change here. */
#pragma once

#include "config/config.h"

#define USE_SAVE "For a model that is not built in, write a folder with cohort.save in Python"

typedef struct {
    const Arrays *tensors; /* under Cohort's names */
    const Strings *reset;  /* as for state_load: NULL unless they are initial weights */
    bool is_encoder;       /* of a U-Net, so that no classifier is looked for */
} Evidence;

/* Whether the config's model has these tensors. The number of input channels and of classes is not
 * compared, and for initial weights nothing of the classifier is. */
bool model_fits(const Config *config, const Evidence *evidence);

/* Sets the keys that the config leaves to the weights to those of the nearest model. */
void model_recognise(Config *config, const Evidence *evidence);

/* Fails unless model_fits. The message has a difference, the file's names and the nearest model. */
Status model_check_fit(const Config *config, const Evidence *evidence, const char *path,
                       Error *error);

/* The file's tensor for the first layer of the config's model, or NULL. */
const Array *model_find_stem(const Config *config, const Arrays *tensors);

/* " model.width=0.5 norm.type=group", in the arena: the keys that match the pattern and are not at
 * their defaults. With `only_open`, only those that the config leaves to the weights. */
const char *keys_text(const Config *config, const char *pattern, bool only_open);
/* "model.arch=resnet18 norm.type=group": the architecture, and the other keys that model_recognise
 * can set where they are not at their defaults. It is in the arena. */
const char *model_keys_text(const Config *config);
