/* report.html, which can be shared, and images.html, which has the user's images. Neither has a
 * script or anything to fetch. */
#pragma once

#include "study/report/figures/figure.h"
#include "study/report/review.h"
#include "study/report/tables.h"

typedef struct {
    const ReportData *data;
    Summary summary;
    Figure figures[MAX_FIGURES];
    Review *review; /* of one run; NULL if it was not asked for */
} Page;

Status page_write(const Page *page, const char *dir, Error *error);

/* Writes DIR/confusion.svg, or removes it if there is no matrix. */
Status confusion_write(const Review *review, const char *dir, Error *error);

/* Parts of the page. */
void put_differences(FILE *html, const ReportData *data, Summary summary);
void put_summary(FILE *html, const ReportData *data, Summary summary);
void put_runs_by_cell(FILE *html, const ReportData *data, Summary summary);
void put_what_differs(FILE *html, const ReportData *data, bool seeds_differ);
void put_compared_runs(FILE *html, const ReportData *data);
void put_review(FILE *html, const Review *review, const ReportData *data);
void put_images(FILE *html, const Page *page);
void put_confusion(FILE *svg, const Review *review);

/* Users' text, made safe for HTML and SVG. */
void put_text(FILE *html, const char *text);
void put_element(FILE *html, const char *tag, const char *text);
/* A heading, and a note unless that is "". Both are HTML. */
void put_section(FILE *html, const char *heading, const char *note);
/* Leaves out the columns that have no values. */
void put_table(FILE *html, Table table);
void put_png(FILE *html, const void *png, size_t size);
