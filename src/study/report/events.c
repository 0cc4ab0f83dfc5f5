#include "study/report/events.h"

#include "core/memory.h"
#include "io/metrics.h"
#include "io/run_state.h"

#include <stdlib.h>

enum { MOST_EVENTS = 2000 }; /* of one kind */

static Status visit_metrics(const char *dir, EventVisitor *visit, void *context, Error *error) {
    char *path = run_file_path(dir, FILE_METRICS);
    Status status = metrics_visit(path, visit, context, error);
    free(path);
    return status;
}

static void keep_last(void *last, json_t *event, long end) {
    (void)end;
    json_decref(*(json_t **)last);
    *(json_t **)last = json_incref(event);
}

Status events_read_last(json_t **last, const char *dir, Error *error) {
    *last = NULL;
    return visit_metrics(dir, keep_last, last, error);
}

/* How many lines of the file an event stands for. */
static double lines_of(const json_t *event) {
    return json_number_value(json_object_get(event, "lines"));
}

static void average_into(json_t *mean, json_t *event) {
    double lines = lines_of(mean) + lines_of(event), share = lines_of(event) / lines;
    const char *key;
    json_t *value;
    json_object_foreach (event, key, value) {
        json_t *own = json_object_get(mean, key);
        double old = json_number_value(own);
        if (json_is_number(own) && json_is_number(value))
            json_object_set_new(mean, key,
                                json_real((1 - share) * old + share * json_number_value(value)));
    }
    json_object_set_new(mean, "lines", json_real(lines));
}

/* `kinds` has an array for each kind of event and of statistics. A full one is halved. */
static void add_event(void *kinds, json_t *event, long end) {
    (void)end;
    const char *name = json_string_value(json_object_get(event, "event"));
    const char *stats = json_string_value(json_object_get(event, "stats"));
    char *kind = format_text("%s %s", name ? name : "", stats ? stats : "");
    if (!json_object_get(kinds, kind))
        json_object_set_new(kinds, kind, json_array());
    json_t *events = json_object_get(kinds, kind);
    free(kind);

    json_object_set_new(event, "lines", json_real(1));
    json_t *last = json_array_get(events, json_array_size(events) - 1);
    if (lines_of(last) < lines_of(json_array_get(events, 0))) {
        average_into(last, event);
        return;
    }
    if (json_array_size(events) == MOST_EVENTS)
        for (size_t i = 0; i < MOST_EVENTS / 2; i++) {
            average_into(json_array_get(events, i), json_array_get(events, i + 1));
            json_array_remove(events, i + 1);
        }
    json_array_append(events, event);
}

Status events_read(json_t **events, const char *dir, Error *error) {
    json_t *kinds = json_object(), *some;
    Status status = visit_metrics(dir, add_event, kinds, error);
    const char *kind;
    *events = json_array();
    json_object_foreach (kinds, kind, some)
        json_array_extend(*events, some);
    json_decref(kinds);
    return status;
}
