/* A net as data: what a net file says, and what the built-in architectures produce. It knows no
 * shapes, so one blueprint serves every input size, mode and precision. docs/nets.md explains the
 * kinds and their settings. A blueprint lives in the arena. */
#pragma once

#include "base/types.h"

typedef enum {
    KIND_CONV,
    KIND_CONV_TRANSPOSE,
    KIND_LINEAR,
    KIND_NORM,
    KIND_LAYER_NORM,
    KIND_RELU,
    KIND_RELU6,
    KIND_LEAKY_RELU,
    KIND_SILU,
    KIND_GELU,
    KIND_HARDSWISH,
    KIND_SIGMOID,
    KIND_HARDSIGMOID,
    KIND_TANH,
    KIND_ADD,
    KIND_CONCAT,
    KIND_MULTIPLY,
    KIND_SCALE,
    KIND_SHIFT,
    KIND_NORMALIZE,
    KIND_MAX_POOL,
    KIND_AVG_POOL,
    KIND_ADAPTIVE_MAX_POOL,
    KIND_ADAPTIVE_AVG_POOL,
    KIND_RESIZE,
    KIND_PAD,
    KIND_FLATTEN,
    KIND_DROPOUT,
    KIND_DROPOUT2D,
    KIND_DROP_PATH,
    KIND_INPUT,  /* the first spec, which a file does not list */
    KIND_UNUSED, /* a tensor that no layer has */
} SpecKind;

typedef enum {
    INIT_PYTORCH,
    INIT_KAIMING_NORMAL,
    INIT_KAIMING_UNIFORM,
    INIT_XAVIER_UNIFORM,
    INIT_DCT
} Init;
typedef enum { FIXED_BY_CONFIG, FIXED_GROUP, FIXED_INSTANCE, FIXED_FROZEN } FixedNorm;
enum { CLASSES_OUT = 0 }; /* as out_channels: one for each class */

typedef struct Blueprint Blueprint;

/* One layer. */
typedef struct Spec {
    Blueprint *blueprint;
    SpecKind kind;
    const char *name;
    bool is_named; /* or else the name is made up from its kind and index */
    int index, line;
    struct Spec **inputs, *like;
    int input_count, readers;
    bool is_vector;      /* it is 1×1 for any image */
    bool has_fixed_size; /* its height and width do not depend on the image's */

    /* The settings, under the names that a file has for them. */
    int out_channels, groups, num_groups;
    Size kernel_size, stride, dilation, output_size, size;
    Numbers padding; /* empty: `same` */
    Numbers shape;   /* [0] if not given */
    Numbers output_padding, scale_factor, mean, std;
    bool bias, affine, slow, ceil_mode, count_include_pad, align_corners;
    double gain, negative_slope, p;
    double eps, momentum, value; /* 0, NaN and NaN if not given */
    Init init;
    FixedNorm type;
    int approximate, mode; /* 1 for `tanh` and for `bilinear` */
} Spec;

struct Blueprint {
    const char *name;   /* for titles */
    const char *origin; /* the file that has its lines, or NULL if it is built in */
    Spec **specs;       /* the input, then the layers in the order in which they run */
    int count;
    Spec *unused;
    int unused_count;
};

/* Every setting at its default. */
extern const Spec DEFAULT_SPEC;

/* Returns the input of a new blueprint. */
Spec *blueprint_begin(const char *name, const char *origin);
/* Appends a layer with the default settings. The name may be NULL. */
Spec *spec_add(Spec *input, SpecKind kind, const char *name);
void spec_add_input(Spec *spec, Spec *input);
/* The same as those two, for a layer without a name that has two inputs. */
Spec *spec_join(Spec *first, SpecKind kind, Spec *second);
/* Once all layers have their settings: works out `is_vector` and `has_fixed_size`. */
const Blueprint *blueprint_finish(Blueprint *blueprint);

/* The last layer with weights, or NULL. */
const Spec *blueprint_head(const Blueprint *blueprint);
int blueprint_count(const Blueprint *blueprint, SpecKind kind);
/* model.standardize_weights is for convolutions over a map, other than the head. */
bool spec_can_standardize(const Spec *spec);
bool blueprint_can_standardize(const Blueprint *blueprint);
/* Whether it has a norm that follows the config, under this prefix unless that is NULL. */
bool blueprint_has_norm(const Blueprint *blueprint, const char *prefix);
/* Whether its tensors fit an input of any height and width. */
bool blueprint_takes_any_size(const Blueprint *blueprint);

static inline const Spec *blueprint_output(const Blueprint *blueprint) {
    return blueprint->specs[blueprint->count - 1];
}

/* A list in the arena, such as NUMBERS(1, 1). */
Numbers numbers_in_arena(const double *values, int count);
#define NUMBERS(...) numbers_in_arena((double[]){__VA_ARGS__}, COUNT_OF(((double[]){__VA_ARGS__})))
