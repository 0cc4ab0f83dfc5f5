/* Which panel a line goes in, and how it looks. */
#include "base/memory.h"
#include "base/text.h"
#include "config/spelling.h"
#include "core/norm.h"
#include "study/report/figures/figure.h"

#include <stdlib.h>
#include <string.h>

enum { USUAL_LINES = 6, MOST_LINES = 8, MOST_PANELS = 24 }; /* the first two are of one panel */

/* gnuplot's markers. The number before a filled one is its outline. */
enum { PLUS = 1, CROSS, STAR, SQUARE = 5, DOT = 7, UP = 9, DOWN = 11, DIAMOND = 13, PENTAGON = 15 };

typedef struct {
    unsigned colour;
    int marker;
} Look;

/* Okabe and Ito's colours, and three of Tol's, which colour-blind readers tell apart. */
static const Look NORM_LOOKS[] = {
    [NORM_BATCH] = {0x0072B2, DOT},  [NORM_SYNC] = {0xD55E00, SQUARE},
    [NORM_GROUP] = {0x009E73, UP},   [NORM_RENORM] = {0xCC79A7, DIAMOND},
    [NORM_FRN] = {0xE69F00, DOWN},   [NORM_NONE] = {0x000000, PENTAGON},
    [NORM_LAYER] = {0x56B4E9, PLUS}, [NORM_INSTANCE] = {0x882255, CROSS},
    [NORM_RMS] = {0x999933, STAR},   [NORM_FROZEN] = {0x332288, PENTAGON - 1},
};

static const Look OTHER_LOOKS[MOST_LINES] = {
    {0x0072B2, DOT},  {0xD55E00, SQUARE},   {0x009E73, UP},   {0xCC79A7, DIAMOND},
    {0xE69F00, DOWN}, {0x000000, PENTAGON}, {0x56B4E9, PLUS}, {0x882255, CROSS}};
static const char *const DASHES[] = {"solid", "(10,5)", "(2,4)", "(12,4,2,4)", "(5,8)", "(20,5)"};

/* -1 if it has no look. A sweep whose lines do not name their norm has the same in all its runs. */
static int norm_of(const Series *series, const ReportData *data) {
    const char *name = text_at(series->settings, "norm.type");
    const json_t *first = json_array_get(data->runs, 0);
    if (!name && data->kind == REPORT_SWEEP)
        name = text_at(json_object_get(first, "config"), "norm.type");
    int norm = name ? choice_find(norm_type_names, name) : -1;
    return norm >= 0 && norm < COUNT_OF(NORM_LOOKS) && NORM_LOOKS[norm].marker ? norm : -1;
}

/* Two fifths of the way to black or white. */
static unsigned blended(unsigned colour, unsigned level) {
    unsigned blend = 0;
    for (int shift = 0; shift < 24; shift += 8)
        blend |= (3 * (colour >> shift & 255) + 2 * level) / 5 << shift;
    return blend;
}

/* Further lines of a norm keep its hue and the shape of its marker. They differ in dash and
 * filling, and from the third on in shade. */
static Style style_of(int norm, int variant) {
    Look look = norm < 0 ? OTHER_LOOKS[variant % MOST_LINES] : NORM_LOOKS[norm];
    if (norm < 0)
        return (Style){look.colour, DASHES[0], look.marker};
    const unsigned shades[] = {look.colour, look.colour, blended(look.colour, 0),
                               blended(look.colour, 255)};
    bool is_hollow = variant % 2 && look.marker > STAR && look.marker % 2;
    return (Style){shades[variant % COUNT_OF(shades)], DASHES[variant % COUNT_OF(DASHES)],
                   look.marker - is_hollow};
}

/* Colour stands for the norm, except among runs that are compared and all have the same one.
 * A label looks the same in all the panels. */
static void choose_styles(Figure *figure, const ReportData *data) {
    bool by_norm = data->kind == REPORT_SWEEP;
    for (int i = 1; i < figure->count; i++)
        by_norm |= norm_of(&figure->series[i], data) != norm_of(&figure->series[0], data);
    Strings labels[1 + COUNT_OF(NORM_LOOKS)] = {0}; /* of each norm, from -1 */
    for (int i = 0; i < figure->count; i++) {
        Series *series = &figure->series[i];
        int norm = by_norm ? norm_of(series, data) : -1;
        if (strings_find(&labels[1 + norm], series->label) < 0)
            strings_append(&labels[1 + norm], series->label);
        series->style = style_of(norm, strings_find(&labels[1 + norm], series->label));
    }
    for (int i = 0; i < COUNT_OF(labels); i++)
        strings_free(&labels[i]);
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
    choose_styles(figure, data);
    drop_undrawn(figure);
    for (int i = 0; figure->count > figure->panels.count && i < figure->count; i++)
        if (!*figure->series[i].label)
            text_append(&figure->series[i].label, "others");
    json_decref(key);
}
