#include "models/norms.h"

#include <math.h>

const char *running_stats_names(int index) {
    static const char *const NAMES[] = {"mean", "first", NULL};
    return NAMES[index];
}

NormSettings norm_settings(const NormConfig *config, const Spec *spec) {
    static const NormType FIXED[] = {[FIXED_GROUP] = NORM_GROUP, NORM_INSTANCE, NORM_FROZEN};
    NormType type = spec->type                               ? FIXED[spec->type]
                    : name_has_prefix(spec->name, "decoder") ? norm_of_decoder(config)
                                                             : config->type;
    /* A built-in model's config always has an eps. At its default, that follows the type. */
    bool is_default = !spec->blueprint->origin && config->eps == norm_default_eps(config->type);
    double eps = config->eps && !is_default ? config->eps : spec->eps;
    double momentum = isnan(config->momentum) ? spec->momentum : config->momentum;
    return (NormSettings){type,
                          config->groups && !spec->type ? config->groups : spec->num_groups,
                          eps ? eps : norm_default_eps(type),
                          isnan(momentum) ? DEFAULT_MOMENTUM : momentum,
                          config->rmax,
                          config->dmax,
                          .lacks_affine = !spec->affine};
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
