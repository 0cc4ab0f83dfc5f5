#pragma once

#include "tasks/task.h"
