/* Tables, figures and a page for a run, a sweep or several runs, finished or not. See
 * docs/reports.md. */
#pragma once

#include "base/error.h"
#include "base/types.h"
#include "dist/world.h"

enum { SWEEP_FORMAT_VERSION = 1 }; /* of sweep.json, which a sweep writes and a report reads */
#define SWEEP_RUN_NAME "*+seed-+([0-9])" /* matches the folder of a sweep's run */

typedef struct {
    Strings dirs;             /* runs, sweeps, or folders of them */
    const char *out;          /* NULL: the usual place */
    World *world;             /* to score one run's validation set in; NULL leaves that out */
    const Strings *overrides; /* of that run's config; or NULL */
} ReportRequest;

/* The folder that it writes into. */
const char *report_folder(const ReportRequest *request);
/* Writes results.csv, summary.csv, report.html and the figures. */
Status report_create(const ReportRequest *request, Error *error);
/* Fails now, before any training, if a sweep's report would replace a file of the user's. */
Status report_claim_for_sweep(const char *dir, Error *error);
/* Whether a report has been written into the folder. */
bool folder_has_report(const char *dir);
