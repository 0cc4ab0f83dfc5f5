#include "study/report/data.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "config/values.h"
#include "io/files.h"
#include "io/run_state.h"
#include "study/report/report.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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
static Status add_result(json_t *run, const char *dir, const json_t *last, Error *error) {
    RunContents contents;
    Status status = run_read(&contents, dir, READ_STATE, error);
    bool is_damaged = contents.damaged == FILE_CHECKPOINT;
    if (is_damaged) { /* its metrics are still worth showing */
        notice("%s", error->message);
        status = STATUS_OK;
    }
    json_object_set_new(run, "result",
                        run_has_ended(contents.state)
                            ? json_incref(contents.result)
                            : json_pack("{s:s, s:O?, s:O?, s:b}", "status",
                                        is_damaged ? "damaged" : "unfinished", "step",
                                        json_object_get(last, "step"), "epoch",
                                        json_object_get(last, "epoch"), "is_training",
                                        contents.state == RUN_RUNNING));
    run_contents_free(&contents);
    return status;
}

static Status read_config_text(char **text, const char *dir, Error *error) {
    char *path = run_file_path(dir, FILE_CONFIG);
    Status status = file_read(path, DOCUMENT_MAX_BYTES, text, &(size_t){0}, error);
    free(path);
    return status;
}

/* Through the table of keys, so that those which an older run's file lacks get their defaults. */
static Status add_config(json_t *run, const char *dir, Error *error) {
    char *text = NULL;
    TRY(read_config_text(&text, dir, error));
    Config config;
    Status status = config_parse_trained(&config, text, "config.yaml", NULL, error);
    json_t *values = json_object();
    for (int i = 0; status == STATUS_OK && option_at(i); i++) {
        const Option *option = option_at(i);
        char *value = value_format(&config, option);
        bool is_unknown = option->type == OPTION_CLASS_NAMES && value_is_blank(&config, option);
        if (option_applies(option, &config) && !is_unknown)
            json_object_set_new(values, option->key, text_as_json(value));
        free(value);
    }
    json_object_set_new(run, "config", values);
    if (status == STATUS_OK)
        json_object_update_missing_new(run, json_pack("{s:i}", "seed", config.train.seed));
    config_free(&config);
    free(text);
    return status;
}

bool folder_has(const char *dir, const char *name) {
    char *path = format_text("%s/%s", dir, name);
    bool exists = access(path, F_OK) == 0;
    free(path);
    return exists;
}

static bool has_decoder(const json_t *run, const char *name) {
    return has_text(json_object_get(run, "config"), "model.decoder", name);
}

/* data->events has room for it. */
static Status read_run(ReportData *data, size_t index, const char *dir, Error *error) {
    json_t *run = json_array_get(data->runs, index);
    json_object_set_new(run, "index", json_integer((json_int_t)index));
    if (folder_has(dir, "config.yaml") && add_config(run, dir, error) != STATUS_OK) {
        if (data->kind == REPORT_COMPARISON) { /* it might be averaged with other experiments */
            error_prefix(error, "%s cannot be compared, so name the other runs without it", dir);
            return STATUS_BAD_INPUT;
        }
        notice("the report leaves out the settings of %s: %s", dir, error->message);
    }
    bool of_masks = has_decoder(run, "unet");
    const ScoreName *best_by =
        score_named(text_at(json_object_get(run, "config"), "eval.best_by"), of_masks);
    TRY(events_read(&data->events[index], dir, best_by ? best_by : score_at(0, of_masks),
                    has_auto_stats(run), error));
    return add_result(run, dir, data->events[index].last, error);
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
    data->events = allocate(json_array_size(data->runs), sizeof(Events));
    Status status = STATUS_OK;
    for (size_t i = 0; status == STATUS_OK && i < json_array_size(data->runs); i++) {
        char *run_dir = format_text("%s/%s", dir, text_at(json_array_get(data->runs, i), "dir"));
        status = read_run(data, i, run_dir, error);
        free(run_dir);
    }
    return status;
}

static bool has_score(const ReportData *data, const char *field) {
    for (size_t i = 0; i < json_array_size(data->runs); i++)
        if (json_object_get(json_array_get(data->events[i].latest, 0), field) ||
            json_object_get(json_object_get(json_array_get(data->runs, i), "result"), field))
            return true;
    return false;
}

/* A run that has not begun has no config, and one classifier is enough to need the usual names. */
static bool is_of_masks(const ReportData *data) {
    bool segments = has_score(data, "miou");
    for (size_t i = 0; i < json_array_size(data->runs); i++) {
        if (has_decoder(json_array_get(data->runs, i), "none"))
            return false;
        segments |= has_decoder(json_array_get(data->runs, i), "unet");
    }
    return segments;
}

void report_data_choose_scores(ReportData *data) {
    data->of_masks = is_of_masks(data);
    data->training_score = score_named("top1", data->of_masks);
    for (int i = 0, count = 0; score_at(i, data->of_masks); i++) {
        const ScoreName *score = score_at(i, data->of_masks);
        if (score->traits & SCORE_OPTIONAL && !has_score(data, score->field))
            continue;
        data->scores[count++] = score;
        if (score->traits & SCORE_HEADLINE && !data->score)
            data->score = score;
    }
}

void report_data_start(ReportData *data, ReportKind kind, json_t *name) {
    *data = (ReportData){.kind = kind};
    data->axes = json_array();
    data->runs = json_array();
    data->plan = json_pack("{s:o, s:o, s:o}", "name", name, "axes", data->axes, "runs", data->runs);
}

Status report_data_add(ReportData *data, const char *dir, const char *name, Error *error) {
    size_t index = json_array_size(data->runs);
    json_array_append_new(data->runs,
                          json_pack("{s:o, s:{}}", "dir", text_as_json(name), "settings"));
    data->events = reallocate(data->events, index + 1, sizeof(Events));
    return read_run(data, index, dir, error);
}

static Status read_single_run(ReportData *data, const char *dir, Error *error) {
    char *full = realpath(dir, NULL);
    const char *name = basename(full ? full : dir);
    report_data_start(data, REPORT_RUN, text_as_json(name));
    Status status = read_config_text(&data->config, dir, error);
    if (status == STATUS_OK)
        status = report_data_add(data, dir, name, error);
    free(full);
    return status;
}

bool is_run_or_sweep(const char *dir) {
    return folder_has(dir, "sweep.json") || folder_has(dir, "config.yaml");
}

Status report_data_read(ReportData *data, const char *dir, Error *error) {
    *data = (ReportData){.kind = REPORT_SWEEP};
    TRY(read_object(dir, "sweep.json", &data->plan, error));
    TRY(data->plan ? read_sweep(data, dir, error) : read_single_run(data, dir, error));
    report_data_choose_scores(data);
    return STATUS_OK;
}

void report_data_free(ReportData *data) {
    for (size_t i = 0; data->events && i < json_array_size(data->runs); i++)
        events_free(&data->events[i]);
    free(data->events);
    json_decref(data->plan);
    free(data->config);
}
