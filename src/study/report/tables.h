/* The CSV tables, and the groups of columns that they share with the page's. */
#pragma once

#include "study/report/summary.h"

Table results_table(const ReportData *data);                  /* a row for each run */
Table summary_table(const ReportData *data, Summary summary); /* one for each of its rows */

#define SEED_COLUMN ((Column){"seed", .unit = UNIT_COUNT})
Column score_column(const ScoreColumn *score);

void add_axes(Row *row, const ReportData *data, const ReportRun *run);
void add_batch_sizes(Row *row, const ReportRun *run);
void add_progress(Row *row, const ReportRun *run, bool with_step);
void add_training_scores(Row *row, const ReportData *data, const ReportRun *run);
/* The kind of statistics and each score, from the fields whose names start with `prefix`. */
void add_scores(Row *row, const ReportData *data, const json_t *scores, const char *prefix);
void add_image_count(Row *row, const json_t *scores);
/* A score with a further kind of statistics. */
void add_further_score(Row *row, const ReportRun *run, const ScoreColumn *score, const char *stats);
/* `by` names the score that chose the best epoch. */
void add_best(Row *row, const ReportRun *run, const char *by);
void add_latest_epoch(Row *row, const ReportRun *run);
/* How many seeds ended in which way, and the spread of each score. */
void add_spreads(Row *row, const ReportData *data, const SummaryRow *seeds);
