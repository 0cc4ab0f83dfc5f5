/* The table of the kinds of layer: what a net file may say of each, and how it is built. */
#pragma once

#include "core/layers/layers.h"
#include "models/models.h"

/* The state of turning a blueprint into a net. */
typedef struct {
    const Model *model;
    Layer **built;     /* for each spec so far, the layer that gives its output */
    const Spec *spec;  /* the one that is being built */
    const Spec *last;  /* the last one that its layer does the work of */
    int dropped_paths; /* the drop_path layers so far */
} Builder;

typedef struct {
    const char *names;
    /* Returns NULL after `misfit`. x is the output of the spec's first input. */
    Layer *(*build)(Builder *builder, const Spec *spec, Layer *x);
    const char *settings, *required; /* separated by spaces, or NULL */
    bool has_tensors;
    int most_inputs; /* 0 for one input; otherwise it takes from two to this many */
    Activation activation;
} KindInfo;

const KindInfo *kind_info(SpecKind kind);
ChoiceNames kind_names;
const char *kind_name(SpecKind kind); /* the usual spelling, in the arena */

/* Fails the net, with the file's line, the layer and its inputs' shapes before the text. */
Layer *misfit(const Builder *builder, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Whether a layer could have this output. If not, it calls misfit. */
bool output_fits(const Builder *builder, double height, double width, double channels);
/* The next spec, if it is of this kind and the only reader of the last one; or NULL. */
const Spec *sole_reader(const Builder *builder, SpecKind kind);
/* Takes over a residual addition and an activation that follow, for x's reader to do in its loop.
 */
Tail take_tail(Builder *builder, const Layer *x);
/* The same for an activation alone, after `skip`, which may be NULL, is added. */
Tail take_activation(Builder *builder, Layer *skip);
Tail activation_of(const Spec *spec);
