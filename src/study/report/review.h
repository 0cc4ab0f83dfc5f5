/* What a run's best checkpoint makes of each class, and of the images that it gets wrong. */
#pragma once

#include "data/pictures/picture.h"
#include "dist/world.h"
#include "tasks/task.h"

enum { MAX_EXHIBITS = 24, MASK_EXHIBITS = 6 };

typedef struct {
    void *bytes; /* NULL if there is no such picture */
    size_t size;
} Png;

typedef enum { VIEW_IMAGE, VIEW_MASK, VIEW_PREDICTION, VIEW_COUNT } View;

/* An example that the page shows. */
typedef struct {
    int example, label, predicted;
    /* What ranks it: the predicted class's log-probability, or the share of wrong pixels. */
    double badness;
    Image predictions; /* the label of each pixel, with masks */
    char *name;        /* its file, or its place in an array */
    Png views[VIEW_COUNT];
} Exhibit;

typedef struct {
    Exhibit items[MAX_EXHIBITS]; /* the worst first */
    int count;
} Exhibits;

typedef struct {
    const char *missing;    /* why there is nothing else, without any path; or NULL */
    const char *checkpoint; /* the file's name */
    double epoch;
    bool is_other_set; /* than training was scored on */
    int seen;          /* images that it trained on, which are left out */
    bool is_training_score;
    Scores scores;
    Strings class_names;
    Palette palette;
    Exhibits mistakes;
    Exhibits sample; /* with masks: examples from all over the set */
} Review;

static inline bool review_has_matrix(const Review *review) {
    return review && !review->missing && review->scores.confusion;
}

static inline bool review_has_images(const Review *review) {
    return review && !review->missing && review->mistakes.count + review->sample.count;
}

/* Scores the validation set as `cohort eval` does. If it cannot, it sets `missing`, and fails only
 * where the overrides ask for data. The review is in the arena. */
Status review_run(Review **result, const char *dir, const Strings *overrides, World *world,
                  Error *error);
