/* Reads runs and sweeps. */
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

static Status read_outcome(ReportRun *run, const char *dir, bool compares, Error *error) {
    SCOPED(run_contents_free) RunContents contents = {0};
    Status status = run_read(&contents, dir, READ_STATE, error);
    bool is_damaged = contents.damaged == FILE_CHECKPOINT; /* its metrics are still worth showing */
    if (is_damaged)
        notice("%s", error->message);
    else
        TRY(status);
    run->outcome = is_damaged ? DAMAGED : UNFINISHED;
    run->is_training = contents.state == RUN_RUNNING;
    run->val_fingerprint = number_at(contents.result, "val_fingerprint");
    if (compares && isnan(run->val_fingerprint) && contents.state == RUN_FINISHED) {
        run_contents_free(&contents); /* before 0.3, only a checkpoint had it */
        run_read(&contents, dir, READ_CHECKPOINT, &(Error){0});
    }
    if (contents.source != NO_FILE && contents.checkpoint.info.val_fingerprint)
        run->val_fingerprint = contents.checkpoint.info.val_fingerprint;
    if (!run_has_ended(contents.state))
        return STATUS_OK;
    run->outcome = contents.state == RUN_FINISHED ? FINISHED : DIVERGED;
    run->result = arena_keep_json(json_incref(contents.result));
    run->step = number_at(run->result, "step");
    run->epoch = number_at(run->result, "epoch");
    if (isnan(run->step_batch)) {
        run->step_batch = number_at(run->result, "step_batch");
        run->norm_batch = number_at(run->result, "norm_batch");
    }
    return STATUS_OK;
}

/* Through the table of keys, so that those which an older run's file lacks get their defaults. */
static Status read_config(ReportRun *run, const char *dir, bool compares, Error *error) {
    char *text = NULL;
    TRY(file_read(arena_keep(run_file_path(dir, FILE_CONFIG)), DOCUMENT_MAX_BYTES, &text,
                  &(size_t){0}, error));
    SCOPED(config_free) Config config = {0};
    TRY(config_parse_trained(&config, arena_keep(text), "config.yaml", NULL, error));
    run->task = task_of(&config);
    const Option *option;
    for (int i = 0; (option = option_at(i)); i++) {
        bool is_unknown = option->type == OPTION_CLASS_NAMES && value_is_blank(&config, option);
        /* Each fold measures its own, which config.yaml then lists under `derived`. */
        is_unknown |= compares && config.data.folds &&
                      key_matches(option->key, "data.@(mean|std)") &&
                      strstr(text, arena_text("\n  %s: ", option->key));
        if (option_applies(option, &config) && !is_unknown)
            APPEND(&run->config, (KeyValue){option->key, value_text(&config, option)});
    }
    if (config.data.folds)
        run->fold = config.data.fold;
    if (isnan(run->seed))
        run->seed = config.train.seed;
    return STATUS_OK;
}

/* `run` comes with what a sweep.json says of it. */
static Status add_run(ReportData *data, ReportRun run, const char *dir, Error *error) {
    if (folder_has(dir, "config.yaml") &&
        read_config(&run, dir, data->kind == REPORT_COMPARISON, error) != STATUS_OK) {
        if (data->kind == REPORT_COMPARISON) { /* it might be averaged with other experiments */
            error_prefix(error, "%s cannot be compared, so name the other runs without it", dir);
            return STATUS_BAD_INPUT;
        }
        notice("the report leaves out the settings of %s: %s", dir, error->message);
    }
    const Task *task = run.task ? run.task : task_at(0);
    const ScoreColumn *best_by = task_score(task, setting_of(run.config, "eval.best_by"));
    run.best_by = best_by ? best_by : task->headline;
    run.has_auto_stats = setting_is(run.config, "eval.stats", "auto");
    TRY(events_read(&run, dir, error));
    TRY(read_outcome(&run, dir, data->kind == REPORT_COMPARISON, error));
    const json_t *scores = latest_scores(&run) ? latest_scores(&run) : final_scores(&run, "auto");
    if (!run.task && scores)
        run.task = task_of_scores(scores);
    APPEND(&data->runs, run);
    return STATUS_OK;
}

Status report_data_add(ReportData *data, const char *dir, const char *name, Error *error) {
    ReportRun run = {arena_keep(text_as_utf8(name)), .seed = NAN, .fold = NAN, .step_batch = NAN,
                     .norm_batch = NAN};
    return add_run(data, run, dir, error);
}

/* These two return false if one of the values is not a text. */
static bool read_texts(Texts *texts, const json_t *one_or_list) {
    if (json_is_string(one_or_list))
        APPEND(texts, json_string_value(one_or_list));
    for (size_t i = 0; i < json_array_size(one_or_list); i++)
        APPEND(texts, json_string_value(json_array_get(one_or_list, i)));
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
    Settings baseline = {0};
    bool has_baseline = read_settings(&baseline, json_object_get(wishes, "baseline"));
    bool is_valid = json_is_array(axes) && read_texts(&data->axes, axes) && json_array_size(runs) &&
                    read_texts(&data->series, json_object_get(wishes, "series"));
    for (size_t i = 0; is_valid && i < json_array_size(runs); i++) {
        const json_t *entry = json_array_get(runs, i);
        ReportRun run = {text_at(entry, "dir"), .seed = number_at(entry, "seed"),
                         .fold = number_at(entry, "fold"),
                         .step_batch = number_at(entry, "step_batch"),
                         .norm_batch = number_at(entry, "norm_batch")};
        is_valid = run.dir && read_settings(&run.settings, json_object_get(entry, "settings"));
        run.is_baseline = has_baseline && settings_equal(run.settings, baseline);
        if (is_valid)
            TRY(add_run(data, run, arena_text("%s/%s", dir, run.dir), error));
    }
    return is_valid ? STATUS_OK : BAD_INPUT(error, "%s is damaged; run the sweep again", path);
}

Status report_data_read(ReportData *data, const char *dir, Error *error) {
    if (folder_has(dir, "sweep.json"))
        return read_sweep(data, dir, error);
    const char *full = arena_keep(realpath(dir, NULL));
    *data = (ReportData){REPORT_RUN, .name = arena_keep(text_as_utf8(basename(full ? full : dir)))};
    return report_data_add(data, dir, data->name, error);
}
