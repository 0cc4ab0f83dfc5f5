#include "infer/evaluate.h"
