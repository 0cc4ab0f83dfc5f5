/* The units of a regression model's outputs. */
#pragma once

#include "core/array.h"
#include "data/data.h"

/* Changes the last layer, whose outputs were standardised as `from` says, so that they are as `to`
 * says. Only data.target_mean and data.target_std are read. */
void head_change_units(Arrays *arrays, const char *head, const DataConfig *from,
                       const DataConfig *to);
