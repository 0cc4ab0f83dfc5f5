/* How `pack` and `preview` know their own earlier files. */
#pragma once

#include "io/outputs.h"

extern const OutputKind PACKED_OUTPUT, PREVIEW_OUTPUT;
