/* A report's tables, for a CSV or for a page. They live in the arena. */
#pragma once

#include "study/report/data.h"

typedef struct {
    const char *heading, *text; /* NULL if the cell is empty */
    bool is_number;
} Cell;

typedef struct {
    Cell *items;
    int count;
    bool is_csv;
    /* What its cells are about. */
    const ReportData *data;
    const ReportRun *run; /* or the first of the seeds */
    const SummaryRow *seeds;
} Row;

typedef LIST(Row) Table; /* every row has the same columns, in the same order */

static inline int decimals_of(const ScoreColumn *score, double number) { /* on a page */
    bool is_small = score->has_any_size && number > 0 && number < 0.1;
    return is_percentage(score) ? 2 : 3 + (is_small ? (int)-log10(number) : 0);
}

/* A column has its `name` in a CSV. On a page it has its `title`, or for NULL the name in words. */
void add_text(Row *row, const char *name, const char *title, const char *text);
/* `decimals` are for a page. A CSV has ten digits. */
void add_number(Row *row, const char *name, const char *title, int decimals, double number);
/* In the name and the title, # stands for the score's own. */
void add_score(Row *row, const ScoreColumn *score, const char *name, const char *title,
               double number);
/* "mean ± std" on a page, and NAME_mean and NAME_std in a CSV. */
void add_spread(Row *row, const ScoreColumn *score, const char *name, const char *title,
                Spread spread);

Status table_write_csv(Table table, const char *path, Error *error);
/* Leaves out the columns that have no values. */
void put_table(FILE *html, Table table);

/* One of a report's tables. */
typedef struct {
    const char *heading, *note; /* on the page, as HTML; NULL for a CSV */
    enum { FOR_EACH_RUN, FOR_EACH_SUMMARY_ROW } rows;
    void (*columns[12])(Row *row); /* each adds some; the list ends with NULL */
} TablePlan;

extern const TablePlan RESULTS_CSV, SUMMARY_CSV, TRAINING_TABLE, DIFFERING_KEYS, RUNS_TABLE,
    SUMMARY_TABLE, CROSS_VALIDATION, AGAINST_BASELINE;

Table table_of(const ReportData *data, const TablePlan *plan);
/* The best, and the final or latest, of a report's one run. */
Table table_of_evaluations(const ReportData *data);
