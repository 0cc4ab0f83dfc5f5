/* The figures of one run. */
#include "core/memory.h"
#include "study/report/figure.h"

#include <stdlib.h>

enum { MAX_CURVE_POINTS = 200, MAX_MARKED_POINTS = 40 };

static bool read_point(const json_t *event, const char *kind, const char *field, Point *point) {
    const json_t *epoch = json_object_get(event, "epoch"), *value = json_object_get(event, field);
    *point = (Point){.x = json_number_value(epoch), .y = json_number_value(value)};
    return has_text(event, "event", kind) && json_is_number(epoch) && json_is_number(value);
}

/* A long run's steps are averaged in equal shares, for a small file and a clear line. */
static void add_training(Figure *figure, const json_t *events, const char *field,
                         const char *label) {
    Point *points = allocate(json_array_size(events), sizeof *points);
    int count = 0;
    for (size_t i = 0; i < json_array_size(events); i++)
        count += read_point(json_array_get(events, i), "step", field, &points[count]);
    int shares = min_int(count, MAX_CURVE_POINTS);
    for (int share = 0; share < shares; share++) {
        int first = share_start(count, share, shares), end = share_start(count, share + 1, shares);
        Point mean = {0};
        for (int i = first; i < end; i++) {
            mean.x += points[i].x / (end - first);
            mean.y += points[i].y / (end - first);
        }
        figure_add(figure, label, mean)->is_curve = shares > 1;
    }
    free(points);
}

static void add_validation(Figure *figure, const json_t *events, const char *field) {
    size_t index;
    json_t *event;
    json_array_foreach (events, index, event) {
        Point point;
        if (!read_point(event, "eval", field, &point))
            continue;
        char *label = format_text("Validation");
        label_add_statistics(&label, event);
        Series *series = figure_add(figure, label, point);
        series->is_curve = series->count > MAX_MARKED_POINTS;
        free(label);
    }
}

void run_figures(Figure *figures, const ReportData *data) {
    figures[0] = (Figure){.name = "accuracy",
                          .caption = "Accuracy on the training batches, and on the validation set.",
                          .x_label = "Epoch",
                          .y_label = "Top-1 accuracy (%)"};
    add_training(&figures[0], data->events, "top1", "Training");
    add_validation(&figures[0], data->events, "top1");
    figures[1] = (Figure){.name = "loss",
                          .caption = "Loss on the training batches, and on the validation set.",
                          .x_label = "Epoch",
                          .y_label = "Cross-entropy loss",
                          .y_may_be_log = true};
    add_training(&figures[1], data->events, "loss", "Training");
    add_validation(&figures[1], data->events, "loss");
    figures[2] = (Figure){.name = "rate",
                          .caption = "The learning rate's schedule.",
                          .x_label = "Epoch",
                          .y_label = "Learning rate"};
    add_training(&figures[2], data->events, "lr", "");
}
