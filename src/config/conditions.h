/* When the keys that depend on others have an effect. */
#pragma once

#include "config/options.h"

extern const Condition WITH_RESNET, WITH_NORMED_RESNET, WITH_INIT, WITH_DECODER;
extern const Condition WITH_NORM, WITH_SYNC, WITH_GROUP, WITH_RENORM;
extern const Condition WITH_BATCH_STATISTICS, WITH_STORED_STATISTICS;
extern const Condition WITH_SYNTHETIC, WITH_BY_CLASS, WITH_SCALING, WITH_CUT, WITH_VAL_SET,
    WITH_HOLD_OUT, WITH_VALIDATION;
extern const Condition WITH_DECAY, WITH_STEP_SCHEDULE;
