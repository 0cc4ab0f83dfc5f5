/* What a report is made from, and its tables. A table is a JSON array of objects with the same
 * keys; a value that does not exist is null. */
#pragma once

#include "core/error.h"
#include "core/types.h"

#include <jansson.h>

typedef struct {
    /* sweep.json, or the like for one run. Each of its "runs" has gained a "result". */
    json_t *plan;
    json_t *axes, *runs; /* parts of the plan */
    json_t *events;      /* of one run: its metrics. NULL in a sweep */
    char *config;        /* of one run */
} ReportData;

/* Call report_data_free whatever this returns. */
Status report_data_read(ReportData *data, const char *dir, Error *error);
void report_data_free(ReportData *data);

/* A row for each run. */
json_t *report_results(const ReportData *data);
/* A row for each combination of settings and each kind of statistics, over the seeds. */
json_t *report_summary(const ReportData *data);

/* Lists of the rows that have the same value in `column`, in order, keyed by that value as JSON. */
json_t *split_by(const json_t *rows, const char *column);

Status report_write_csv(json_t *table, const char *path, Error *error);

/* Whether `object` has this text under `key`. */
bool has_text(const json_t *object, const char *key, const char *text);
bool list_has(const json_t *list, const json_t *value);
