/* Which panel a line goes in, and how it looks. */
#include "config/spelling.h"
#include "core/memory.h"
#include "core/norm.h"
#include "io/text.h"
#include "study/report/figures/figure.h"

#include <stdlib.h>
#include <string.h>

enum { USUAL_LINES = 6, MOST_LINES = 8, MOST_PANELS = 24 }; /* the first two are of one panel */

/* gnuplot's markers. The number before a filled one is its outline. */
enum { PLUS = 1, CROSS, STAR, SQUARE = 5, DOT = 7, UP = 9, DOWN = 11, DIAMOND = 13, PENTAGON = 15 };

typedef struct {
    const char *colour;
    int marker;
} Look;

/* Okabe and Ito's colours, and three of Tol's, which colour-blind readers tell apart. */
static const Look NORM_LOOKS[] = {
    [NORM_BATCH] = {"0072B2", DOT},  [NORM_SYNC] = {"D55E00", SQUARE},
    [NORM_GROUP] = {"009E73", UP},   [NORM_RENORM] = {"CC79A7", DIAMOND},
    [NORM_FRN] = {"E69F00", DOWN},   [NORM_NONE] = {"000000", PENTAGON},
    [NORM_LAYER] = {"56B4E9", PLUS}, [NORM_INSTANCE] = {"882255", CROSS},
    [NORM_RMS] = {"999933", STAR},   [NORM_FROZEN] = {"332288", PENTAGON - 1},
};
_Static_assert(COUNT_OF(NORM_LOOKS) == NORM_NONE + 1, "each norm needs a look");

static const Look OTHER_LOOKS[MOST_LINES] = {
    {"0072B2", DOT},  {"D55E00", SQUARE},   {"009E73", UP},   {"CC79A7", DIAMOND},
    {"E69F00", DOWN}, {"000000", PENTAGON}, {"56B4E9", PLUS}, {"882255", CROSS}};
static const char *const DASHES[] = {"solid", "(10,5)", "(2,4)", "(12,4,2,4)", "(5,8)", "(20,5)"};

/* Or -1. */
static int norm_of(const Series *series) {
    const char *name = text_at(series->settings, "norm.type");
    return name ? choice_find(norm_type_names, name) : -1;
}

/* Several lines of one norm keep its colour and marker, and differ in dash, filling and size. */
static Style style_of(int norm, int variant) {
    Look look = norm < 0 ? OTHER_LOOKS[variant % MOST_LINES] : NORM_LOOKS[norm];
    Style style = {look.colour, DASHES[0], look.marker, 0.75};
    if (norm < 0) {
        style.dash = DASHES[variant / MOST_LINES % COUNT_OF(DASHES)];
        return style;
    }
    style.dash = DASHES[variant % COUNT_OF(DASHES)];
    style.marker -= variant % 2 && look.marker > STAR && look.marker % 2;
    style.marker_size += 0.3 * (variant / 2 % 3 == 1) - 0.25 * (variant / 2 % 3 == 2);
    return style;
}

/* Colour stands for the norm, unless all the lines have the same one and need it to differ.
 * Where `panels_repeat`, a label looks the same in all of them. */
static void choose_styles(Figure *figure, bool panels_repeat) {
    bool by_norm = figure->count == 1;
    for (int i = 1; i < figure->count; i++)
        by_norm |= norm_of(&figure->series[i]) != norm_of(&figure->series[0]);
    for (int i = 0; i < figure->count; i++) {
        Series *series = &figure->series[i];
        int norm = by_norm ? norm_of(series) : -1;
        Strings labels = {0};
        for (const Series *other = figure->series; other <= series; other++)
            if ((panels_repeat || other->panel == series->panel) &&
                (!by_norm || norm_of(other) == norm) && strings_find(&labels, other->label) < 0)
                strings_append(&labels, other->label);
        series->style = style_of(norm, strings_find(&labels, series->label));
        strings_free(&labels);
    }
}

/* How many panels there are with one for each value of the key; 0 if they would be lopsided. */
static size_t count_panels(const json_t *lines, const char *key) {
    json_t *parts = split_by(lines, key), *part;
    size_t count = json_object_get(parts, "null") ? 0 : json_object_size(parts);
    size_t fewest = SIZE_MAX, most = 0;
    const char *value;
    json_object_foreach (parts, value, part) {
        fewest = json_array_size(part) < fewest ? json_array_size(part) : fewest;
        most = json_array_size(part) > most ? json_array_size(part) : most;
    }
    json_decref(parts);
    return fewest >= 2 && 2 * fewest >= most && most <= MOST_LINES ? count : 0;
}

/* The key that gives the fewest panels, or NULL. Norms stay together, to be compared. */
static json_t *choose_panel_key(const Figure *figure) {
    json_t *lines = json_array(), *value;
    for (int i = 0; i < figure->count; i++)
        json_array_append(lines, figure->series[i].settings);
    const char *best = NULL, *key;
    size_t fewest = SIZE_MAX;
    json_object_foreach (figure->series[0].settings, key, value) {
        size_t count = strcmp(key, "norm.type") ? count_panels(lines, key) : 0;
        if (count > 1 && count < fewest) {
            best = key;
            fewest = count;
        }
    }
    json_decref(lines);
    return best ? json_string(best) : NULL;
}

/* Moves the key from the series' label to its panel's title. */
static void place_by_key(Figure *figure, Series *series, const char *key, const ReportData *data) {
    json_t *own = json_pack("{s:O}", key, json_object_get(series->settings, key));
    json_t *rest = json_copy(series->settings);
    json_object_del(rest, key);
    char *title = settings_in_words(own, data->runs);
    if (strings_find(&figure->panels, title) < 0)
        strings_append(&figure->panels, title);
    series->panel = strings_find(&figure->panels, title);
    series->label = settings_in_words(rest, data->runs);
    free(title);
    json_decref(own);
    json_decref(rest);
}

static void place_in_order(Figure *figure, const ReportData *data) {
    int panels = figure->rows_are_series ? 1 : divide_up(figure->count, USUAL_LINES);
    for (int panel = 0; panel < panels; panel++) {
        strings_append(&figure->panels, "");
        for (int i = share_start(figure->count, panel, panels);
             i < share_start(figure->count, panel + 1, panels); i++) {
            figure->series[i].panel = panel;
            figure->series[i].label = settings_in_words(figure->series[i].settings, data->runs);
        }
    }
}

/* Leaves out series and panels without points, and panels past the limit. */
static void drop_undrawn(Figure *figure) {
    Strings titles = {0};
    int *renumbered = allocate(figure->panels.count, sizeof(int)), kept = 0, all = 0; /* from 1 */
    for (int i = 0; i < figure->count; i++) {
        Series series = figure->series[i];
        int *number = &renumbered[series.panel];
        all += series.count > 0;
        if (series.count && !*number && titles.count < MOST_PANELS) {
            strings_append(&titles, figure->panels.items[series.panel]);
            *number = titles.count;
        }
        series.panel = *number - 1;
        if (series.count && *number)
            figure->series[kept++] = series;
        else
            series_free(&series);
    }
    figure->count = kept;
    strings_free(&figure->panels);
    figure->panels = titles;
    free(renumbered);
    if (kept < all)
        text_append(&figure->caption, " Only %d of the %d lines fit; the tables have them all.",
                    kept, all);
}

void figure_arrange(Figure *figure, const ReportData *data) {
    bool is_crowded = figure->count > USUAL_LINES && !figure->rows_are_series;
    json_t *key = is_crowded ? choose_panel_key(figure) : NULL;
    for (int i = 0; key && i < figure->count; i++)
        place_by_key(figure, &figure->series[i], json_string_value(key), data);
    if (!key)
        place_in_order(figure, data);
    for (int i = 0; figure->count > 1 && i < figure->count; i++)
        if (!*figure->series[i].label)
            text_append(&figure->series[i].label, "others");
    choose_styles(figure, key != NULL);
    drop_undrawn(figure);
    json_decref(key);
}
