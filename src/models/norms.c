#include "models/norms.h"

const char *running_stats_names(int index) {
    static const char *const NAMES[] = {"mean", "first", NULL};
    return NAMES[index];
}

NormSettings norm_settings(const NormConfig *config, NormType type) {
    double eps =
        config->eps == norm_default_eps(config->type) ? norm_default_eps(type) : config->eps;
    return (NormSettings){type, config->groups, eps, config->momentum, config->rmax, config->dmax};
}

NormType norm_of_decoder(const NormConfig *config) {
    return config->decoder ? (NormType)(config->decoder - 1) : config->type;
}

bool norm_is_used(const NormConfig *config, NormType type) {
    return config->type == type || norm_of_decoder(config) == type;
}

static int precedence(NormType type) {
    const NormKind *kind = norm_kind(type);
    return (type != NORM_NONE) + kind->has_buffers + kind->pools_examples + kind->spans_devices;
}

NormType norm_leading(const NormConfig *config) {
    NormType decoder = norm_of_decoder(config);
    return precedence(decoder) > precedence(config->type) ? decoder : config->type;
}
