/* Weights as they come, and what they say about the config. `cohort import` and model.init both
 * take them in these three steps: read, configure, load. */
#pragma once

#include "config/config.h"
#include "exchange/hub.h"

typedef enum {
    USE_AS_IS,    /* `import`: the model must compute what it computed before */
    USE_TO_TRAIN, /* model.init: parts of it may start afresh */
    USE_TO_PLAN,  /* the same for `explain`, which loads nothing */
} Use;

typedef struct {
    const char *path;     /* borrowed */
    uint32_t fingerprint; /* of the tensors as weights_read gave them */
    Checkpoint weights;
    Arrays *tensors;  /* all of its tensors; under the model's names once configured */
    Arrays decoder;   /* a U-Net's, until pretrained_configure adds them to the others */
    Strings left_out; /* tensors of the file that are no part of the network */
    HubFacts facts;
    Config *stored; /* the config that a file from Cohort carries, or NULL */
    /* Set by the caller: running statistics that the file lacks start at mean 0 and variance 1. */
    bool will_be_measured;

    /* From pretrained_configure on. */
    Config *config;
    Use use;
    int classes;            /* that they were for, if they came with a net */
    bool has_other_norm;    /* the user has replaced the norm that they had in a net */
    bool takes_more_bands;  /* data.channels, data.mean and data.std give way to such images */
    bool has_other_classes; /* see pretrained_compare_classes */
    bool leaves_norm_open;  /* it failed for want of the norm or its groups */
} Pretrained;

static inline void model_free(Model *model) { /* for SCOPED */
    registry_free(&model->registry);
}

/* A file, a hub folder, or a folder of cohort.save, whose example it checks. Call pretrained_free
 * whatever this returns. */
Status pretrained_read(Pretrained *pretrained, const char *path, Error *error);
void pretrained_free(Pretrained *pretrained);
/* Fails unless a folder of cohort.save gives the output in its example.safetensors. */
Status pretrained_check_example(Pretrained *pretrained, Error *error);

/* Fills in the keys that the config leaves to the weights. Fails if the model does not fit the
 * tensors, if they may compute something else here, or if neither the file nor the config says what
 * the norm, the mean or the std is. */
Status pretrained_configure(Config *config, Pretrained *pretrained, Use use, Error *error);
/* Two of its parts. The first gives the tensors the names of `net`, or if that is NULL those of the
 * built-in architectures. */
Status pretrained_name_tensors(Pretrained *pretrained, const Blueprint *net, Error *error);
Status pretrained_check_function(const Pretrained *pretrained, Error *error);
/* Whether the tensor belongs to one of the net's norms that follow the config. */
bool name_is_of_norm(const char *name, const Blueprint *net);

/* The weight of the model's first layer, or NULL. */
const Array *pretrained_stem(const Pretrained *pretrained);
/* Whether model.reset names the classifier. */
bool pretrained_head_is_reset(const Pretrained *pretrained, const Config *config);
/* The classifier's outputs, or 0 if there is none. */
int pretrained_outputs(const Pretrained *pretrained);
/* Turns a classifier with the one output z into one with the logits 0 and z, whose softmax gives
 * the second class the probability sigmoid(z). */
void pretrained_make_binary(Pretrained *pretrained);

/* Notes whether the classifier was trained for other classes than those of the data. Call it before
 * the model is declared: it lets the weights' own net have that many outputs. */
void pretrained_compare_classes(Pretrained *pretrained, const Data *data, Release began_with);

/* Gives a declared model the weights as they are, but for a stem that is adapted to its input. */
Status pretrained_fill(Model *model, Pretrained *pretrained, Error *error);
/* For model.init, once the model is declared: adds the head to model.reset if the file's classifier
 * is for other classes, and then, unless `use` is USE_TO_PLAN, gives the model its weights. */
Status pretrained_load(Model *model, Config *config, Pretrained *pretrained, Use use, Error *error);
