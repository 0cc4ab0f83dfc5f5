/* A table with typed columns, which can be written as CSV or as HTML. It lives in the arena. */
#pragma once

#include "study/report/data.h"

/* It decides how a page shows a number. A CSV always has ten digits. */
typedef enum {
    UNIT_TEXT,
    UNIT_COUNT,
    UNIT_EPOCHS,
    UNIT_SECONDS,
    UNIT_PERCENT,
    UNIT_POINTS, /* a difference of percentages, with its sign */
    UNIT_NONE,   /* such as a loss */
} Unit;

/* An empty cell has a NULL text and a number that is not finite. */
typedef struct {
    const char *name;  /* of its column in a CSV */
    const char *title; /* on a page; if NULL, the name in words */
    Unit unit;
    const char *text;
    double number, spread;
    bool has_spread; /* "mean ± std" on a page, and NAME_mean and NAME_std in a CSV */
} Cell;

typedef struct {
    Cell *items;
    int count;
    /* What its cells are about. */
    const ReportData *data;
    const ReportRun *run; /* or the first of the seeds */
    const SummaryRow *seeds;
    bool is_on_page;
} Row;

/* Every row has the same columns, in the same order. */
typedef struct {
    Row *items;
    int count;
} Table;

void add_text(Row *row, const char *name, const char *title, const char *text);
void add_number(Row *row, const char *name, const char *title, Unit unit, double number);
/* Under the score's own name and title. */
void add_score(Row *row, const ScoreColumn *score, double number);

Status table_write_csv(Table table, const char *path, Error *error);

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
