#include "exchange/units.h"

#include "base/arena.h"

void head_change_units(Arrays *arrays, const char *head, const DataConfig *from,
                       const DataConfig *to) {
    for (int is_bias = 0; is_bias < 2; is_bias++) {
        Array *array = arrays_find(arrays, arena_text("%s.%s", head, is_bias ? "bias" : "weight"));
        for (size_t i = 0; array && array->rank && i < array_size(array); i++) {
            int output = (int)(i / (array_size(array) / array->shape[0]));
            TargetScale old = target_scale(from, output), new = target_scale(to, output);
            if (old.std != new.std || old.mean != new.mean)
                array_set(array, i,
                          (array_get(array, i) * old.std + is_bias * (old.mean - new.mean)) /
                              new.std);
        }
    }
}
