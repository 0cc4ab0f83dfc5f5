/* The confusion matrix as an SVG: a row for each true class, a column for each predicted one. */
#include "study/report/page/page.h"

enum { USUAL_SIDE = 420, LARGEST_SIDE = 1000, LARGEST_CELL = 64 }; /* in pixels */
enum { CELL_FOR_COUNT = 30, CELL_FOR_NAME = 14, TITLE_HEIGHT = 28, CHARACTER_WIDTH = 7 };

/* As large as the counts need, or else the names, if that fits. */
static double cell_size(int classes) {
    double least = classes * CELL_FOR_COUNT <= LARGEST_SIDE ? CELL_FOR_COUNT : CELL_FOR_NAME;
    return fmin(fmin(LARGEST_CELL, (double)LARGEST_SIDE / classes),
                fmax((double)USUAL_SIDE / classes, least));
}

static void put_cell(FILE *svg, double x, double y, double cell, double count, double share,
                     bool as_shares) {
    /* The root keeps a rare mistake visible. Below a shade of 0.1 it would not be. */
    double shade = sqrt(share);
    if (shade >= 0.1 || cell >= CELL_FOR_NAME)
        fprintf(svg,
                "<rect x='%.1f' y='%.1f' width='%.1f' height='%.1f' fill='rgb(%.0f,%.0f,%.0f)'/>\n",
                x, y, fmax(cell, 2), fmax(cell, 2), 255 - 255 * shade, 255 - 175 * shade,
                255 - 110 * shade);
    if (cell < CELL_FOR_COUNT || (as_shares && share < 0.005))
        return;
    bool in_percent = as_shares || count >= 1e4;
    fprintf(svg, "<text x='%.1f' y='%.1f' text-anchor='middle'%s>%.0f%s</text>\n", x + cell / 2,
            y + cell / 2 + 4, shade > 0.65 ? " fill='white'" : "", in_percent ? 100 * share : count,
            in_percent ? "%" : "");
}

static void put_name(FILE *svg, const char *name, double x, double y, int angle) {
    fprintf(
        svg,
        "<text transform='translate(%.1f %.1f) rotate(%d)' dy='4' text-anchor='end'>%s</text>\n", x,
        y, angle, as_html(name));
}

void put_confusion(FILE *svg, const Page *page) {
    const Scores *scores = &page->scores;
    char *const *names = page->trained->job.data.class_names.items;
    int classes = scores->classes, longest = 0;
    double cell = cell_size(classes), side = cell * classes;
    for (int c = 0; cell >= CELL_FOR_NAME && c < classes; c++)
        longest = max_int(longest, count_characters(names[c]));
    double margin = TITLE_HEIGHT + 8 + CHARACTER_WIDTH * longest;
    double whole = ceil(margin + side) + 2;
    fprintf(svg,
            "<svg xmlns='http://www.w3.org/2000/svg' width='%g' height='%g' viewBox='0 0 %g %g' "
            "font-family='Helvetica, Arial, sans-serif' font-size='12'>\n"
            "<rect width='100%%' height='100%%' fill='white'/>\n",
            whole, whole, whole, whole);
    const double *count = scores->confusion;
    for (int c = 0; c < classes; c++) {
        for (int p = 0; p < classes; p++, count++)
            if (*count > 0)
                put_cell(svg, margin + p * cell, 1 + c * cell, cell, *count,
                         *count / scores->per_class[c].examples, !scores->task->has_one_class);
        if (!longest)
            continue;
        put_name(svg, names[c], margin - 6, 1 + (c + 0.5) * cell, 0);
        put_name(svg, names[c], margin + (c + 0.5) * cell, side + 8,
                 longest * CHARACTER_WIDTH > 20 && cell >= CELL_FOR_COUNT ? -45 : -90);
    }
    fprintf(svg,
            "<rect x='%g' y='1' width='%.1f' height='%.1f' fill='none' stroke='#777'/>\n"
            "<g font-size='14' text-anchor='middle'>\n"
            "<text transform='translate(16 %.1f) rotate(-90)'>True class</text>\n"
            "<text x='%.1f' y='%g'>Predicted class</text>\n</g>\n</svg>\n",
            margin, side, side, side / 2, margin + side / 2, whole - 8);
}
