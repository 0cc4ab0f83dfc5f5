#include "core/norm.h"

#include <math.h>
#include <stdio.h>

static int one_channel(const NormConfig *config, int channels) {
    (void)config, (void)channels;
    return 1;
}

static int all_channels(const NormConfig *config, int channels) {
    (void)config;
    return channels;
}

static int group_channels(const NormConfig *config, int channels) {
    if (config->groups)
        return channels / config->groups;
    int groups = max_int(1, min_int(32, channels / 2));
    while (channels % groups)
        groups--;
    return channels / groups;
}

/* LayerNorm and RMSNorm take their statistics over all channels and pixels of an example, as
 * nn.GroupNorm(1, C) does, and have a γ for each channel. */
static const NormKind KINDS[] = {
    [NORM_BATCH] = {"batch bn batchnorm batchnorm1d batchnorm2d", one_channel,
                    .pools_examples = true, .has_buffers = true, .centres = true},
    [NORM_SYNC] = {"sync syncbn syncbatchnorm", one_channel, .pools_examples = true,
                   .has_buffers = true, .centres = true},
    [NORM_GROUP] = {"group gn groupnorm", group_channels, .centres = true},
    [NORM_LAYER] = {"layer ln layernorm", all_channels, .centres = true},
    [NORM_INSTANCE] = {"instance in instancenorm instancenorm2d", one_channel, .centres = true},
    [NORM_RMS] = {"rms rmsnorm", all_channels, .lacks_beta = true},
    [NORM_RENORM] = {"renorm brn batchrenorm", one_channel, .pools_examples = true,
                     .has_buffers = true, .centres = true},
    [NORM_FRN] = {"frn filterresponsenorm", one_channel, .has_tau = true},
    [NORM_FROZEN] = {"frozen frozenbn frozenbatchnorm frozenbatchnorm2d", .has_buffers = true,
                     .centres = true},
    [NORM_NONE] = {.names = "none fixup"},
};

const NormKind *norm_kind(NormType type) {
    return &KINDS[type];
}

double norm_default_eps(NormType type) {
    return type == NORM_RMS || type == NORM_FRN ? 1e-6 : 1e-5;
}

NormConfig norm_of_decoder(const NormConfig *config) {
    NormConfig decoder = *config;
    if (config->decoder)
        decoder.type = config->decoder - 1;
    if (config->eps == norm_default_eps(config->type))
        decoder.eps = norm_default_eps(decoder.type);
    return decoder;
}

bool norm_is_used(const NormConfig *config, NormType type) {
    return config->type == type || norm_of_decoder(config).type == type;
}

static int precedence(NormType type) {
    return (type != NORM_NONE) + KINDS[type].has_buffers + KINDS[type].pools_examples +
           (type == NORM_SYNC);
}

NormType norm_leading(const NormConfig *config) {
    NormType decoder = norm_of_decoder(config).type;
    return precedence(decoder) > precedence(config->type) ? decoder : config->type;
}

const char *norm_type_names(int index) {
    return index < COUNT_OF(KINDS) ? KINDS[index].names : NULL;
}

const char *running_stats_names(int index) {
    static const char *const NAMES[] = {"mean", "first", NULL};
    return NAMES[index];
}

static Status refuse_groups(int groups, const char *layer, int channels, Error *error) {
    char counts[512] = "1";
    for (int count = 2, length = 1; count <= channels && length < 500; count++)
        if (channels % count == 0)
            length += snprintf(counts + length, sizeof counts - length, ", %d", count);
    return BAD_INPUT(error,
                     "norm.groups is %d, which does not divide the %d channels of %s; use auto, or "
                     "one of %s",
                     max_int(groups, 0), channels, layer, counts);
}

Status norm_choose_set(int *set_channels, const NormConfig *config, const char *layer, Shape shape,
                       int norm_batch, Error *error) {
    const NormKind *kind = norm_kind(config->type);
    if (config->type == NORM_GROUP && config->groups &&
        (config->groups < 0 || shape.channels % config->groups))
        return refuse_groups(config->groups, layer, shape.channels, error);
    *set_channels = kind->set_channels(config, shape.channels);
    if (shape_size((Shape){shape.height, shape.width, *set_channels}) != 1 ||
        (kind->pools_examples && norm_batch != 1))
        return STATUS_OK;
    return BAD_INPUT(
        error, "%s would take its statistics from a single value, as its input is 1×1; %s", layer,
        kind->pools_examples
            ? "raise batch.per_device, or use norm.type=sync over several devices"
            : "use larger images, or a norm over more channels such as norm.type=layer");
}

Moments moments_of(double mean, double mean_square) {
    double variance = mean_square - mean * mean;
    return (Moments){mean, variance < 0 ? 0 : variance}; /* fmax would hide a NaN */
}

Moments blend(Moments a, Moments b, double share) {
    return (Moments){share * a.mean + (1 - share) * b.mean,
                     share * a.variance + (1 - share) * b.variance};
}

static double clip(double value, double low, double high) {
    return fmin(fmax(value, low), high);
}

void renorm_correction(double *r, double *d, const NormConfig *config, double progress,
                       Moments batch, Moments stored) {
    /* Ioffe's schedule, as shares of the run: plain BatchNorm for the first 4%. */
    double rmax = 1 + (config->rmax - 1) * clip((progress - 0.04) / (0.31 - 0.04), 0, 1);
    double dmax = config->dmax * clip((progress - 0.04) / (0.19 - 0.04), 0, 1);
    double deviation = sqrt(stored.variance + config->eps);
    *r = clip(sqrt(batch.variance + config->eps) / deviation, 1 / rmax, rmax);
    *d = clip((batch.mean - stored.mean) / deviation, -dmax, dmax);
}

double running_variance_sample(const NormConfig *config, double variance, double size) {
    return config->type == NORM_RENORM ? sqrt(variance + config->eps)
                                       : variance * size / (size - 1);
}

double running_weight(const NormConfig *config, int micro_batch, int micro_batches, int index,
                      int count) {
    double share = config->running_stats == RUNNING_MEAN ? 1.0 / count : index == 0;
    return share * config->momentum * pow(1 - config->momentum, micro_batches - 1 - micro_batch);
}

void running_update(Registry *registry, const NormConfig *config, const double *batch_statistics,
                    int micro_batches) {
    double keep = pow(1 - config->momentum, micro_batches), *values = registry->weights.buffers;
    for (int t = 0; t < registry->count; t++) {
        const Tensor *tensor = registry->tensors[t];
        if (tensor->role == ROLE_PARAMETER || tensor->frozen)
            continue;
        for (size_t i = tensor->offset; i < tensor->offset + tensor->size; i++)
            if (tensor->role == ROLE_COUNTER) {
                values[i] += micro_batches;
            } else if (tensor->renorm_eps) {
                double deviation =
                    keep * sqrt(values[i] + tensor->renorm_eps) + batch_statistics[i];
                double variance = deviation * deviation - tensor->renorm_eps;
                values[i] = variance < 0 ? 0 : (real)variance;
            } else {
                values[i] = (real)(keep * values[i] + batch_statistics[i]);
            }
    }
}
