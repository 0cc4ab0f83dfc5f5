#include "core/norm.h"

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

static const NormKind KINDS[] = {
    [NORM_BATCH] = {"batch bn batchnorm batchnorm2d", one_channel, .pools_examples = true,
                    .has_buffers = true, .centres = true},
    [NORM_SYNC] = {"sync syncbn syncbatchnorm", one_channel, .pools_examples = true,
                   .has_buffers = true, .centres = true},
    [NORM_GROUP] = {"group gn groupnorm", group_channels, .centres = true},
    [NORM_LAYER] = {"layer ln layernorm", all_channels, .centres = true},
    [NORM_INSTANCE] = {"instance in instancenorm", one_channel, .centres = true},
    [NORM_RMS] = {"rms rmsnorm", all_channels, .centres = false},
    [NORM_RENORM] = {"renorm brn batchrenorm", one_channel, .pools_examples = true,
                     .has_buffers = true, .centres = true},
    [NORM_FROZEN] = {"frozen frozenbn frozenbatchnorm", .has_buffers = true, .centres = true},
    [NORM_NONE] = {.names = "none fixup"},
};

const NormKind *norm_kind(NormType type) {
    return &KINDS[type];
}

const char *norm_type_names(int index) {
    return index < COUNT_OF(KINDS) ? KINDS[index].names : NULL;
}

const char *running_stats_names(int index) {
    static const char *const NAMES[] = {"mean", "first", NULL};
    return NAMES[index];
}
