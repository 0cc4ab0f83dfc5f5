#include "study/report/data.h"

#include "config/document.h"
#include "core/log.h"
#include "core/memory.h"
#include "io/files.h"
#include "io/run_state.h"
#include "io/text.h"
#include "study/report/events.h"
#include "study/report/report.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool has_text(const json_t *object, const char *key, const char *text) {
    const char *found = json_string_value(json_object_get(object, key));
    return found && strcmp(found, text) == 0;
}

bool list_has(const json_t *list, const json_t *value) {
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_equal(json_array_get(list, i), value))
            return true;
    return false;
}

/* Leaves `object` NULL if there is no such file. */
static Status read_object(const char *dir, const char *name, json_t **object, Error *error) {
    char *path = format_text("%s/%s", dir, name);
    json_error_t problem;
    *object = json_load_file(path, JSON_REJECT_DUPLICATES, &problem);
    Status status = STATUS_OK;
    if (!json_is_object(*object) && access(path, F_OK) == 0)
        status = BAD_INPUT(error, "%s is damaged (%s); remove it and run the job again", path,
                           *object ? "not an object" : problem.text);
    free(path);
    return status;
}

/* A run that has no result shows how far it has come. */
static Status add_progress(json_t *run, const char *dir, const char *outcome, Error *error) {
    json_t *last;
    Status status = events_read_last(&last, dir, error);
    json_object_set_new(run, "result",
                        json_pack("{s:s, s:O?, s:O?}", "status", outcome, "step",
                                  json_object_get(last, "step"), "epoch",
                                  json_object_get(last, "epoch")));
    json_decref(last);
    return status;
}

static Status add_result(json_t *run, const char *dir, Error *error) {
    RunContents contents;
    Status status = run_read(&contents, dir, READ_STATE, error);
    if (run_has_ended(contents.state)) {
        json_object_set(run, "result", contents.result);
    } else if (contents.damaged == FILE_CHECKPOINT) { /* its metrics are still worth showing */
        warning("%s", error->message);
        status = add_progress(run, dir, "damaged", error);
    } else if (status == STATUS_OK) {
        status = add_progress(run, dir, "unfinished", error);
    }
    run_contents_free(&contents);
    return status;
}

static bool all_texts(json_t *list_or_object) {
    bool texts = true;
    const char *key;
    size_t index;
    json_t *value;
    json_array_foreach (list_or_object, index, value)
        texts = texts && json_is_string(value);
    json_object_foreach (list_or_object, key, value)
        texts = texts && json_is_string(value);
    return texts;
}

static bool is_valid_plan(const ReportData *data) {
    bool valid = json_is_array(data->axes) && all_texts(data->axes) &&
                 json_array_size(data->runs) &&
                 all_texts(json_object_get(json_object_get(data->plan, "report"), "series"));
    size_t index;
    json_t *run;
    json_array_foreach (data->runs, index, run) {
        json_t *settings = json_object_get(run, "settings");
        valid = valid && json_is_string(json_object_get(run, "dir")) && json_is_object(settings) &&
                all_texts(settings);
    }
    return valid;
}

static Status read_sweep(ReportData *data, const char *dir, Error *error) {
    double version = json_number_value(json_object_get(data->plan, "format_version"));
    if (version > SWEEP_FORMAT_VERSION)
        return BAD_INPUT(error, "%s/sweep.json has format_version %g; use a newer Cohort", dir,
                         version);
    data->axes = json_object_get(data->plan, "axes");
    data->runs = json_object_get(data->plan, "runs");
    if (!is_valid_plan(data))
        return BAD_INPUT(error, "%s/sweep.json is damaged; run the sweep again", dir);
    Status status = STATUS_OK;
    for (size_t i = 0; status == STATUS_OK && i < json_array_size(data->runs); i++) {
        json_t *run = json_array_get(data->runs, i);
        char *run_dir = format_text("%s/%s", dir, json_string_value(json_object_get(run, "dir")));
        status = add_result(run, run_dir, error);
        free(run_dir);
    }
    return status;
}

static json_t *seed_in(const char *config) {
    Forest forest = {0};
    Node root;
    const Node *train = document_parse(&forest, &root, config, "", &(Error){0}) == STATUS_OK
                            ? node_find(&root, "train")
                            : NULL;
    const Node *seed = train ? node_find(train, "seed") : NULL;
    json_t *value = seed ? json_integer(strtol(seed->text, NULL, 10)) : NULL;
    forest_free(&forest);
    return value;
}

static Status read_config(ReportData *data, const char *dir, Error *error) {
    char *path = run_file_path(dir, FILE_CONFIG);
    Status status =
        access(path, F_OK) == 0
            ? file_read(path, DOCUMENT_MAX_BYTES, &data->config, &(size_t){0}, error)
            : BAD_INPUT(error,
                        "%s has neither sweep.json nor config.yaml; give the run.dir of a sweep "
                        "or a run",
                        dir);
    free(path);
    return status;
}

static Status read_single_run(ReportData *data, const char *dir, Error *error) {
    TRY(read_config(data, dir, error));
    char *full = realpath(dir, NULL);
    json_t *name = text_as_json(basename(full ? full : dir));
    free(full);
    json_t *run =
        json_pack("{s:O, s:o?, s:{}}", "dir", name, "seed", seed_in(data->config), "settings");
    data->axes = json_array();
    data->runs = json_pack("[o]", run);
    data->plan = json_pack("{s:o, s:o, s:o}", "name", name, "axes", data->axes, "runs", data->runs);
    TRY(events_read(&data->events, dir, error));
    return add_result(run, dir, error);
}

Status report_data_read(ReportData *data, const char *dir, Error *error) {
    *data = (ReportData){0};
    TRY(read_object(dir, "sweep.json", &data->plan, error));
    return data->plan ? read_sweep(data, dir, error) : read_single_run(data, dir, error);
}

void report_data_free(ReportData *data) {
    json_decref(data->plan);
    json_decref(data->events);
    free(data->config);
}
