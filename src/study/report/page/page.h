/* report.html, which can be shared, and images.html, which has the user's images. Neither has a
 * script or anything to fetch. */
#pragma once

#include "infer/trained.h"
#include "study/report/figures/figure.h"
#include "study/report/table.h"

#define PAGE_START "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"

typedef struct {
    const ReportData *data;
    Figures figures;
    /* The review of one run: what its best checkpoint makes of the validation set. */
    const char *missing; /* why there is none, without any path; or NULL */
    Trained *trained;
    Scores scores;
    char *gallery; /* the body of images.html, or NULL */
} Page;

/* Opens page->trained, and scores it as `cohort eval` does. If it cannot, it sets `missing`, and
 * fails only where the overrides ask for data. */
Status review_run(Page *page, const char *dir, const Strings *overrides, World *world,
                  Error *error);
/* Sets `scores` and `gallery`, once the data is open. */
Status gallery_create(Page *page, Error *error);

static inline bool class_occurs(const Scores *scores, int label) {
    return scores->per_class[label].examples + scores->per_class[label].predicted > 0;
}

/* Whole files, and the review's part of the first. */
void put_report(FILE *html, const Page *page);
void put_images(FILE *html, const Page *page);
void put_confusion(FILE *svg, const Page *page);
void put_review(FILE *html, const Page *page);

/* A heading, and a note unless that is "". Both are HTML. */
const char *section(const char *heading, const char *note);
