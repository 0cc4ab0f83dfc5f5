/* report.html, which can be shared, and images.html, which has the user's images. Neither has a
 * script or anything to fetch. */
#pragma once

#include "study/report/figures/figure.h"
#include "study/report/review.h"
#include "study/report/table.h"

#define PAGE_START "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"

typedef struct {
    const ReportData *data;
    Figures figures;
    Review review; /* of one run */
} Page;

/* Whole files. */
void put_report(FILE *html, const Page *page);
void put_images(FILE *html, const Page *page);
void put_confusion(FILE *svg, const Page *page);

/* Parts of them. */
void put_head(FILE *html, const Page *page);
void put_review(FILE *html, const Page *page);

/* Users' text, made safe for HTML and SVG. */
void put_text(FILE *html, const char *text);
void put_element(FILE *html, const char *tag, const char *text);
/* A heading, and a note unless that is "". Both are HTML. */
void put_section(FILE *html, const char *heading, const char *note);
/* Leaves out the columns that have no values. */
void put_table(FILE *html, Table table);
void put_png(FILE *html, const void *png, size_t size);
