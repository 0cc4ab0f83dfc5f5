/* The version in what Cohort stores. */
#pragma once

#include "base/release.h"

const char *release_name(Release release); /* "0.2.0" */
/* Any name but an earlier release's is taken for the current one. */
Release release_named(const char *name);

/* A stored config starts with this line, filled with release_name. To YAML it is a comment. */
#define BEGAN_WITH_LINE "# Begun with Cohort %s\n"
/* The release that began the run whose stored config is `text`. */
Release release_of_config(const char *text);
