#include "data/index/index.h"
