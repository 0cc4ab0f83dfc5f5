#include "config/conditions.h"

#include <string.h>

/* Defines a condition from an expression in `config`. */
#define CONDITION(name, expression, text)            \
    static bool holds_##name(const Config *config) { \
        return expression;                           \
    }                                                \
    const Condition name = {holds_##name, text}

static bool is_resnet(const Config *config) {
    return strcmp(choice_name(architecture_names, config->model.arch).text, "mlp") != 0;
}

CONDITION(WITH_RESNET, is_resnet(config), "to a ResNet");
CONDITION(WITH_NORMED_RESNET, is_resnet(config) && config->norm.type != NORM_NONE,
          "to a ResNet whose `norm.type` is not `none`");
CONDITION(WITH_INIT, config->model.init != NULL, "with `model.init`");

CONDITION(WITH_DECODER, config->model.decoder || config_leaves_to_weights(config, "model.decoder"),
          "with `model.decoder`");

/* Beside a frozen encoder, a fresh decoder gets GroupNorm. */
static bool may_use_groups(const Config *config) {
    const NormConfig *norm = &config->norm;
    return norm_is_used(norm, NORM_GROUP) || config_leaves_to_weights(config, "norm.type") ||
           (holds_WITH_DECODER(config) && !norm->decoder && norm->type == NORM_FROZEN);
}

CONDITION(WITH_NORM, norm_leading(&config->norm) != NORM_NONE, "when `norm.type` is not `none`");
CONDITION(WITH_SYNC, norm_is_used(&config->norm, NORM_SYNC), "to the `sync` norm");
CONDITION(WITH_GROUP, may_use_groups(config), "to the `group` norm");
CONDITION(WITH_RENORM, norm_is_used(&config->norm, NORM_RENORM), "to the `renorm` norm");
CONDITION(WITH_BATCH_STATISTICS, norm_kind(norm_leading(&config->norm))->pools_examples,
          "to the `batch`, `sync` and `renorm` norms");
CONDITION(WITH_STORED_STATISTICS, norm_kind(norm_leading(&config->norm))->has_buffers,
          "to the `batch`, `sync`, `renorm` and `frozen` norms");

CONDITION(WITH_SYNTHETIC, is_synthetic(config->data.train) || is_synthetic(config->data.val),
          "to `synthetic` data");
CONDITION(WITH_BY_CLASS, config->data.order == ORDER_BY_CLASS, "with `data.order=by_class`");
CONDITION(WITH_SCALING,
          size_is_set(config->data.resize) || config_leaves_to_weights(config, "data.resize") ||
              augments(config->data.augment, AUGMENT_RESIZED_CROP) ||
              augments(config->data.augment, AUGMENT_SCALE),
          "with `data.resize`, `resized_crop` or `scale`");
CONDITION(WITH_CUT, size_is_set(config->data.size) || config_leaves_to_weights(config, "data.size"),
          "with `data.size`");
CONDITION(WITH_VAL_SET, config->data.val != NULL, "with `data.val`");
/* `pack` names its source outside the config. */
CONDITION(WITH_HOLD_OUT, config->data.val_fraction > 0 || !config->data.train,
          "with `data.val_fraction`, and to `pack`");
CONDITION(WITH_VALIDATION, config->data.val || config->data.val_fraction > 0,
          "with `data.val` or `data.val_fraction`");

CONDITION(WITH_DECAY, config->optim.weight_decay > 0, "when `optim.weight_decay` is above 0");
CONDITION(WITH_STEP_SCHEDULE, config->schedule.type == SCHEDULE_STEP, "with `schedule.type=step`");
