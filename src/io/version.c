#include "io/version.h"

#include <stdio.h>
#include <string.h>

static const char *const NAMES[RELEASE_COUNT] = {COHORT_VERSION, "0.2.0", "0.1.0"};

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
    /* A stored config lists every key, and data.background came with 0.2. */
    return strstr(text, "\n  background: ") ? RELEASE_0_2 : RELEASE_0_1;
}
