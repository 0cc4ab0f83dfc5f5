/* What earlier launches have left in a sweep's folder. */
#include "config/values.h"
#include "core/log.h"
#include "core/memory.h"
#include "io/files.h"
#include "study/sweep/steps.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

RunState sweep_run_state(const SweepRun *run, double *top1) {
    char *path = format_text("%s/result.json", run->config.run.dir);
    char *diverged = format_text("%s/diverged.json", run->config.run.dir);
    json_t *result = json_load_file(access(diverged, F_OK) == 0 ? diverged : path, 0, NULL);
    const json_t *score = json_object_get(result, "top1");
    const char *status = json_string_value(json_object_get(result, "status"));
    RunState state = RUN_WAITING;
    if (status)
        state = strcmp(status, "diverged") == 0 ? RUN_DIVERGED : RUN_FINISHED;
    if (top1)
        *top1 = json_is_number(score) ? json_number_value(score) : NAN;
    json_decref(result);
    free(path);
    free(diverged);
    return state;
}

static bool has_checkpoint(const SweepRun *run) {
    char *path = format_text("%s/checkpoint.h5", run->config.run.dir);
    bool exists = access(path, F_OK) == 0;
    free(path);
    return exists;
}

static Status read_stored_config(Config *stored, const SweepRun *run, Error *error) {
    char *path = format_text("%s/config.yaml", run->config.run.dir), *text = NULL;
    size_t size;
    Status status = file_read(path, DOCUMENT_MAX_BYTES, &text, &size, error);
    if (!status)
        status = config_parse(stored, text, path, NULL, error);
    free(path);
    free(text);
    return status;
}

static Status check_same_experiment(const SweepRun *run, const Config *stored, Error *error) {
    Config config = config_copy(&run->config);
    Status status = config_resume(&config, stored, error);
    config_free(&config);
    return status;
}

static bool same_evaluation(const Config *a, const Config *b) {
    bool same = true;
    for (int i = 0; option_at(i); i++)
        if (strncmp(option_at(i)->key, "eval.", strlen("eval.")) == 0)
            same &= value_equals(a, b, option_at(i));
    return same;
}

static Status survey(Sweep *sweep, Error *error) {
    int evaluated_otherwise = 0;
    for (int i = 0; i < sweep->count; i++) {
        SweepRun *run = &sweep->runs[i];
        run->state = sweep_run_state(run, NULL);
        if (run->state == RUN_WAITING && !has_checkpoint(run))
            continue;
        Config stored = {0};
        Status status = read_stored_config(&stored, run, error);
        if (!status)
            status = check_same_experiment(run, &stored, error);
        evaluated_otherwise +=
            run->state == RUN_FINISHED && !same_evaluation(&stored, &run->config);
        config_free(&stored);
        TRY(status);
    }
    if (evaluated_otherwise)
        notice("the eval keys have changed, but the finished runs (%d) keep their scores; use "
               "`cohort eval` on their checkpoints, or another run.dir",
               evaluated_otherwise);
    return STATUS_OK;
}

Status sweep_survey(Sweep *sweep, World *world, Error *error) {
    TRY(world->peers.rank == 0 ? survey(sweep, error) : STATUS_OK);
    for (int i = 0; i < sweep->count; i++)
        TRY(peers_broadcast(&world->peers, &sweep->runs[i].state, sizeof(RunState), error));
    return STATUS_OK;
}
