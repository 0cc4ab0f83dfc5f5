#pragma once

#include "tasks/masks/logits.h"
