#include "data/scale.h"
