/* The part of a run's page that comes from scoring its checkpoint. */
#include "base/text.h"
#include "study/report/page/page.h"

/* The wrong class that gets the most of this one's examples, and how many; or NULL. */
static const char *usual_mistake(const Review *review, int label) {
    const Scores *scores = &review->scores;
    if (!scores->confusion)
        return NULL;
    const double *row = scores->confusion + (size_t)label * scores->classes;
    int most = -1;
    for (int c = 0; c < scores->classes; c++)
        if (c != label && row[c] > (most < 0 ? 0 : row[most]))
            most = c;
    return most < 0 ? NULL : arena_text("%s (%.0f)", review->class_names.items[most], row[most]);
}

static Row class_row(const Review *review, int label) {
    const Task *task = review->scores.task;
    Row row = {0};
    add_text(&row, "class", NULL, review->class_names.items[label]);
    add_number(&row, same_text(task->class_count, "count") ? "images" : task->class_count, NULL,
               UNIT_COUNT, review->scores.per_class[label].examples);
    /* The score whose mean is the headline comes first, as IoU does for the mean IoU. */
    for (int leads = 1; leads >= 0; leads--)
        for (const ScoreColumn *score = task->class_scores; score->field; score++)
            if (text_ends_with(task->headline->title, score->title) == leads)
                add_score(&row, score, class_score_of(&review->scores, label, score));
    add_text(&row, "most_often_taken_for", NULL, usual_mistake(review, label));
    return row;
}

static bool occurs(const Review *review, int label) {
    return review->scores.per_class[label].examples + review->scores.per_class[label].predicted > 0;
}

void put_review(FILE *html, const Page *page) {
    static const char MISSING[] = "<p class=\"missing\">%s.</p>\n"; /* never users' text */
    const Review *review = &page->review;
    const char *gallery = page->data->task->gallery.name;
    put_section(html, "Classes", "");
    if (review->missing) {
        fprintf(html, MISSING,
                arena_text("Each class's scores, the confusion matrix and the %s are missing: %s",
                           gallery ? gallery : "examples", review->missing));
        return;
    }
    const Scores *scores = &review->scores;
    const ScoreColumn *headline = scores->task->headline;
    fprintf(html,
            "<p class=\"note\">From %s, of epoch %.4g, with %s statistics: %s %s on %d "
            "image%s.%s%s</p>\n",
            review->checkpoint, review->epoch, choice_name(eval_stats_names, scores->stats).text,
            headline->title, score_text(headline, score_of(scores, headline)).text, scores->count,
            plural(scores->count),
            isnan(scores->low) ? ""
                               : arena_text(" Its 95%% interval is %s to %s.",
                                            score_text(headline, scores->low).text,
                                            score_text(headline, scores->high).text),
            *headline->unit ? " Scores are in percent." : "");
    if (review->is_training_score)
        fputs("<p>The model trained on all of them, so these are training scores.</p>\n", html);
    else if (review->seen)
        fprintf(html, "<p>Left out: %d image%s that the model trained on.</p>\n", review->seen,
                plural(review->seen));
    if (review->is_other_set)
        fprintf(html, MISSING, "These are not the validation images that training scored");
    fputs("<div class=\"figures\">\n", html);
    Table classes = {0};
    for (int c = 0; scores->task->class_scores && c < scores->classes; c++)
        if (occurs(review, c))
            APPEND(&classes, class_row(review, c));
    put_table(html, classes);
    if (scores->confusion) {
        fputs("<figure>", html);
        put_confusion(html, page);
        fputs("<figcaption>The confusion matrix. A cell's shade is its share of the row."
              "</figcaption></figure>\n",
              html);
    }
    fputs("</div>\n", html);
    if (review_has_images(review))
        fprintf(html,
                "<p>The %s are on <a href=\"images.html\">a page of their own</a>, so that "
                "this one can be shared.</p>\n",
                gallery);
    else if (gallery)
        fputs("<p>It gets every validation image right.</p>\n", html);
}

static void put_legend(FILE *html, const Review *review) {
    fputs("<p class=\"legend\">\n", html);
    for (int c = 0; c < review->scores.classes; c++) {
        const uint8_t *rgb = review->palette.colours[c];
        if (!occurs(review, c))
            continue;
        fprintf(html, "<span style=\"border-color: #%02x%02x%02x\">", rgb[0], rgb[1], rgb[2]);
        put_text(html, review->class_names.items[c]);
        fputs("</span>\n", html);
    }
    fputs("</p>\n", html);
}

/* An example with a mask is a strip of views. The further ones are in the classes' colours. */
static void put_exhibits(FILE *html, const Review *review, GalleryPart part, Exhibits list) {
    if (!list.count)
        return;
    bool has_views = review->scores.task->labels_pixels;
    put_section(html, part.heading, part.note);
    if (has_views)
        put_legend(html, review);
    fprintf(html, "<div class=\"%s\">\n", has_views ? "strips" : "tiles");
    EACH (exhibit, list) {
        fputs("<figure>", html);
        EACH (view, exhibit->views)
            put_png(html, view->bytes, view->size);
        fputs("<figcaption>", html);
        if (*exhibit->judgement.truth) {
            put_element(html, "b", exhibit->judgement.truth);
            fputs("taken for ", html);
            put_element(html, "b", exhibit->judgement.guess);
        }
        put_text(html, exhibit->judgement.measure);
        fputs("<br>", html);
        put_element(html, "small", exhibit->name);
        fputs("</figcaption></figure>\n", html);
    }
    fputs("</div>\n", html);
}

void put_images(FILE *html, const Page *page) {
    const Review *review = &page->review;
    put_head(html, page);
    put_exhibits(html, review, review->scores.task->gallery.sample, review->sample);
    put_exhibits(html, review, review->scores.task->gallery.worst, review->worst);
    fputs("</html>\n", html);
}
