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

static void add_class(Row *row, const Review *review, int label) {
    const Task *task = review->scores.task;
    row_add_text(row, "class", NULL, review->class_names.items[label]);
    row_add_number(row,
                   (Column){task->has_one_class ? "images" : task->class_count, .unit = UNIT_COUNT},
                   review->scores.per_class[label].examples);
    /* The score whose mean is the headline comes first, as IoU does for the mean IoU. */
    for (int leads = 1; leads >= 0; leads--)
        for (const ScoreColumn *score = task->class_scores; score->field; score++)
            if (text_ends_with(task->headline->title, score->title) == leads)
                row_add_number(row, score_column(score),
                               class_score_of(&review->scores, label, score));
    row_add_text(row, "most_often_taken_for", NULL, usual_mistake(review, label));
}

static bool occurs(const Review *review, int label) {
    return review->scores.per_class[label].examples + review->scores.per_class[label].predicted > 0;
}

static void put_classes(FILE *html, const Review *review) {
    Table table = {0};
    for (int c = 0; c < review->scores.classes; c++)
        if (occurs(review, c))
            add_class(table_add_row(&table), review, c);
    put_table(html, table);
}

static void put_exhibits(FILE *html, const Review *review, const Exhibits *list) {
    bool of_masks = review->scores.task->labels_pixels;
    fprintf(html, "<div class=\"%s\">\n", of_masks ? "masks" : "mistakes");
    for (const Exhibit *exhibit = list->items; exhibit < list->items + list->count; exhibit++) {
        fputs("<figure>", html);
        for (View view = 0; view < VIEW_COUNT; view++)
            if (exhibit->views[view].bytes)
                put_png(html, exhibit->views[view].bytes, exhibit->views[view].size);
        fputs("<figcaption>", html);
        if (of_masks) {
            fprintf(html, "%.1f%% of the pixels wrong<br>", 100 * exhibit->badness);
        } else {
            put_element(html, "b", review->class_names.items[exhibit->label]);
            fputs("taken for ", html);
            put_element(html, "b", review->class_names.items[exhibit->predicted]);
            fprintf(html, "at %.1f%%<br>", 100 * exp(exhibit->badness));
        }
        put_element(html, "small", exhibit->name);
        fputs("</figcaption></figure>\n", html);
    }
    fputs("</div>\n", html);
}

static void put_mistakes(FILE *html, const Review *review) {
    put_section(html, "Most confident mistakes",
                "The validation images as the net gets them. Look here for wrong labels.");
    put_exhibits(html, review, &review->mistakes);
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

static void put_masks(FILE *html, const Review *review) {
    put_section(html, "Images, masks and predictions",
                "From all over the validation set: each image, its mask, and what the model makes "
                "of it. Striped pixels are ignored.");
    put_legend(html, review);
    put_exhibits(html, review, &review->sample);
    if (!review->mistakes.count)
        return;
    put_section(html, "Worst images",
                "Those with the largest share of wrong pixels. Look here for wrong masks.");
    put_exhibits(html, review, &review->mistakes);
}

void put_review(FILE *html, const Review *review, const ReportData *data) {
    put_section(html, "Classes", "");
    if (!review || review->missing) {
        fprintf(html,
                "<p class=\"missing\">Each class's scores, the confusion matrix and the %s are "
                "missing: ",
                data->task->labels_pixels ? "predicted masks" : "most confident mistakes");
        put_text(html, review ? review->missing : "the report was made with --no-data");
        fputs(".</p>\n", html);
        return;
    }
    const Scores *scores = &review->scores;
    const ScoreColumn *headline = scores->task->headline;
    fprintf(html,
            "<p class=\"note\">From %s, of epoch %.4g, with %s statistics: %s %s on %d "
            "image%s. Scores are in percent.</p>\n",
            review->checkpoint, review->epoch, choice_name(eval_stats_names, scores->stats).text,
            headline->title, score_text(headline, score_of(scores, headline)).text, scores->count,
            plural(scores->count));
    if (review->is_training_score)
        fputs("<p>The model trained on all of them, so these are training scores.</p>\n", html);
    else if (review->seen)
        fprintf(html, "<p>Left out: %d image%s that the model trained on.</p>\n", review->seen,
                plural(review->seen));
    if (review->is_other_set)
        fputs(
            "<p class=\"missing\">These are not the validation images that training scored.</p>\n",
            html);
    fputs("<div class=\"figures\">\n", html);
    if (scores->task->class_scores)
        put_classes(html, review);
    if (scores->confusion) {
        fputs("<figure>", html);
        put_confusion(html, review);
        fputs("<figcaption>The confusion matrix. A cell's shade is its share of the row."
              "</figcaption></figure>\n",
              html);
    }
    fputs("</div>\n", html);
    if (review_has_images(review))
        fprintf(html,
                "<p>The %s are on <a href=\"images.html\">a page of their own</a>, so that "
                "this one can be shared.</p>\n",
                scores->task->labels_pixels ? "predicted masks" : "most confident mistakes");
    else if (scores->task->labels_pixels || scores->task->has_one_class)
        fputs("<p>It gets every validation image right.</p>\n", html);
}

void put_images(FILE *html, const Page *page) {
    (page->review->scores.task->labels_pixels ? put_masks : put_mistakes)(html, page->review);
}
