#include "base/student.h"
