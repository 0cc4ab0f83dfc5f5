#include "run/train.h"
