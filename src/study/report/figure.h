/* A report's figures: what they show, and their drawing by gnuplot. */
#pragma once

#include "study/report/data.h"

#include <stdio.h>

typedef struct {
    double x, y, spread; /* x is an index where the axis has categories */
} Point;

typedef struct {
    char *label;
    Point *points;
    int count;
    bool is_curve; /* too many points to mark */
} Series;

typedef enum { AXIS_LINEAR, AXIS_SIZES, AXIS_CATEGORIES } AxisKind;

typedef struct {
    const char *name; /* of its files */
    const char *caption, *x_label, *y_label;
    AxisKind x_kind;
    Strings categories;
    bool y_may_be_log; /* where one value would otherwise flatten the rest */
    Series *series;
    int count;
    char *svg; /* once drawn */
} Figure;

enum { MAX_FIGURES = 3 };
/* These fill zeroed figures. One that has nothing to show is left without series. */
void run_figures(Figure *figures, const ReportData *data);
void sweep_figures(Figure *figures, const ReportData *data, json_t *summary);

/* Adds a new point to the series of that label, started if need be, and returns the series. */
Series *figure_add(Figure *figure, const char *label, Point point);
/* Adds ", precise statistics" to a label, unless they are the usual ones. */
void label_add_statistics(char **label, const json_t *scores);
void figure_free(Figure *figure);

/* The gnuplot script that prints the figure as "svg" or "pdf". */
void figure_script(FILE *script, const Figure *figure, const char *format);
/* Writes DIR/NAME.svg and .pdf, or removes them if the figure is empty. Without gnuplot it
 * succeeds, and `svg` stays NULL. */
Status figure_draw(Figure *figure, const char *dir, Error *error);

/* report.html, with the figures that were drawn. */
Status report_write_page(const ReportData *data, json_t *results, json_t *summary,
                         const Figure *figures, const char *path, Error *error);
