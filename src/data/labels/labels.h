#include "data/labels/classes.h"
