/* What the configs of earlier releases mean today. base/release.h lists the differences. */
#pragma once

#include "config/settings.h"

/* Rewrites the keys that a stored config of `release` sets, before they are applied. */
void migrate_settings(Settings *stored, Release release);
/* For a config that resumes `stored`: gives it the meaning that it had when that run began. */
void migrate_to_resume(Config *config, const Config *stored);
/* The same for a cell of a sweep that `release` began, which also keeps the names of its runs. */
void migrate_sweep_cell(Config *config, Release release);
