/* Tables, figures and a page for a run or a sweep, finished or not. See docs/reports.md. */
#pragma once

#include "core/error.h"

enum { SWEEP_FORMAT_VERSION = 1 }; /* of sweep.json, which a sweep writes and a report reads */

/* Writes results.csv, summary.csv, report.html and the figures into the run's or sweep's folder. */
Status report_write(const char *dir, Error *error);
