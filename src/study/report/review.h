/* What a run's best checkpoint makes of each class, and of the images that it gets wrong. */
#pragma once

#include "dist/world.h"
#include "train/scores.h"

enum { MAX_MISTAKES = 24 };

typedef struct {
    int example, label, predicted;
    double log_probability; /* of the predicted class */
    char *name;             /* its file, or its place in an array */
    void *png;              /* NULL if it is no picture */
    size_t png_size;
} Mistake;

typedef struct {
    char *missing;          /* why there is nothing else; or NULL */
    const char *checkpoint; /* the file's name */
    double epoch;
    bool is_other_set; /* than training was scored on */
    Scores scores;
    Strings class_names;
    Mistake mistakes[MAX_MISTAKES]; /* the most confident first */
    int count;
} Review;

/* Scores the validation set as `cohort eval` does. It warns and sets `missing` where that fails. */
Review *review_run(const char *dir, const Strings *overrides, World *world);
void review_free(Review *review); /* or NULL */
