#pragma once

#include "core/types.h"

/* Choice 0 is `auto`. */
ChoiceNames kernel_set_names;
