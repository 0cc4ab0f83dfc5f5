#include "core/norm.h"

#include <math.h>
#include <stdio.h>

static int one_channel(const NormSettings *settings, int channels) {
    (void)settings, (void)channels;
    return 1;
}

static int all_channels(const NormSettings *settings, int channels) {
    (void)settings;
    return channels;
}

static int group_channels(const NormSettings *settings, int channels) {
    if (settings->groups)
        return channels / settings->groups;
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
                   .spans_devices = true, .has_buffers = true, .centres = true},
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

const char *norm_type_names(int index) {
    return index < COUNT_OF(KINDS) ? KINDS[index].names : NULL;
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

Status norm_choose_set(int *set_channels, const NormSettings *settings, const char *layer,
                       Shape shape, int norm_batch, Error *error) {
    const NormKind *kind = norm_kind(settings->type);
    if (settings->type == NORM_GROUP && settings->groups &&
        (settings->groups < 0 || shape.channels % settings->groups))
        return refuse_groups(settings->groups, layer, shape.channels, error);
    *set_channels = kind->set_channels(settings, shape.channels);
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

void renorm_correction(double *r, double *d, const NormSettings *settings, double progress,
                       Moments batch, Moments stored) {
    /* Ioffe's schedule, as shares of the run: plain BatchNorm for the first 4%. */
    double rmax = 1 + (settings->rmax - 1) * clip((progress - 0.04) / (0.31 - 0.04), 0, 1);
    double dmax = settings->dmax * clip((progress - 0.04) / (0.19 - 0.04), 0, 1);
    double deviation = sqrt(stored.variance + settings->eps);
    *r = clip(sqrt(batch.variance + settings->eps) / deviation, 1 / rmax, rmax);
    *d = clip((batch.mean - stored.mean) / deviation, -dmax, dmax);
}

double running_variance_sample(const NormSettings *settings, double variance, double size) {
    return settings->type == NORM_RENORM ? sqrt(variance + settings->eps)
                                         : variance * size / (size - 1);
}

double running_weight(BatchWeight weight, double momentum) {
    return weight.share * momentum * pow(1 - momentum, weight.later_micro_batches);
}

void running_update(Registry *registry, const double *batch_statistics, int micro_batches) {
    double *values = registry->weights.buffers;
    for (int t = 0; t < registry->count; t++) {
        const Tensor *tensor = registry->tensors[t];
        if (tensor->role == ROLE_PARAMETER || tensor->frozen)
            continue;
        double keep = pow(1 - tensor->momentum, micro_batches);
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
