#include "study/report/review.h"

#include "core/log.h"
#include "core/loss.h"
#include "core/memory.h"
#include "data/formats/format.h"
#include "data/preview.h"
#include "train/evaluate.h"
#include "train/trained.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct {
    Review *review;
    const Job *job;
} Watch;

static void note_mistake(void *context, int example, const real *logits) {
    Watch *watch = context;
    Review *review = watch->review;
    int classes = watch->job->model.classes, predicted = predicted_class(logits, classes);
    Mistake mistake = {example, watch->job->data.val.labels[example], predicted,
                       .log_probability = logits[predicted] - logsumexp(logits, classes)};
    if (predicted == mistake.label || isnan(mistake.log_probability))
        return;
    int place = review->count;
    for (; place && review->mistakes[place - 1].log_probability < mistake.log_probability; place--)
        if (place < MAX_MISTAKES)
            review->mistakes[place] = review->mistakes[place - 1];
    if (place < MAX_MISTAKES)
        review->mistakes[place] = mistake;
    review->count = min_int(review->count + 1, MAX_MISTAKES);
}

static Status illustrate(Mistake *mistake, const Data *data, Error *error) {
    const Source *source = data->val.source;
    int index = data->val.members[mistake->example];
    mistake->name = source->files.count ? format_text("%s", source->files.items[index])
                                        : format_text("example %d", index);
    if (data->shape.height == 1 && data->shape.width == 1) /* a vector of features */
        return STATUS_OK;
    Image picture;
    Status status = data_thumbnail(&picture, data, &data->val, &(Draw){0}, mistake->example, error);
    if (status == STATUS_OK)
        mistake->png = picture_as_png(&picture, &mistake->png_size);
    free(picture.samples);
    return status;
}

static Status score(Review *review, Trained *trained, Error *error) {
    Job *job = &trained->job;
    EvalStats kinds[EVAL_STATS_COUNT];
    stats_available(kinds, job->config);
    if (!job->config->data.val && job->config->data.val_fraction == 0) {
        review->missing = format_text("the run has no validation set; give one with data.val=PATH");
        return STATUS_OK;
    }
    Status status = trained_open_data(trained, kinds[0] == STATS_PRECISE, true, error);
    if (status != STATUS_OK) {
        Error cause = *error;
        error_set(error, "%s. If the data has moved, add data.val=PATH or data.train=PATH",
                  cause.message);
        return status;
    }
    Watch watch = {review, job};
    Evaluation how = {kinds[0], .confusion = true, .observer = {note_mistake, &watch}};
    TRY(evaluate(&review->scores, job, &job->data.val, how, error));
    for (int i = 0; i < review->count; i++)
        TRY(illustrate(&review->mistakes[i], &job->data, error));
    for (int c = 0; c < review->scores.classes; c++)
        strings_append(&review->class_names, job->data.class_names.items[c]);
    review->epoch = trained->checkpoint.info.epoch;
    review->is_other_set = job->data.val.fingerprint != trained->checkpoint.info.val_fingerprint;
    return STATUS_OK;
}

/* The best checkpoint, or else the newest; or NULL. */
static char *choose_checkpoint(Review *review, const char *dir) {
    const char *const names[] = {"best.h5", "checkpoint.h5", "checkpoint.prev.h5"};
    for (int i = 0; i < COUNT_OF(names); i++) {
        char *path = format_text("%s/%s", dir, names[i]);
        review->checkpoint = names[i];
        if (access(path, F_OK) == 0)
            return path;
        free(path);
    }
    return NULL;
}

Review *review_run(const char *dir, const Strings *overrides, World *world) {
    Review *review = allocate(1, sizeof *review);
    char *path = choose_checkpoint(review, dir);
    if (!path) {
        review->missing = format_text("the run's folder has no checkpoint");
        return review;
    }
    Trained trained;
    Error error = {0};
    Status status = trained_open(&trained, path, overrides, world, &error);
    if (status == STATUS_OK)
        status = score(review, &trained, &error);
    if (status != STATUS_OK) {
        review->missing = format_text("%s", error.message);
        warning("the report leaves out the classes and the mistakes: %s", error.message);
    }
    trained_close(&trained);
    free(path);
    return review;
}

void review_free(Review *review) {
    if (!review)
        return;
    for (int i = 0; i < review->count; i++) {
        free(review->mistakes[i].name);
        free(review->mistakes[i].png);
    }
    scores_free(&review->scores);
    strings_free(&review->class_names);
    free(review->missing);
    free(review);
}
