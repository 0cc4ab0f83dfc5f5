#include "study/report/review.h"

#include "base/log.h"
#include "base/text.h"
#include "data/formats/source.h"
#include "data/pictures/picture.h"
#include "infer/evaluate.h"
#include "infer/trained.h"
#include "tasks/heatmap.h"

#include <stdlib.h>
#include <string.h>

/* Keeps the `most` worst, each with its own copy of the predictions. */
static void keep_worst(Exhibits *list, int most, int example, Judgement judgement) {
    if (!most ||
        (list->count == most && list->items[most - 1].judgement.badness >= judgement.badness))
        return;
    if (list->count == most)
        free(list->items[--list->count].judgement.predictions.samples);
    if (judgement.predictions.samples)
        judgement.predictions = image_convert(&judgement.predictions, 1, SAMPLE_U16);
    int place = list->count++;
    for (; place && list->items[place - 1].judgement.badness < judgement.badness; place--)
        list->items[place] = list->items[place - 1];
    list->items[place] = (Exhibit){example, .judgement = judgement};
}

static void note_example(void *context, int example, const real *logits) {
    Review *review = context;
    const Job *job = review->job;
    const Gallery *gallery = &task_of(job->config)->gallery;
    int examples = job->data.val.count, sampled = gallery->sample.count;
    Judgement judgement = gallery->judge(&job->data, example, logits, job->model.classes);
    bool is_sampled = false;
    for (int i = 0; i < sampled; i++)
        is_sampled |= example == share_start(examples, i, sampled);
    if (is_sampled)
        keep_worst(&review->sample, sampled, example, judgement);
    if (judgement.is_wrong && examples > sampled)
        keep_worst(&review->worst, gallery->worst.count, example, judgement);
    free(judgement.predictions.samples);
}

static void add_view(Exhibit *exhibit, const Image *picture) {
    Png png;
    png.bytes = arena_keep(picture_as_png(picture, &png.size));
    APPEND(&exhibit->views, png);
}

static void add_labels(Exhibit *exhibit, const Image *labels, Shape size, const Palette *palette) {
    if (!labels->samples)
        return;
    Image shrunk = image_resize_nearest(labels, size.height, size.width);
    Image picture = picture_of_labels(&shrunk, palette);
    add_view(exhibit, &picture);
    free(picture.samples);
    free(shrunk.samples);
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

static Status add_heatmap(Exhibit *exhibit, Job *job, Shape size, Error *error) {
    SCOPED(net_free) Net net = {0};
    TRY(job_build_net(job, &net, NET_INFER, 0, error));
    if (!heatmap_prepare(&net))
        return STATUS_OK;
    TRY(net_allocate(&net, 1, error));
    TRY(data_load(&job->data, &job->data.val, &(Draw){0}, &exhibit->example, 1, image_of(&net, 0),
                  &(Target){0}, error));
    net_forward(&net, &(Chunk){.examples = 1});
    heatmap_backward(&net, &exhibit->judgement.output, 1);
    SCOPED(image_free) Image picture = heatmap_draw(&net, 0, job->data.config);
    image_replace(&picture,
                  image_resize(&picture, size.height, size.width, INTERPOLATION_BILINEAR));
    add_view(exhibit, &picture);
    return STATUS_OK;
}

static Status illustrate(Exhibit *exhibit, Job *job, const Palette *palette, Error *error) {
    const Data *data = &job->data;
    const Source *source = data->val.source;
    int index = data->val.members[exhibit->example];
    exhibit->name = source->files.count ? arena_text("%s", name_in_set(&source->files, index))
                                        : arena_text("example %d", index);
    if (data->shape.height == 1 && data->shape.width == 1) /* a vector of features */
        return STATUS_OK;
    SCOPED(thumbnail_free) Thumbnail tile = {0};
    TRY(data_thumbnail(&tile, data, &data->val, &(Draw){0}, exhibit->example, error));
    add_view(exhibit, &tile.picture);
    add_labels(exhibit, &tile.labels, tile.picture.shape, palette);
    add_labels(exhibit, &exhibit->judgement.predictions, tile.picture.shape, palette);
    return tile.labels.samples ? STATUS_OK : add_heatmap(exhibit, job, tile.picture.shape, error);
}

static Status score(Review *review, Trained *trained, Error *error) {
    Job *job = review->job = &trained->job;
    if (!job->config->data.val && !hold_out_key(&job->config->data)) {
        review->missing = "the run has no validation set; give one with data.val=PATH";
        return STATUS_OK;
    }
    const Task *task = task_of(job->config);
    Status status = trained_open_to_score(trained, false, error);
    if (status != STATUS_OK) {
        Error cause = *error;
        error_set(error, "%s. If the data has moved, add data.val=PATH or data.train=PATH",
                  cause.message);
        return status;
    }
    review->sample.items = arena_allocate(task->gallery.sample.count + 1, sizeof(Exhibit));
    review->worst.items = arena_allocate(task->gallery.worst.count + 1, sizeof(Exhibit));
    Evaluation how = {STATS_RUNNING, .confusion = true,
                      .observer = {task->gallery.judge ? note_example : NULL, review}};
    status = evaluate(&review->scores, job, &job->data.val, how, error);
    arena_keep(review->scores.per_class);
    arena_keep(review->scores.confusion);
    review->scores.stats = trained->stats;
    for (int c = 0; c < job->data.class_names.count; c++)
        APPEND(&review->class_names, arena_text("%s", job->data.class_names.items[c]));
    review->palette = palette_create(job->data.config, &job->data.class_names);
    arena_keep(review->palette.colours);
    const Exhibits lists[] = {review->sample, review->worst};
    for (int i = 0; i < COUNT_OF(lists); i++)
        EACH (exhibit, lists[i]) {
            arena_keep(exhibit->judgement.predictions.samples);
            status = status ? status : illustrate(exhibit, job, &review->palette, error);
        }
    review->seen = job->data.seen_by_model;
    review->is_training_score = job->data.is_training_score;
    review->epoch = trained->checkpoint.info.epoch;
    review->is_other_set = job->data.val.fingerprint != trained->checkpoint.info.val_fingerprint;
    return status;
}

/* It scores the best checkpoint, or else the newest. */
Status review_run(Review *review, const char *dir, const Strings *overrides, World *world,
                  Error *error) {
    static const char *const NAMES[] = {"best.h5", "checkpoint.h5", "checkpoint.prev.h5"};
    *review = (Review){0};
    for (int i = 0; i < COUNT_OF(NAMES) && !review->checkpoint; i++)
        if (folder_has(dir, NAMES[i]))
            review->checkpoint = NAMES[i];
    const char *named_data = NULL;
    for (int i = 0; overrides && i < overrides->count; i++)
        if (key_matches(overrides->items[i], "data*"))
            named_data = overrides->items[i];
    if (!review->checkpoint) {
        review->missing = "the run's folder has no checkpoint";
        return named_data ? BAD_INPUT(error, "%s has no checkpoint to score; leave out %s", dir,
                                      named_data)
                          : STATUS_OK;
    }
    SCOPED(trained_close) Trained trained = {0};
    Status status = trained_open(&trained, arena_text("%s/%s", dir, review->checkpoint), overrides,
                                 world, error);
    if (status != STATUS_OK)
        review->missing = "the run's checkpoint cannot be read";
    else if ((status = score(review, &trained, error)) != STATUS_OK)
        review->missing = "the data cannot be scored; if it has moved, add data.val=PATH";
    review->job = NULL;
    if (status == STATUS_OK || named_data)
        return status;
    notice("the report leaves out the classes and the mistakes: %s", error->message);
    return STATUS_OK;
}
