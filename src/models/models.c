#include "models/models.h"

const char *architecture_names(int index) {
    static const char *const NAMES[] = {
        "resnet8",  "resnet14", "resnet20", "resnet32",  "resnet44",  "resnet56", "resnet110",
        "resnet18", "resnet34", "resnet50", "resnet101", "resnet152", "mlp",      NULL};
    return NAMES[index];
}
