/* A figure's lines: which panel each goes in, and how it looks. */
#include "config/options.h"
#include "core/norm.h"
#include "study/report/figures/figure.h"

enum { USUAL_LINES = 6, MOST_LINES = 8, MOST_PANELS = 24 }; /* the first two are of one panel */

/* gnuplot's markers. The number before a filled one is its outline. */
enum { PLUS = 1, CROSS, STAR, SQUARE = 5, DOT = 7, UP = 9, DOWN = 11, DIAMOND = 13, PENTAGON = 15 };

/* Okabe and Ito's colours, and three of Tol's, which colour-blind readers tell apart. */
static const Style NORM_LOOKS[] = {
    [NORM_BATCH] = {0x0072B2, .marker = DOT},  [NORM_SYNC] = {0xD55E00, .marker = SQUARE},
    [NORM_GROUP] = {0x009E73, .marker = UP},   [NORM_RENORM] = {0xCC79A7, .marker = DIAMOND},
    [NORM_FRN] = {0xE69F00, .marker = DOWN},   [NORM_NONE] = {0x000000, .marker = PENTAGON},
    [NORM_LAYER] = {0x56B4E9, .marker = PLUS}, [NORM_INSTANCE] = {0x882255, .marker = CROSS},
    [NORM_RMS] = {0x999933, .marker = STAR},   [NORM_FROZEN] = {0x332288, .marker = PENTAGON - 1},
};

/* Lines that stand for no norm take the looks in this order. */
static const int PLAIN_ORDER[MOST_LINES] = {NORM_BATCH, NORM_SYNC, NORM_GROUP, NORM_RENORM,
                                            NORM_FRN,   NORM_NONE, NORM_LAYER, NORM_INSTANCE};
static const char *const DASHES[] = {"solid", "(10,5)", "(2,4)", "(12,4,2,4)", "(5,8)", "(20,5)"};

const char *axis_title(const char *set, const char *title, const ScoreColumn *score) {
    return capitalised(*score->unit ? arena_text("%s%s (%s)", set, title, score->unit)
                                    : arena_text("%s%s", set, title));
}

Line *figure_line(Figure *figure, Settings settings) {
    EACH (line, figure->lines)
        if (settings_equal(line->settings, settings))
            return line;
    APPEND(&figure->lines, (Line){.settings = settings});
    return &LAST(figure->lines);
}

void line_add(Line *line, Point point) {
    EACH (known, line->points)
        if (known->x == point.x && known->y == point.y)
            return;
    APPEND(&line->points, point);
    for (Point *at = &LAST(line->points); at > line->points.items && at[-1].x > point.x; at--) {
        *at = at[-1];
        at[-1] = point;
    }
}

/* -1 if it has no look. A sweep whose lines do not name their norm has the same in all its runs. */
static int norm_of(const Line *line, const ReportData *data) {
    const char *name = setting_of(line->settings, "norm.type");
    if (!name && data->kind == REPORT_SWEEP)
        name = setting_of(data->runs.items[0].config, "norm.type");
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
    Style look = NORM_LOOKS[norm < 0 ? PLAIN_ORDER[variant % MOST_LINES] : norm];
    if (norm < 0)
        return (Style){look.colour, look.marker, DASHES[0]};
    const unsigned shades[] = {look.colour, look.colour, blended(look.colour, 0),
                               blended(look.colour, 255)};
    bool is_hollow = variant % 2 && look.marker > STAR && look.marker % 2;
    return (Style){shades[variant % COUNT_OF(shades)], look.marker - is_hollow,
                   DASHES[variant % COUNT_OF(DASHES)]};
}

/* Colour stands for the norm, except among runs that are compared and all have the same one. But
 * shades of one hue tell only a few lines apart: so where there are enough colours, the further
 * lines of a norm with over two take those that no norm in the figure has.
 * A label looks the same in all the panels. */
static void choose_styles(Lines lines, const ReportData *data) {
    bool norms_differ = false;
    EACH (line, lines)
        norms_differ |= norm_of(line, data) != norm_of(lines.items, data);
    bool by_norm = norms_differ || data->kind == REPORT_SWEEP;
    Texts labels[1 + COUNT_OF(NORM_LOOKS)] = {0}; /* of each norm, from -1 */
    EACH (line, lines)
        texts_add(&labels[by_norm ? 1 + norm_of(line, data) : 0], line->label);
    int spare[MOST_LINES], spares = 0;
    for (int i = 0; i < MOST_LINES; i++)
        if (!labels[1 + PLAIN_ORDER[i]].count)
            spare[spares++] = PLAIN_ORDER[i];
    for (int norm = -1, taken = 0; norm < COUNT_OF(NORM_LOOKS); norm++) {
        Texts own = labels[1 + norm];
        bool borrows = norm >= 0 && own.count > 2 && taken + own.count - 1 <= spares;
        EACH (line, lines) {
            if ((by_norm ? norm_of(line, data) : -1) != norm)
                continue;
            int variant = texts_add(&own, line->label);
            line->style = borrows && variant ? style_of(spare[taken + variant - 1], 0)
                                             : style_of(norm, variant);
        }
        taken += borrows ? own.count - 1 : 0;
    }
}

/* How many panels there are with one for each value of the key; 0 if they would be lopsided. */
static int count_panels(Lines lines, const char *key) {
    Texts values = {0};
    int *counts = arena_allocate(lines.count, sizeof *counts), fewest = lines.count, most = 0;
    EACH (line, lines)
        counts[texts_add(&values, setting_of(line->settings, key))]++;
    for (int i = 0; i < values.count; i++) {
        fewest = min_int(fewest, counts[i]);
        most = max_int(most, counts[i]);
    }
    bool is_even = fewest >= 2 && 2 * fewest >= most && most <= MOST_LINES;
    return is_even && !texts_have(values, NULL) ? values.count : 0;
}

/* The key that gives the fewest panels, or NULL. Norms stay together, to be compared. */
static const char *choose_panel_key(Lines lines) {
    const char *best = NULL;
    int fewest = lines.count;
    EACH (own, lines.items[0].settings) {
        int count = same_text(own->key, "norm.type") ? 0 : count_panels(lines, own->key);
        if (count > 1 && count < fewest) {
            best = own->key;
            fewest = count;
        }
    }
    return best;
}

/* A key that the panels stand for moves from the labels to their titles. Without one, they take
 * the lines in order. */
void figure_arrange(Figure *figure, const ReportData *data) {
    Lines all = figure->lines;
    int shares = figure->has_row_for_each_point ? 1 : divide_up(all.count, USUAL_LINES),
        left_out = 0;
    const char *key = shares > 1 ? choose_panel_key(all) : NULL;
    EACH (line, all)
        line->label = settings_in_words(settings_with(line->settings, key, NULL));
    choose_styles(all, data);
    Texts places = {0};
    figure->lines = (Lines){0};
    EACH (line, all) {
        if (!line->points.count)
            continue;
        const char *value = setting_of(line->settings, key);
        line->panel = texts_add(
            &places, key ? value : arena_text("%td", (line - all.items) * shares / all.count));
        left_out += line->panel >= MOST_PANELS;
        if (line->panel >= MOST_PANELS)
            continue;
        if (line->panel == figure->panels.count)
            APPEND(&figure->panels, settings_in_words(settings_with((Settings){0}, key, value)));
        APPEND(&figure->lines, *line);
    }
    EACH (line, figure->lines)
        if (!*line->label && figure->lines.count > figure->panels.count)
            line->label = "others";
    if (left_out)
        figure->caption =
            arena_text("%s Only %d of the %d lines fit; the tables have them all.", figure->caption,
                       figure->lines.count, figure->lines.count + left_out);
}
