/* Picks out examples while the validation set is scored, and shows them as HTML. */
#include "base/temporary.h"
#include "base/text.h"
#include "data/formats/source.h"
#include "data/pictures/picture.h"
#include "infer/evaluate.h"
#include "study/report/page/page.h"
#include "tasks/heatmap.h"

#include <string.h>

typedef struct {
    int example;
    Judgement judgement;
} Exhibit;

typedef LIST(Exhibit) Exhibits; /* the worst first */

typedef struct {
    Job *job;
    Exhibits sample, worst; /* the parts of the task's gallery */
} Picks;

static void picks_free(Picks *picks) {
    EACH (exhibit, picks->sample)
        image_free(&exhibit->judgement.predictions);
    EACH (exhibit, picks->worst)
        image_free(&exhibit->judgement.predictions);
}

/* Keeps the `most` worst, each with its own copy of the predictions. */
static void keep_worst(Exhibits *list, int most, int example, Judgement judgement) {
    if (list->count < most)
        APPEND(list, (Exhibit){0});
    else if (!most || LAST(*list).judgement.badness >= judgement.badness)
        return;
    Exhibit *place = &LAST(*list);
    image_free(&place->judgement.predictions);
    for (; place > list->items && place[-1].judgement.badness < judgement.badness; place--)
        *place = place[-1];
    if (judgement.predictions.samples)
        judgement.predictions = image_convert(&judgement.predictions, 1, SAMPLE_U16);
    *place = (Exhibit){example, judgement};
}

static void note_example(void *context, int example, const real *logits) {
    Picks *picks = context;
    const Job *job = picks->job;
    const Gallery *gallery = &task_of(job->config)->gallery;
    int examples = job->data.val.count, sampled = gallery->sample.count;
    Judgement judgement = gallery->judge(&job->data, example, logits, job->model.classes);
    bool is_sampled = false;
    for (int i = 0; i < sampled; i++)
        is_sampled |= example == share_start(examples, i, sampled);
    if (is_sampled)
        keep_worst(&picks->sample, sampled, example, judgement);
    if (judgement.is_wrong && examples > sampled)
        keep_worst(&picks->worst, gallery->worst.count, example, judgement);
    image_free(&judgement.predictions);
}

static void add_picture(char **html, const Image *picture) {
    static const char DIGITS[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    size_t size = 0;
    TEMPORARY unsigned char *png = picture_as_png(picture, &size);
    char *base64 = arena_allocate(size / 3 + 2, 4), *end = base64;
    for (size_t at = 0; png && at < size; at += 3) {
        uint32_t bits = 0;
        for (size_t i = 0; i < 3; i++)
            bits = bits << 8 | (at + i < size ? png[at + i] : 0);
        for (size_t i = 0; i < 4; i++)
            *end++ = at + i <= size ? DIGITS[bits >> (18 - 6 * i) & 63] : '=';
    }
    arena_append(html, "<img alt=\"\" src=\"data:image/png;base64,%s\">", base64);
}

static void add_labels(char **html, const Image *labels, Shape size, const Palette *palette) {
    if (!labels->samples)
        return;
    SCOPED(image_free) Image shrunk = image_resize_nearest(labels, size.height, size.width);
    SCOPED(image_free) Image picture = picture_of_labels(&shrunk, palette);
    add_picture(html, &picture);
}

static Status add_heatmap(char **html, Exhibit *exhibit, Job *job, Shape size, Error *error) {
    SCOPED(net_free) Net net = {0};
    TRY(job_build_net(job, &net, NET_INFER, 0, error));
    if (!heatmap_prepare(&net))
        return STATUS_OK;
    TRY(net_allocate(&net, 1, error));
    TRY(data_load(&job->data, &job->data.val, &(Draw){0}, &exhibit->example, 1, image_of(&net, 0),
                  &(Target){0}, error));
    net_forward(&net, &(Chunk){.examples = 1});
    heatmap_backward(&net, &exhibit->judgement.output, 1, exhibit->judgement.is_low);
    SCOPED(image_free) Image picture = heatmap_draw(&net, 0, job->data.config);
    image_replace(&picture,
                  image_resize(&picture, size.height, size.width, INTERPOLATION_BILINEAR));
    add_picture(html, &picture);
    return STATUS_OK;
}

/* The image, then its heat map, or the maps of its labels and predictions. */
static Status add_views(char **html, Exhibit *exhibit, Job *job, const Palette *palette,
                        Error *error) {
    const Data *data = &job->data;
    SCOPED(thumbnail_free) Thumbnail tile = {0};
    TRY(data_thumbnail(&tile, data, &data->val, &(Draw){0}, exhibit->example, error));
    Shape size = tile.picture.shape;
    add_picture(html, &tile.picture);
    add_labels(html, &tile.labels, size, palette);
    add_labels(html, &exhibit->judgement.predictions, size, palette);
    return tile.labels.samples ? STATUS_OK : add_heatmap(html, exhibit, job, size, error);
}

/* A file's name has none of the folders that all the files share, and two others at most. */
static const char *name_in_set(const Strings *files, int index) {
    if (!files->count)
        return arena_text("example %d", index);
    const char *name = files->items[index] + shared_start(files);
    while (key_matches(name, "*/*/*/*"))
        name = strchr(name, '/') + 1;
    return name;
}

static Status add_part(Page *page, GalleryPart part, Exhibits exhibits, Error *error) {
    if (!exhibits.count)
        return STATUS_OK;
    char **html = &page->gallery;
    Job *job = &page->trained->job;
    const Data *data = &job->data;
    Palette palette = palette_create(data->config, &data->class_names);
    uint8_t(*rgb)[3] = arena_keep(palette.colours);
    bool has_masks = page->scores.task->labels_pixels;
    arena_append(html, "%s%s", section(part.heading, part.note),
                 has_masks ? "<p class=\"legend\">\n" : "<div class=\"tiles\">\n");
    for (int c = 0; has_masks && c < page->scores.classes; c++)
        if (class_occurs(&page->scores, c))
            arena_append(html, "<span style=\"border-color: #%02x%02x%02x\">%s</span>\n", rgb[c][0],
                         rgb[c][1], rgb[c][2], as_html(data->class_names.items[c]));
    if (has_masks)
        arena_append(html, "</p>\n<div class=\"strips\">\n");
    EACH (exhibit, exhibits) {
        const Judgement *own = &exhibit->judgement;
        arena_append(html, "<figure>");
        if (data->shape.height * data->shape.width > 1) /* else it is a vector of features */
            TRY(add_views(html, exhibit, job, &palette, error));
        const char *mistake = arena_text("<b>%s</b>\ntaken for <b>%s</b>\n", as_html(own->truth),
                                         as_html(own->guess));
        const char *name =
            name_in_set(&data->val.source->files, data->val.members[exhibit->example]);
        arena_append(html, "<figcaption>%s%s<br><small>%s</small>\n</figcaption></figure>\n",
                     *own->truth ? mistake : "", as_html(own->measure), as_html(name));
    }
    arena_append(html, "</div>\n");
    return STATUS_OK;
}

Status gallery_create(Page *page, Error *error) {
    Job *job = &page->trained->job;
    const Gallery *gallery = &task_of(job->config)->gallery;
    SCOPED(picks_free) Picks picks = {.job = job};
    Evaluation how = {STATS_RUNNING, .confusion = true,
                      .observer = {gallery->judge ? note_example : NULL, &picks}};
    Status status = evaluate(&page->scores, job, &job->data.val, how, error);
    arena_keep(page->scores.per_class);
    arena_keep(page->scores.confusion);
    TRY(status);
    TRY(add_part(page, gallery->sample, picks.sample, error));
    return add_part(page, gallery->worst, picks.worst, error);
}
