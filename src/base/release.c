#include "base/release.h"

#include <stdio.h>
#include <string.h>

static const char *const NAMES[RELEASE_COUNT] = {COHORT_VERSION, "0.2.0", "0.1.0"};

const Legacy *legacy(Release release) {
    static const Legacy NONE = {0};
    /* A run of 0.1 that 0.2 has resumed looks like one of 0.2, so the two share their rules. */
    static const Legacy BEFORE_0_3 = {
        .rate = 0.1,
        .split_all_is_auto = true,
        .val_split_needs_val = true,
        .trusts_running_stats = true,
        .accepts_doubtful_data = true,
        .holds_out_by_position = true,
        .keeps_overlap = true,
        .plain_class_lists = true,
        .plain_bmp = true,
        .skips_gif = true,
        .may_read_as_0_1 = true,
        .takes_only_tensors = true,
        .has_no_history = true,
        .rounds_as_before = true,
        .sums_ignore_hosts = true,
        .average_keeps_start = true,
    };
    return release == RELEASE_CURRENT ? &NONE : &BEFORE_0_3;
}

const char *release_name(Release release) {
    return NAMES[release];
}

Release release_named(const char *name) {
    for (Release release = 0; release < RELEASE_COUNT; release++)
        if (strcmp(name, NAMES[release]) == 0)
            return release;
    return RELEASE_CURRENT;
}

Release release_of_config(const char *text) {
    char name[32];
    if (sscanf(text, "# Begun with Cohort %31s", name) == 1)
        return release_named(name);
    /* The first two releases stored no version. A stored config lists every key, and
     * data.background came with 0.2. */
    return strstr(text, "\n  background: ") ? RELEASE_0_2 : RELEASE_0_1;
}
