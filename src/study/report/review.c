#include "study/report/review.h"

#include "base/arena.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "core/loss.h"
#include "data/index/history.h"
#include "data/labels/masks/masks.h"
#include "data/pictures/preview.h"
#include "infer/evaluate.h"
#include "infer/trained.h"
#include "tasks/masks/logits.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    Review *review;
    const Job *job;
} Watch;

/* Takes over the exhibit, and keeps the `most` worst. */
static void keep_worst(Exhibits *list, int most, Exhibit exhibit) {
    if (list->count == most && list->items[most - 1].badness >= exhibit.badness) {
        free(exhibit.predictions.samples);
        return;
    }
    if (list->count == most)
        free(list->items[--list->count].predictions.samples);
    int place = list->count++;
    for (; place && list->items[place - 1].badness < exhibit.badness; place--)
        list->items[place] = list->items[place - 1];
    list->items[place] = exhibit;
}

static void note_class(void *context, int example, const real *logits) {
    Watch *watch = context;
    int classes = watch->job->model.classes, predicted = predicted_class(logits, classes);
    Exhibit mistake = {example, watch->job->data.val.labels[example], predicted,
                       .badness = logits[predicted] - logsumexp(logits, classes)};
    if (predicted != mistake.label && !isnan(mistake.badness))
        keep_worst(&watch->review->mistakes, MAX_EXHIBITS, mistake);
}

/* Of the pixels that count; 0 if none does. */
static double wrong_share(const Image *mask, const Image *predictions) {
    const uint16_t *labels = mask->samples, *predicted = predictions->samples;
    double counted = 0, wrong = 0;
    for (size_t i = 0; i < shape_size(mask->shape); i++) {
        counted += labels[i] != IGNORED;
        wrong += labels[i] != IGNORED && labels[i] != predicted[i];
    }
    return wrong / fmax(counted, 1);
}

static bool is_in_sample(int example, int count) {
    for (int i = 0; i < MASK_EXHIBITS; i++)
        if (example == share_start(count, i, MASK_EXHIBITS))
            return true;
    return false;
}

static void note_mask(void *context, int example, const real *logits) {
    Watch *watch = context;
    const Data *data = &watch->job->data;
    Image mask;
    if (mask_labels(&mask, data, &data->val, example, &(Error){0}) != STATUS_OK)
        return; /* scoring has just read it */
    Shape shape = data_shape_at(data, &data->val, &(Draw){0}, example), size = mask.shape;
    shape.channels = watch->job->model.classes;
    LogitMap map = {logits, shape, {0, 0, shape.height, shape.width}, size.height, size.width};
    Exhibit exhibit = {example, .predictions = image_create(size, SAMPLE_U16)};
    logits_choose(exhibit.predictions.samples, &map, (Box){0, 0, size.height, size.width});
    exhibit.badness = wrong_share(&mask, &exhibit.predictions);
    free(mask.samples);
    if (is_in_sample(example, data->val.count))
        keep_worst(&watch->review->sample, MASK_EXHIBITS,
                   (Exhibit){example, .badness = exhibit.badness,
                             .predictions = image_convert(&exhibit.predictions, 1, SAMPLE_U16)});
    if (exhibit.badness > 0 && data->val.count > MASK_EXHIBITS)
        keep_worst(&watch->review->mistakes, MASK_EXHIBITS, exhibit);
    else
        free(exhibit.predictions.samples);
}

static Png png_of_labels(const Image *labels, Shape size, const Palette *palette) {
    Image shrunk = image_resize_nearest(labels, size.height, size.width);
    Image picture = picture_of_labels(&shrunk, palette);
    Png png;
    png.bytes = arena_keep(picture_as_png(&picture, &png.size));
    free(picture.samples);
    free(shrunk.samples);
    return png;
}

/* Without the folders that all the files share, and with two at most. */
static const char *name_in_set(const Strings *files, int index) {
    const char *path = files->items[index], *name = path + shared_start(files);
    int slashes = 0;
    for (const char *at = path + strlen(path); at > name; at--)
        if (at[-1] == '/' && ++slashes == 3)
            return at;
    return name;
}

static Status illustrate(Exhibit *exhibit, const Data *data, const Palette *palette, Error *error) {
    const Source *source = data->val.source;
    int index = data->val.members[exhibit->example];
    exhibit->name = source->files.count ? arena_text("%s", name_in_set(&source->files, index))
                                        : arena_text("example %d", index);
    if (data->shape.height == 1 && data->shape.width == 1) /* a vector of features */
        return STATUS_OK;
    SCOPED(thumbnail_free) Thumbnail tile = {0};
    TRY(data_thumbnail(&tile, data, &data->val, &(Draw){0}, exhibit->example, error));
    Png *views = exhibit->views;
    views[VIEW_IMAGE].bytes = arena_keep(picture_as_png(&tile.picture, &views[VIEW_IMAGE].size));
    if (tile.labels.samples) {
        views[VIEW_MASK] = png_of_labels(&tile.labels, tile.labels.shape, palette);
        views[VIEW_PREDICTION] = png_of_labels(&exhibit->predictions, tile.labels.shape, palette);
    }
    return STATUS_OK;
}

static void hand_to_arena(Review *review) {
    arena_keep(review->scores.per_class);
    arena_keep(review->scores.confusion);
    for (int i = 0; i < review->mistakes.count; i++)
        arena_keep(review->mistakes.items[i].predictions.samples);
    for (int i = 0; i < review->sample.count; i++)
        arena_keep(review->sample.items[i].predictions.samples);
}

static Status score(Review *review, Trained *trained, Error *error) {
    Job *job = &trained->job;
    if (!job->config->data.val && job->config->data.val_fraction == 0) {
        review->missing = "the run has no validation set; give one with data.val=PATH";
        return STATUS_OK;
    }
    const Task *task = task_of(job->config);
    if (!task->labels_pixels)
        trained->config.data.resize = model_fit(&job->config->data, job->model.input).resize;
    Status status = trained_open_data(trained, false, true, error);
    if (status != STATUS_OK) {
        Error cause = *error;
        error_set(error, "%s. If the data has moved, add data.val=PATH or data.train=PATH",
                  cause.message);
        return status;
    }
    Watch watch = {review, job};
    Evaluation how = {STATS_RUNNING, .confusion = true,
                      .observer = {task->labels_pixels   ? note_mask
                                   : task->has_one_class ? note_class
                                                         : NULL,
                                   &watch}};
    status = evaluate(&review->scores, job, &job->data.val, how, error);
    hand_to_arena(review);
    TRY(status);
    review->scores.stats = trained->stats;
    for (int c = 0; c < review->scores.classes; c++)
        strings_append(&review->class_names, job->data.class_names.items[c]);
    arena_keep_strings(review->class_names);
    review->palette = palette_create(job->data.config, &review->class_names);
    arena_keep(review->palette.colours);
    for (int i = 0; i < review->mistakes.count; i++)
        TRY(illustrate(&review->mistakes.items[i], &job->data, &review->palette, error));
    for (int i = 0; i < review->sample.count; i++)
        TRY(illustrate(&review->sample.items[i], &job->data, &review->palette, error));
    review->seen = job->data.seen_by_model;
    review->is_training_score = job->data.is_training_score;
    review->epoch = trained->checkpoint.info.epoch;
    review->is_other_set = job->data.val.fingerprint != trained->checkpoint.info.val_fingerprint;
    return STATUS_OK;
}

/* The best checkpoint, or else the newest; or NULL. */
static char *choose_checkpoint(Review *review, const char *dir) {
    const char *const names[] = {"best.h5", "checkpoint.h5", "checkpoint.prev.h5"};
    for (int i = 0; i < COUNT_OF(names); i++) {
        char *path = arena_text("%s/%s", dir, names[i]);
        review->checkpoint = names[i];
        if (access(path, F_OK) == 0)
            return path;
    }
    return NULL;
}

static bool names_data(const Strings *overrides) {
    for (int i = 0; overrides && i < overrides->count; i++)
        if (key_matches(overrides->items[i], "data*"))
            return true;
    return false;
}

Status review_run(Review **result, const char *dir, const Strings *overrides, World *world,
                  Error *error) {
    Review *review = *result = arena_allocate(1, sizeof *review);
    char *path = choose_checkpoint(review, dir);
    if (!path) {
        review->missing = "the run's folder has no checkpoint";
        return names_data(overrides)
                   ? BAD_INPUT(error, "%s has no checkpoint to score; leave out %s", dir,
                               overrides->items[0])
                   : STATUS_OK;
    }
    Trained trained;
    Status status = trained_open(&trained, path, overrides, world, error);
    if (status != STATUS_OK)
        review->missing = "the run's checkpoint cannot be read";
    else if ((status = score(review, &trained, error)) != STATUS_OK)
        review->missing = "the data cannot be scored; if it has moved, add data.val=PATH";
    trained_close(&trained);
    if (status == STATUS_OK || names_data(overrides))
        return status;
    notice("the report leaves out the classes and the mistakes: %s", error->message);
    return STATUS_OK;
}
