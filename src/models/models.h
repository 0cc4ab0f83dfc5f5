/* The architectures. */
#pragma once

#include "core/types.h"

ChoiceNames architecture_names;

typedef struct {
    int arch;
    int classes;    /* 0 until the data or the weights have told */
    Numbers blocks; /* in each stage; empty: the architecture's own */
    double width, dropout;
    bool preact, zero_init_residual;
    char *init;
    Strings reset, freeze;
} ModelConfig;
