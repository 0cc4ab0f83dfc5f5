#include "core/optimizer.h"

const char *optimizer_type_names(int index) {
    static const char *const NAMES[] = {"sgd", "adamw", "lars", NULL};
    return NAMES[index];
}
