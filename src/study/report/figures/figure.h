/* A report's figures: what they show, and their drawing by gnuplot. They live in the arena. */
#pragma once

#include "study/report/data.h"

typedef struct {
    unsigned colour; /* 0xRRGGBB */
    int marker;      /* this and the dash as gnuplot spells them */
    const char *dash;
} Style;

typedef struct {
    Settings settings; /* that tell it from the others: see settings_in_words */
    Points points;     /* x is an index where the axis has categories */
    bool unmarked;
    /* From figure_arrange. */
    const char *label;
    int panel;
    Style style;
} Line;

typedef LIST(Line) Lines;

typedef enum { AXIS_EPOCHS, AXIS_SIZES, AXIS_CATEGORIES } AxisKind;

typedef struct {
    const char *name; /* of its files */
    const char *caption, *x_label, *y_label;
    AxisKind x_kind;
    Texts categories;
    bool has_row_for_each_point; /* each category has one point, and names it in full */
    bool y_may_be_log;           /* where one value would otherwise flatten the rest */
    bool is_difference;          /* it has a line at 0 */
    double best_epoch;           /* has a line, if it is above 0 */
    Lines lines;                 /* none if it has nothing to show */
    Texts panels;                /* their titles, from figure_arrange */
    char *svg;                   /* once drawn */
} Figure;

typedef LIST(Figure) Figures;

Figures figures_of(ReportData *data);
/* Those of a sweep's final scores. This also shortens the names of the summary's rows. */
Figures sweep_figures(ReportData *data);

/* A sweep's figures show a score as an error where papers do. */
static inline double as_plotted(const ScoreColumn *score, double value) {
    return score->error_title ? 100 - value : value;
}
static inline const char *plotted_title(const ScoreColumn *score) {
    return score->error_title ? score->error_title : score->title;
}
/* "Validation top-1 error (%)" */
const char *axis_title(const char *set, const char *title, const ScoreColumn *score);

/* The line with those settings, started if need be. One that stays without points is not drawn,
 * but keeps its style from the others. */
Line *figure_line(Figure *figure, Settings settings);
/* Adds the point, unless the line has it. */
void line_add(Line *line, Point point);
/* Once it has its points: deals the lines out to panels, and gives each its label and style. */
void figure_arrange(Figure *figure, const ReportData *data);

/* Writes an "svg" or a "pdf", and gives its bytes too. Without gnuplot, they are NULL. */
Status figure_draw(char **bytes, const Figure *figure, const char *format, const char *path,
                   Error *error);
