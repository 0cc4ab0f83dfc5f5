/* Which panel a line goes in, and how it looks. */
#include "config/spelling.h"
#include "core/norm.h"
#include "study/report/figures/figure.h"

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
    const char *name = setting_of(series->settings, "norm.type");
    if (!name && data->kind == REPORT_SWEEP)
        name = setting_of(data->runs.items[0]->config, "norm.type");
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
    Texts labels[1 + COUNT_OF(NORM_LOOKS)] = {0}; /* of each norm, from -1 */
    for (int i = 0; i < figure->count; i++) {
        Series *series = &figure->series[i];
        int norm = by_norm ? norm_of(series, data) : -1;
        series->style = style_of(norm, texts_add(&labels[1 + norm], series->label));
    }
}

/* How many panels there are with one for each value of the key; 0 if they would be lopsided. */
static int count_panels(const Figure *figure, const char *key) {
    Texts values = {0};
    int *lines = arena_allocate(figure->count, sizeof *lines), fewest = figure->count, most = 0;
    for (int i = 0; i < figure->count; i++)
        lines[texts_add(&values, setting_of(figure->series[i].settings, key))]++;
    for (int i = 0; i < values.count; i++) {
        fewest = min_int(fewest, lines[i]);
        most = max_int(most, lines[i]);
    }
    bool is_even = fewest >= 2 && 2 * fewest >= most && most <= MOST_LINES;
    return is_even && !texts_have(values, NULL) ? values.count : 0;
}

/* The key that gives the fewest panels, or NULL. Norms stay together, to be compared. */
static const char *choose_panel_key(const Figure *figure) {
    Settings first = figure->series[0].settings;
    const char *best = NULL;
    for (int i = 0, fewest = figure->count; i < first.count; i++) {
        const char *key = first.items[i].key;
        int count = same_text(key, "norm.type") ? 0 : count_panels(figure, key);
        if (count > 1 && count < fewest) {
            best = key;
            fewest = count;
        }
    }
    return best;
}

/* Moves the key from the series' label to its panel's title. */
static void place_by_key(Figure *figure, Series *series, const char *key, const ReportData *data) {
    Settings own = settings_with((Settings){0}, key, setting_of(series->settings, key));
    series->panel = texts_add(&figure->panels, settings_in_words(own, data->runs));
    series->label = settings_in_words(settings_with(series->settings, key, NULL), data->runs);
}

static void place_in_order(Figure *figure, const ReportData *data) {
    int panels = figure->rows_are_series ? 1 : divide_up(figure->count, USUAL_LINES);
    for (int panel = 0; panel < panels; panel++) {
        texts_append(&figure->panels, "");
        for (int i = share_start(figure->count, panel, panels);
             i < share_start(figure->count, panel + 1, panels); i++) {
            figure->series[i].panel = panel;
            figure->series[i].label = settings_in_words(figure->series[i].settings, data->runs);
        }
    }
}

/* Leaves out series and panels without points, and panels past the limit. */
static void drop_undrawn(Figure *figure) {
    Texts titles = {0};
    int *renumbered = arena_allocate(figure->panels.count, sizeof(int)), kept = 0,
        all = 0; /* from 1 */
    for (int i = 0; i < figure->count; i++) {
        Series series = figure->series[i];
        int *number = &renumbered[series.panel];
        all += series.count > 0;
        if (series.count && !*number && titles.count < MOST_PANELS) {
            texts_append(&titles, figure->panels.items[series.panel]);
            *number = titles.count;
        }
        series.panel = *number - 1;
        if (series.count && *number)
            figure->series[kept++] = series;
    }
    figure->count = kept;
    figure->panels = titles;
    if (kept < all)
        figure->caption = arena_text("%s Only %d of the %d lines fit; the tables have them all.",
                                     figure->caption, kept, all);
}

void figure_arrange(Figure *figure, const ReportData *data) {
    bool is_crowded = figure->count > USUAL_LINES && !figure->rows_are_series;
    const char *key = is_crowded ? choose_panel_key(figure) : NULL;
    for (int i = 0; key && i < figure->count; i++)
        place_by_key(figure, &figure->series[i], key, data);
    if (!key)
        place_in_order(figure, data);
    choose_styles(figure, data);
    drop_undrawn(figure);
    for (int i = 0; figure->count > figure->panels.count && i < figure->count; i++)
        if (!*figure->series[i].label)
            figure->series[i].label = "others";
}
