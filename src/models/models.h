/* The architectures. */
#pragma once

#include "core/net.h"
#include "models/norms.h"

ChoiceNames architecture_names;

typedef enum { DECODER_NONE, DECODER_UNET } ModelDecoder;
ChoiceNames decoder_names;

typedef struct {
    int arch;
    const Blueprint *net; /* model.net, which stands in for `arch`; or NULL */
    int classes;          /* 0 until the data or the weights have told */
    Numbers blocks;       /* in each stage; empty: the architecture's own */
    double width;
    double dropout, drop_path; /* NaN leaves them to a net file's layers */
    bool preact, zero_init_residual, standardize_weights;
    char *init;
    Strings reset, freeze;
    ModelDecoder decoder;
    TaskKind task;
} ModelConfig;

char *model_title(const ModelConfig *config); /* "a U-Net on resnet18", in the arena */

bool model_is_resnet(const ModelConfig *config);
/* Whether it gives logits for each pixel. */
bool model_segments(const ModelConfig *config);
/* model.task, or what `auto` comes to. */
static inline TaskKind model_task(const ModelConfig *config) {
    return config->task ? config->task : model_segments(config) ? TASK_SEGMENT : TASK_CLASSIFY;
}
/* What a U-Net puts before its encoder's names, as segmentation_models_pytorch does. */
const char *model_encoder_prefix(const ModelConfig *config);
/* The prefix of the tensors that depend on the number of classes. */
const char *model_head_name(const ModelConfig *config);
/* The layer under that prefix that has them. */
const char *model_head_layer(const ModelConfig *config);

/* Whether that layer's weight and bias can scale and shift each output. */
bool model_ends_linearly(const ModelConfig *config);

/* model.net, or that of the built-in architecture. */
const Blueprint *model_blueprint(const ModelConfig *config, const NormConfig *norm);

/* A model's tensors, and the recipe for any net over them. The configs must outlive it. */
typedef struct {
    const ModelConfig *config;
    const NormConfig *norm;
    Shape input;
    int classes;
    Registry registry;
    const Blueprint *blueprint;
} Model;

/* Declares and lays out the tensors, but gives them no memory. Fails if the layers do not fit the
 * input, or a prefix matches nothing. Free the registry whatever it returns. */
Status model_declare(Model *model, const ModelConfig *config, const NormConfig *norm, Shape input,
                     int classes, Error *error);
/* The same before the data is known: the tensors' names, and most faults, do not depend on it. The
 * sketch keeps no blueprint. That of a net file has no tensors, as its shapes may need the data's.
 */
Status model_sketch(Model *model, const ModelConfig *config, const NormConfig *norm, Error *error);

/* Adds the model's layers to a new net. Call net_free whatever it returns. */
Status model_build(Model *model, Net *net, const NetSettings *settings, Error *error);

/* Once model.init is loaded: fails if a decoder with frozen norms got no weights from it. */
Status model_check_frozen_decoder(const Model *model, Error *error);

/* Whether its tensors fit an input of any height and width. */
bool model_takes_any_size(const Model *model);

/* The least momentum of any norm. */
double model_momentum(const ModelConfig *config, const NormConfig *norm);

/* As PyTorch counts them, frozen ones included. */
size_t model_parameter_count(const Model *model);
