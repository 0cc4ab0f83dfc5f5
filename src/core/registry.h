/* The one list of a model's named tensors. It drives the optimiser, the sums across ranks,
 * checkpoints, import and export. */
#pragma once

#include "core/array.h"

typedef enum { ROLE_PARAMETER, ROLE_MEAN, ROLE_VARIANCE, ROLE_COUNTER } Role;

typedef struct {
    double constant, normal, uniform; /* constant + N(0, normal²) + U(±uniform) */
    double dct;                       /* or, for a convolution, this multiple of the cosine basis */
} Initializer;

typedef struct {
    char *name; /* as in PyTorch's state_dict */
    Role role;
    int rank, shape[MAX_RANK]; /* PyTorch's ndim and shape */
    /* For the weight of a convolution, kernel height × width; otherwise 0. PyTorch stores such a
     * weight as [out][in][taps], and Cohort as [taps][in][out]. */
    int taps;
    Initializer initial;
    bool frozen;
    bool slow;           /* learns at a tenth of the rate, as Fixup's scalars do */
    bool pretrained;     /* it came from model.init */
    double momentum;     /* of a running statistic */
    double renorm_eps;   /* not 0 in Renorm's running_var, where σ = sqrt(var + eps) is averaged */
    size_t size, offset; /* its numel(), and where it begins in one of the arrays of Weights */
} Tensor;

/* A value for every tensor. Buffers are few and only scalar code reads them, so they are kept as
 * doubles: that holds a counter exactly. Statistics are rounded to `real`, as files have them. */
typedef struct {
    real *parameters;
    double *buffers;
} Weights;

typedef struct {
    Tensor **tensors;
    int count;
    Strings freeze; /* model.freeze: tensors whose names begin with one of these are frozen */
    /* Trainable parameters come first in Weights.parameters, in the order of their layers. */
    size_t trainable_size, parameter_size, buffer_size;
    Weights weights;
    real *gradients; /* [trainable_size], while training */
} Registry;

/* The tensor "LAYER.NAME" (or NAME, for an empty LAYER), added unless an earlier net did so. */
Tensor *registry_declare(Registry *registry, const char *layer, Tensor tensor);
Tensor *registry_find(const Registry *registry, const char *name);
/* Gives every tensor its offset, after the last has been declared. */
void registry_lay_out(Registry *registry);
void registry_free(Registry *registry);

/* Zeros. */
Weights weights_create(const Registry *registry);
Weights weights_copy(const Registry *registry, Weights weights);
void weights_free(Weights *weights);

/* Whether `prefix` is whole dotted components at the start of `name`. */
bool name_has_prefix(const char *name, const char *prefix);
bool name_has_any_prefix(const char *name, const Strings *prefixes);

static inline bool tensor_is_trainable(const Tensor *tensor) {
    return tensor && tensor->role == ROLE_PARAMETER && !tensor->frozen;
}

/* Its values depend on the seed and its name alone. */
void tensor_initialize(const Tensor *tensor, Weights weights, uint32_t seed);
bool tensor_is_finite(const Tensor *tensor, Weights weights);
/* To and from PyTorch's order. The array has the tensor's size. */
Array tensor_to_array(const Tensor *tensor, Weights weights);
void tensor_from_array(const Tensor *tensor, Weights weights, const Array *array);
