/* What a run's best checkpoint makes of each class, and of the images that it gets wrong. */
#pragma once

#include "data/pictures/picture.h"
#include "study/report/data.h"
#include "train/job.h"

typedef struct {
    void *bytes;
    size_t size;
} Png;

/* An example that the page shows. */
typedef struct {
    int example;
    Judgement judgement;
    char *name; /* its file, or its place in an array */
    struct {
        Png *items; /* the image, then its heat map, or the maps of its labels and predictions */
        int count;
    } views;
} Exhibit;

typedef struct {
    Exhibit *items; /* the worst first */
    int count;
} Exhibits;

typedef struct {
    const char *missing;    /* why there is nothing else, without any path; or NULL */
    const char *checkpoint; /* the file's name */
    double epoch;
    bool is_other_set; /* than training was scored on */
    int seen;          /* images that it trained on, which are left out */
    bool is_training_score;
    Job *job; /* only while it scores */
    Scores scores;
    Texts class_names;
    Palette palette;
    Exhibits sample, worst; /* the parts of the task's gallery */
} Review;

static inline bool review_has_matrix(const Review *review) {
    return !review->missing && review->scores.confusion;
}

static inline bool review_has_images(const Review *review) {
    return !review->missing && review->worst.count + review->sample.count;
}

/* Scores the validation set as `cohort eval` does. If it cannot, it sets `missing`, and fails only
 * where the overrides ask for data. The review is in the arena. */
Status review_run(Review *review, const char *dir, const Strings *overrides, World *world,
                  Error *error);
