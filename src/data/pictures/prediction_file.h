#include "data/pictures/picture.h"
