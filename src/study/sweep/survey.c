/* What earlier launches have left in a sweep's folder. */
#include "base/log.h"
#include "config/document.h"
#include "config/values.h"
#include "run/train.h"
#include "study/sweep/sweep.h"
#include "tasks/task.h"

#include <fcntl.h>
#include <unistd.h>

/* A sweep's cells are compared, so all of them train as under the release that began it. */
static Release sweep_release(const char *dir, const json_t *plan) {
    const char *name = json_string_value(json_object_get(plan, "began_with"));
    if (name)
        return release_named(name);
    Release oldest = plan ? RELEASE_0_2 : RELEASE_CURRENT; /* before 0.3, a plan stored none */
    Texts runs = folders_in(dir, SWEEP_RUN_NAME);
    EACH (run, runs) {
        char *text;
        if (run_wrote_folder(*run) &&
            file_read(arena_keep(run_file_path(*run, FILE_CONFIG)), DOCUMENT_MAX_BYTES, &text,
                      &(size_t){0}, &(Error){0}) == STATUS_OK &&
            release_of_config(arena_keep(text)) > oldest)
            oldest = release_of_config(text);
    }
    return oldest;
}

bool sweep_recall(Sweep *sweep) {
    const char *path = path_in_folder(sweep->dir, "sweep.json");
    json_t *plan = is_sweep_plan(path) ? arena_keep_json(json_load_file(path, 0, NULL)) : NULL;
    sweep->began_with = sweep_release(sweep->dir, plan);
    sweep->shared = json_object_get(plan, "shared");
    return plan || sweep->began_with != RELEASE_CURRENT;
}

RunState sweep_run_state(const SweepRun *run, const char **score) {
    SCOPED(run_contents_free) RunContents contents = {0};
    run_read(&contents, run->config.run.dir, READ_STATE, &(Error){0});
    const ScoreColumn *headline = task_of_scores(contents.result)->headline;
    const json_t *value = json_object_get(contents.result, headline->field);
    if (score && json_is_number(value))
        *score = arena_text(", %s %s", headline->label,
                            score_text(headline, json_number_value(value)).text);
    return contents.state;
}

bool configs_agree(const Config *a, const Config *b, const char *keys) {
    bool same = true;
    for (int i = 0; option_at(i); i++)
        if (key_matches(option_at(i)->key, keys) && option_applies(option_at(i), a) &&
            option_applies(option_at(i), b))
            same &= value_equals(a, b, option_at(i));
    return same;
}

/* A job that has just been killed lets go within seconds. */
static Status wait_for_run(const char *dir, Error *error) {
    int lock = open(arena_keep(run_file_path(dir, FILE_LOCK)), O_RDWR | O_CLOEXEC);
    if (lock < 0)
        return STATUS_OK;
    Status status = run_take_lock(lock, dir, error);
    close(lock);
    return status;
}

static Status compare_run(SweepRun *run, RunContents *contents, int *evaluated_otherwise,
                          Error *error) {
    const char *dir = run->config.run.dir;
    SCOPED(config_free) Config stored = {0};
    SCOPED(config_free) Config config = config_copy(&run->config);
    TRY(experiment_read(&stored, contents, dir, error));
    run->is_respelt = experiment_paths_differ(&config, &stored);
    if (run->is_respelt && run->state == RUN_FINISHED) { /* its checkpoint has the fingerprints */
        run_contents_free(contents);
        TRY(run_read(contents, dir, READ_CHECKPOINT, error));
    }
    TRY(experiment_check_config(&config, &stored, contents, error));
    if (run->state != RUN_FINISHED)
        return STATUS_OK;
    *evaluated_otherwise += !configs_agree(&stored, &config, "eval.*");
    /* The report keeps kinds of statistics apart, but it would average over these. */
    if (!configs_agree(&stored, &run->config, "eval.@(precise_examples|norm_batch|adapt_prior)"))
        return BAD_INPUT(error,
                         "%s was scored with another eval.precise_examples, eval.norm_batch "
                         "or eval.adapt_prior; undo that change, or choose another run.dir",
                         dir);
    return STATUS_OK;
}

static Status survey(Sweep *sweep, Error *error) {
    int evaluated_otherwise = 0;
    EACH (run, *sweep) {
        if (run->is_mine && sweep_run_state(run, NULL) == RUN_RUNNING)
            TRY(wait_for_run(run->config.run.dir, error));
        size_t mark = arena_mark();
        SCOPED(run_contents_free) RunContents contents = {0};
        TRY(run_read(&contents, run->config.run.dir, READ_STATE, error));
        run->state = contents.state;
        if (run->state != RUN_NEW && run->state != RUN_RUNNING)
            TRY(compare_run(run, &contents, &evaluated_otherwise, error));
        run_contents_free(&contents); /* before the arena that it may point into */
        arena_release(mark);
    }
    if (evaluated_otherwise)
        notice("the eval keys have changed, but the finished runs (%d) keep their scores; use "
               "`cohort eval` on their checkpoints, or another run.dir",
               evaluated_otherwise);
    return STATUS_OK;
}

Status sweep_survey(Sweep *sweep, World *world, Error *error) {
    if (world->peers.rank == 0)
        TRY(survey(sweep, error));
    EACH (run, *sweep) {
        int found[] = {run->state, run->is_respelt};
        TRY(peers_broadcast(&world->peers, found, sizeof found, error));
        run->state = found[0];
        run->is_respelt = found[1];
    }
    return STATUS_OK;
}
