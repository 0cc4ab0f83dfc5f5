#include "tasks/masks/masks.h"
