#include "io/run_state.h"
