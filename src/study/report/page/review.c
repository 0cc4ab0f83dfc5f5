/* The part of a run's page that comes from scoring its checkpoint. */
#include "base/log.h"
#include "base/text.h"
#include "study/report/page/page.h"

#include <string.h>

static Status score(Page *page, Error *error) {
    const DataConfig *data = &page->trained->config.data;
    page->missing = "the run has no validation set; give one with data.val=PATH";
    if (!data->val && !hold_out_key(data))
        return STATUS_OK;
    page->missing = "the data cannot be scored; if it has moved, add data.val=PATH";
    Status status = trained_open_to_score(page->trained, false, error);
    if (status != STATUS_OK) {
        error_set(error, "%s. If the data has moved, add data.val=PATH or data.train=PATH",
                  arena_text("%s", error->message));
        return status;
    }
    TRY(gallery_create(page, error));
    page->missing = NULL;
    return STATUS_OK;
}

Status review_run(Page *page, const char *dir, const Strings *overrides, World *world,
                  Error *error) {
    static const char *const BEST_FIRST[] = {"best.h5", "checkpoint.h5", "checkpoint.prev.h5"};
    const char *path = NULL, *named_data = NULL;
    for (int i = 0; i < COUNT_OF(BEST_FIRST) && !path; i++)
        if (folder_has(dir, BEST_FIRST[i]))
            path = arena_text("%s/%s", dir, BEST_FIRST[i]);
    for (int i = 0; overrides && i < overrides->count; i++)
        if (key_matches(overrides->items[i], "data*"))
            named_data = overrides->items[i];
    page->missing =
        path ? "the run's checkpoint cannot be read" : "the run's folder has no checkpoint";
    if (!path && named_data)
        return BAD_INPUT(error, "%s has no checkpoint to score; leave out %s", dir, named_data);
    if (!path)
        return STATUS_OK;
    Status status = trained_open(page->trained, path, overrides, world, error);
    if (status == STATUS_OK)
        status = score(page, error);
    if (status == STATUS_OK || named_data)
        return status;
    page->scores = (Scores){0};
    page->gallery = NULL;
    notice("the report leaves out the classes and the mistakes: %s", error->message);
    return STATUS_OK;
}

/* The wrong class that gets the most of this one's examples, and how many; or NULL. */
static const char *usual_mistake(const Scores *scores, const Strings *names, int label) {
    if (!scores->confusion)
        return NULL;
    const double *row = scores->confusion + (size_t)label * scores->classes;
    int most = -1;
    for (int c = 0; c < scores->classes; c++)
        if (c != label && row[c] > (most < 0 ? 0 : row[most]))
            most = c;
    return most < 0 ? NULL : arena_text("%s (%.0f)", names->items[most], row[most]);
}

static Row class_row(const Scores *scores, const Strings *names, int label) {
    const Task *task = scores->task;
    Row row = {0};
    add_text(&row, task->noun, NULL, names->items[label]);
    add_number(&row, same_text(task->class_count, "count") ? "images" : task->class_count, NULL, 0,
               scores->per_class[label].examples);
    /* The score whose mean is the headline comes first, as IoU does for the mean IoU. */
    for (int leads = 1; leads >= 0; leads--)
        for (const ScoreColumn *score = task->class_scores; score->field; score++)
            if (text_ends_with(task->headline->title, score->title) == leads)
                add_score(&row, score, "#", "#", class_score_of(scores, label, score));
    add_text(&row, "most_often_taken_for", NULL, usual_mistake(scores, names, label));
    return row;
}

static void put_headline(FILE *html, const Scores *scores, const Trained *trained) {
    const ScoreColumn *headline = scores->task->headline;
    const Data *data = &trained->job.data;
    fprintf(html,
            "<p class=\"note\">From %s, of epoch %.4g, with %s statistics: %s %s on %d image%s.",
            basename(trained->path), trained->checkpoint.info.epoch,
            choice_name(eval_stats_names, trained->stats).text, headline->title,
            score_text(headline, score_of(scores, headline)).text, scores->count,
            plural(scores->count));
    if (!isnan(scores->low))
        fprintf(html, " Its 95%% interval is %s to %s%s.", score_text(headline, scores->low).text,
                score_text(headline, scores->high).text,
                scores->units < scores->count ? arena_text(", by %d groups", scores->units) : "");
    fputs(*headline->unit ? " Scores are in percent.</p>\n" : "</p>\n", html);
    if (data->is_training_score)
        fputs("<p>The model trained on all of them, so these are training scores.</p>\n", html);
    else if (data->seen_by_model)
        fprintf(html, "<p>Left out: %d image%s that the model trained on.</p>\n",
                data->seen_by_model, plural(data->seen_by_model));
    if (data->val.fingerprint != trained->checkpoint.info.val_fingerprint)
        fputs(
            "<p class=\"missing\">These are not the validation images that training scored.</p>\n",
            html);
}

void put_review(FILE *html, const Page *page) {
    const char *gallery = page->data->task->gallery.name;
    const Scores *scores = &page->scores;
    fputs(section("Classes", ""), html);
    if (page->missing) {
        fprintf(html,
                "<p class=\"missing\">Each class's scores, the confusion matrix and the %s are "
                "missing: %s.</p>\n",
                gallery ? gallery : "examples", page->missing);
        return;
    }
    put_headline(html, scores, page->trained);
    fputs("<div class=\"figures\">\n", html);
    Table classes = {0};
    for (int c = 0; scores->task->class_scores && c < scores->classes; c++)
        if (class_occurs(scores, c))
            APPEND(&classes, class_row(scores, &page->trained->job.data.class_names, c));
    put_table(html, classes);
    if (scores->confusion) {
        fputs("<figure>", html);
        put_confusion(html, page);
        fputs("<figcaption>The confusion matrix. A cell's shade is its share of the row."
              "</figcaption></figure>\n",
              html);
    }
    fputs("</div>\n", html);
    if (page->gallery)
        fprintf(html,
                "<p>The %s are on <a href=\"images.html\">a page of their own</a>, so that "
                "this one can be shared.</p>\n",
                gallery);
    else if (gallery)
        fputs("<p>It gets every validation image right.</p>\n", html);
}
