/* The part of a run's page that comes from scoring its checkpoint. */
#include "core/memory.h"
#include "io/text.h"
#include "study/report/page/page.h"

#include <stdlib.h>

/* The wrong class that gets the most of this one's examples, and how many; or null. */
static json_t *usual_mistake(const Review *review, int label) {
    const Scores *scores = &review->scores;
    if (!scores->confusion)
        return json_null();
    const double *row = scores->confusion + (size_t)label * scores->classes;
    int most = -1;
    for (int c = 0; c < scores->classes; c++)
        if (c != label && row[c] > (most < 0 ? 0 : row[most]))
            most = c;
    if (most < 0)
        return json_null();
    char *text = format_text("%s (%.0f)", review->class_names.items[most], row[most]);
    json_t *json = text_as_json(text);
    free(text);
    return json;
}

static void put_classes(FILE *html, const Review *review) {
    json_t *table = json_array();
    for (int c = 0; c < review->scores.classes; c++) {
        ClassCounts counts = review->scores.per_class[c];
        ClassScores own = class_scores(counts);
        if (counts.examples + counts.predicted > 0)
            json_array_append_new(table,
                                  json_pack("{s:o, s:I, s:o, s:o, s:o, s:o}", "class",
                                            text_as_json(review->class_names.items[c]), "count",
                                            (json_int_t)counts.examples, "recall",
                                            json_measure(own.recall), "precision",
                                            json_measure(own.precision), "f1", json_measure(own.f1),
                                            "most_often_taken_for", usual_mistake(review, c)));
    }
    put_table(html, table, "", review->scores.of_masks);
    json_decref(table);
}

static void put_mistakes(FILE *html, const Review *review) {
    put_section(html, "Most confident mistakes",
                review->count ? "The validation images as the net gets them. Look here for wrong "
                                "labels."
                              : "There are none: it gets every validation image right.");
    fputs("<div class=\"mistakes\">\n", html);
    for (const Mistake *mistake = review->mistakes; mistake < review->mistakes + review->count;
         mistake++) {
        fputs("<figure>", html);
        if (mistake->png)
            put_png(html, mistake->png, mistake->png_size);
        fputs("<figcaption>", html);
        put_element(html, "b", review->class_names.items[mistake->label]);
        fputs("taken for ", html);
        put_element(html, "b", review->class_names.items[mistake->predicted]);
        fprintf(html, "at %.1f%%<br>", 100 * exp(mistake->log_probability));
        put_element(html, "small", mistake->name);
        fputs("</figcaption></figure>\n", html);
    }
    fputs("</div>\n", html);
}

void put_review(FILE *html, const Review *review, const ScoreName *headline) {
    put_section(html, "Classes", "");
    if (!review || review->missing) {
        fputs("<p class=\"missing\">Each class's scores, the confusion matrix and the most "
              "confident mistakes are missing: ",
              html);
        put_text(html, review ? review->missing : "the report was made with --no-data");
        fputs(".</p>\n", html);
        return;
    }
    const Scores *scores = &review->scores;
    json_t *totals = scores_json(scores, NULL);
    fprintf(html,
            "<p class=\"note\">From %s, of epoch %.4g, with %s statistics: %s %.2f%% on %d "
            "image%s. Scores are in percent.</p>\n",
            review->checkpoint, review->epoch, choice_name(eval_stats_names, scores->stats).text,
            headline->title, number_at(totals, headline->field), scores->count,
            plural(scores->count));
    json_decref(totals);
    if (review->is_other_set)
        fputs(
            "<p class=\"missing\">These are not the validation images that training scored.</p>\n",
            html);
    fputs("<div class=\"figures\">\n", html);
    put_classes(html, review);
    if (scores->confusion) {
        fputs("<figure>", html);
        put_confusion(html, review);
        fputs("<figcaption>The confusion matrix. A cell's shade is its share of the row."
              "</figcaption></figure>\n",
              html);
    }
    fputs("</div>\n", html);
    put_mistakes(html, review);
}
