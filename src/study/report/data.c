#include "study/report/data.h"

#include "base/log.h"
#include "base/text.h"
#include "config/values.h"
#include "io/files.h"
#include "io/run_state.h"
#include "study/report/report.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *const OUTCOME_NAMES[OUTCOME_COUNT] = {"finished", "diverged", "damaged", "unfinished"};

bool folder_has(const char *dir, const char *name) {
    return access(arena_text("%s/%s", dir, name), F_OK) == 0;
}

bool is_run_or_sweep(const char *dir) {
    return folder_has(dir, "sweep.json") || folder_has(dir, "config.yaml");
}

void report_runs_append(ReportRuns *runs, ReportRun *run) {
    runs->items = list_with_room(runs->items, runs->count, sizeof(ReportRun *));
    runs->items[runs->count++] = run;
}

ReportRuns report_runs_copy(ReportRuns runs) {
    ReportRuns copy = {0};
    for (int i = 0; i < runs.count; i++)
        report_runs_append(&copy, runs.items[i]);
    return copy;
}

const json_t *final_scores_at(const ReportRun *run, size_t index) {
    return json_array_get(json_object_get(run->result, "evaluations"), index);
}

const json_t *final_scores(const ReportRun *run, const char *stats) {
    const json_t *scores;
    for (size_t i = 0; stats && (scores = final_scores_at(run, i)); i++)
        if (same_text(stats, "auto") || same_text(stats, text_at(scores, "stats")))
            return scores;
    return NULL;
}

const json_t *latest_scores(const ReportRun *run) {
    return text_at(run->result, "stats") ? NULL : json_array_get(run->events.latest, 0);
}

Texts kinds_of_stats(ReportRuns runs, size_t first) {
    Texts kinds = {0};
    const json_t *scores;
    for (int i = 0; i < runs.count; i++)
        for (size_t j = first; (scores = final_scores_at(runs.items[i], j)); j++)
            if (text_at(scores, "stats"))
                texts_add(&kinds, text_at(scores, "stats"));
    return kinds;
}

/* A run that has no result shows how far it has come. */
static Status read_outcome(ReportRun *run, const char *dir, Error *error) {
    SCOPED(run_contents_free) RunContents contents = {0};
    Status status = run_read(&contents, dir, READ_STATE, error);
    if (contents.damaged == FILE_CHECKPOINT) { /* its metrics are still worth showing */
        notice("%s", error->message);
        run->outcome = DAMAGED;
    } else {
        TRY(status);
        run->outcome = contents.state == RUN_DIVERGED ? DIVERGED : UNFINISHED;
    }
    if (contents.state == RUN_FINISHED)
        run->outcome = FINISHED;
    if (run_has_ended(contents.state))
        run->result = arena_keep_json(json_incref(contents.result));
    run->is_training = contents.state == RUN_RUNNING;
    run->step = number_at(run->result ? run->result : run->events.last, "step");
    run->epoch = number_at(run->result ? run->result : run->events.last, "epoch");
    if (isnan(run->step_batch)) {
        run->step_batch = number_at(run->result, "step_batch");
        run->norm_batch = number_at(run->result, "norm_batch");
    }
    return STATUS_OK;
}

static Status read_config_text(const char **text, const char *dir, Error *error) {
    char *bytes = NULL;
    TRY(file_read(arena_keep(run_file_path(dir, FILE_CONFIG)), DOCUMENT_MAX_BYTES, &bytes,
                  &(size_t){0}, error));
    *text = arena_keep(bytes);
    return STATUS_OK;
}

/* Through the table of keys, so that those which an older run's file lacks get their defaults. */
static Status read_config(ReportRun *run, const char *dir, Error *error) {
    const char *text = NULL;
    TRY(read_config_text(&text, dir, error));
    SCOPED(config_free) Config config = {0};
    TRY(config_parse_trained(&config, text, "config.yaml", NULL, error));
    run->task = task_of(&config);
    Settings *values = &run->config;
    const Option *option;
    for (int i = 0; (option = option_at(i)); i++) {
        bool is_unknown = option->type == OPTION_CLASS_NAMES && value_is_blank(&config, option);
        if (!option_applies(option, &config) || is_unknown)
            continue;
        values->items = list_with_room(values->items, values->count, sizeof(KeyValue));
        values->items[values->count++] = (KeyValue){option->key, value_text(&config, option)};
    }
    if (isnan(run->seed))
        run->seed = config.train.seed;
    return STATUS_OK;
}

/* `known` has what a sweep.json says of the run. */
static Status add_run(ReportData *data, ReportRun known, const char *dir, Error *error) {
    ReportRun *run = arena_allocate(1, sizeof *run);
    *run = known;
    report_runs_append(&data->runs, run);
    if (folder_has(dir, "config.yaml") && read_config(run, dir, error) != STATUS_OK) {
        if (data->kind == REPORT_COMPARISON) { /* it might be averaged with other experiments */
            error_prefix(error, "%s cannot be compared, so name the other runs without it", dir);
            return STATUS_BAD_INPUT;
        }
        notice("the report leaves out the settings of %s: %s", dir, error->message);
    }
    const Task *task = run->task ? run->task : task_at(0);
    const ScoreColumn *best_by = task_score(task, setting_of(run->config, "eval.best_by"));
    TRY(events_read(&run->events, dir, best_by ? best_by : task->headline, has_auto_stats(run),
                    error));
    TRY(read_outcome(run, dir, error));
    const json_t *scores = latest_scores(run) ? latest_scores(run) : final_scores_at(run, 0);
    if (!run->task && scores)
        run->task = task_of_scores(scores);
    return STATUS_OK;
}

Status report_data_add(ReportData *data, const char *dir, const char *name, Error *error) {
    ReportRun run = {arena_keep(text_as_utf8(name)), .seed = NAN, .step_batch = NAN};
    return add_run(data, run, dir, error);
}

/* These two return false if one of the values is not a text. */
static bool read_texts(Texts *texts, const json_t *one_or_list) {
    if (json_is_string(one_or_list))
        texts_append(texts, json_string_value(one_or_list));
    for (size_t i = 0; i < json_array_size(one_or_list); i++)
        texts_append(texts, json_string_value(json_array_get(one_or_list, i)));
    return !texts_have(*texts, NULL);
}

static bool read_settings(Settings *settings, json_t *object) {
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value)
        *settings = settings_with(*settings, key, json_string_value(value));
    return json_is_object(object) && (size_t)settings->count == json_object_size(object);
}

static Status read_sweep(ReportData *data, const char *dir, Error *error) {
    const char *path = arena_text("%s/sweep.json", dir);
    json_error_t problem;
    const json_t *plan = arena_keep_json(json_load_file(path, JSON_REJECT_DUPLICATES, &problem));
    if (!json_is_object(plan))
        return BAD_INPUT(error, "%s is damaged (%s); remove it and run the job again", path,
                         plan ? "not an object" : problem.text);
    if (number_at(plan, "format_version") > SWEEP_FORMAT_VERSION)
        return BAD_INPUT(error, "%s has format_version %g; use a newer Cohort", path,
                         number_at(plan, "format_version"));
    const json_t *axes = json_object_get(plan, "axes"), *runs = json_object_get(plan, "runs"),
                 *wishes = json_object_get(plan, "report");
    *data = (ReportData){REPORT_SWEEP, text_at(plan, "name"), .x = text_at(wishes, "x")};
    data->has_baseline = read_settings(&data->baseline, json_object_get(wishes, "baseline"));
    bool is_valid = json_is_array(axes) && read_texts(&data->axes, axes) && json_array_size(runs) &&
                    read_texts(&data->series, json_object_get(wishes, "series"));
    for (size_t i = 0; is_valid && i < json_array_size(runs); i++) {
        const json_t *entry = json_array_get(runs, i);
        ReportRun run = {text_at(entry, "dir"), .seed = number_at(entry, "seed"),
                         .step_batch = number_at(entry, "step_batch"),
                         .norm_batch = number_at(entry, "norm_batch")};
        is_valid = run.dir && read_settings(&run.settings, json_object_get(entry, "settings"));
        if (is_valid)
            TRY(add_run(data, run, arena_text("%s/%s", dir, run.dir), error));
    }
    return is_valid ? STATUS_OK : BAD_INPUT(error, "%s is damaged; run the sweep again", path);
}

static Status read_single_run(ReportData *data, const char *dir, Error *error) {
    const char *full = arena_keep(realpath(dir, NULL));
    *data = (ReportData){REPORT_RUN, .name = arena_keep(text_as_utf8(basename(full ? full : dir)))};
    TRY(read_config_text(&data->config, dir, error));
    return report_data_add(data, dir, data->name, error);
}

Status report_data_read(ReportData *data, const char *dir, Error *error) {
    TRY((folder_has(dir, "sweep.json") ? read_sweep : read_single_run)(data, dir, error));
    report_data_choose_scores(data);
    return STATUS_OK;
}

static bool has_score(const ReportData *data, const char *field) {
    for (int i = 0; i < data->runs.count; i++) {
        const ReportRun *run = data->runs.items[i];
        if (json_object_get(json_array_get(run->events.latest, 0), field) ||
            json_object_get(run->result, field))
            return true;
    }
    return false;
}

static bool has_task(const ReportData *data, const Task *task) {
    for (int i = 0; i < data->runs.count; i++)
        if (data->runs.items[i]->task == task)
            return true;
    return false;
}

/* Adds it to a list that ends with NULL, unless that has a score with the same field. */
static void add_score(const ScoreColumn ***list, const ScoreColumn *score) {
    size_t count = 0;
    for (; *list && (*list)[count]; count++)
        if (same_text((*list)[count]->field, score->field))
            return;
    const ScoreColumn **longer = arena_allocate(count + 2, sizeof(ScoreColumn *));
    for (size_t i = 0; i <= count; i++)
        longer[i] = i < count ? (*list)[i] : score;
    *list = longer;
}

/* Scripts can rely on the first task's columns. Other scores get one once a run has them. */
static bool has_column(const ReportData *data, const ScoreColumn *score) {
    return task_score(task_at(0), score->field) || has_score(data, score->field);
}

static void add_scores_of(ReportData *data, const Task *task) {
    for (const ScoreColumn *score = task->scores; score->field; score++)
        if (has_column(data, score))
            add_score(&data->scores, score);
    add_score(&data->training_scores, task->training_score);
}

void report_data_choose_scores(ReportData *data) {
    int first = 0;
    while (task_at(first) && !has_task(data, task_at(first)))
        first++;
    const Task *task = data->task = task_at(first) ? task_at(first) : task_at(0);
    for (int i = 0; task_at(i); i++)
        if (task_at(i) == task || has_task(data, task_at(i)))
            add_scores_of(data, task_at(i));
    data->loss = task_score(task, "loss");
    add_score(&data->training_scores, data->loss);
    data->training_score = task->training_score;
    data->score = has_column(data, task->headline) ? task->headline : task->training_score;
}
