#include "data/transforms/geometry.h"
