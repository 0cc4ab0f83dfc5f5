/* A report's figures: what they show, and their drawing by gnuplot. They live in the arena. */
#pragma once

#include "study/report/summary.h"
#include "study/report/words.h"

#include <stdio.h>

typedef struct {
    double x, y, spread; /* x is an index where the axis has categories */
} Point;

typedef struct {
    unsigned colour;  /* 0xRRGGBB */
    const char *dash; /* this and the marker as gnuplot spells them */
    int marker;
} Style;

typedef struct {
    Settings settings; /* that tell it from the others: see settings_in_words */
    Point *points;     /* in the order of x */
    int count;
    bool unmarked; /* a plain line */
    /* From figure_arrange. */
    const char *label;
    int panel;
    Style style;
} Series;

typedef enum { AXIS_EPOCHS, AXIS_SIZES, AXIS_CATEGORIES } AxisKind;

typedef struct {
    const char *name; /* of its files */
    const char *caption, *x_label, *y_label;
    AxisKind x_kind;
    Texts categories;
    bool rows_are_series; /* each category has one point, and names it in full */
    bool y_may_be_log;    /* where one value would otherwise flatten the rest */
    bool is_difference;   /* it has a line at 0 */
    double best_epoch;    /* has a line, unless 0 */
    Series *series;
    int count;
    Texts panels; /* their titles, from figure_arrange */
    char *svg;    /* once drawn */
} Figure;

enum { MAX_FIGURES = 5, FIRST_CURVES = 3 }; /* the second is a place among a sweep's figures */
/* These fill zeroed figures. One that has nothing to show is left without series. */
void run_figures(Figure *figures, const ReportData *data);
void comparison_figures(Figure *figures, const ReportData *data);
/* This one also gives each row of the summary its name. */
void sweep_figures(Figure *figures, const ReportData *data, Summary summary);
/* A sweep's learning curves, once the rows have their names. */
void sweep_curves(Figure *figures, const ReportData *data, Summary summary);

/* A sweep's figures show a score as an error where papers do. */
static inline double as_plotted(const ScoreColumn *score, double value) {
    return score->error_title ? 100 - value : value;
}
/* " (%)", to follow a score's title on an axis; or "". */
static inline const char *axis_unit(const ScoreColumn *score) {
    return *score->unit ? arena_text(" (%s)", score->unit) : "";
}
static inline const char *plotted_title(const ScoreColumn *score) {
    return score->error_title ? score->error_title : score->title;
}

/* The series with those settings, started if need be. One that stays without points is not drawn,
 * but keeps its style from the others. */
Series *figure_series(Figure *figure, Settings settings);
/* Adds the point, unless the series has it. */
void series_add(Series *series, Point point);
/* Once it has its points: deals the series out to panels, and gives each its label and style. */
void figure_arrange(Figure *figure, const ReportData *data);

/* The gnuplot script that prints the figure as "svg" or "pdf". */
void figure_script(FILE *script, const Figure *figure, const char *format);
/* Writes DIR/NAME.svg and .pdf, or removes them if the figure is empty. Without gnuplot it
 * succeeds, and `svg` stays NULL. */
Status figure_draw(Figure *figure, const char *dir, Error *error);
