#include "infer/trained.h"
