/* A report's runs, summed up over their seeds. A cell is the runs that have the same settings. */
#pragma once

#include "study/report/data.h"
#include "study/report/table.h"

/* One cell, with one kind of statistics. */
typedef struct {
    ReportRuns runs;
    ReportRuns finished; /* with these statistics */
    const char *stats;   /* NULL if none of the runs has an evaluation */
    bool is_first_of_cell;
    int diverged, unfinished;
    Settings name; /* what sets it apart in a sweep's figures and tables; see sweep_figures */
} SummaryRow;

typedef struct {
    SummaryRow *rows;
    int count;
    const SummaryRow *baseline; /* the first row of the cell that report.baseline names, or NULL */
} Summary;

Summary summarize_runs(const ReportData *data);

/* Over the row's finished runs: of their final evaluation, and of their last training batches. */
Spread summary_score(const SummaryRow *row, const ScoreColumn *score);
Spread summary_training_score(const SummaryRow *row, const ScoreColumn *score);

/* The mean difference from the baseline and its 95% interval, or NaN with too few pairs. */
typedef struct {
    double pairs, mean, low, high;
} Difference;

Difference summary_difference(const SummaryRow *row, const SummaryRow *baseline,
                              const ScoreColumn *score);
