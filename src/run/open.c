/* Setting a run up: afresh, or from its folder's checkpoint. */
#include "base/arena.h"
#include "base/log.h"
#include "base/text.h"
#include "data/index/index.h"
#include "exchange/state.h"
#include "io/files.h"
#include "run/run.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* The first rank reads the folder and chooses the checkpoint, which the others then get too. A new
 * run's folder is not made until its config has proved good. */
static Status read_folder(Run *run, RunContents *contents, const char *dir, Peers *peers,
                          Error *error) {
    if (peers->rank == 0 && access(dir, F_OK) == 0) {
        TRY(run_folder_claim(dir, error));
        TRY(run_folder_open(&run->folder, contents, dir, error));
    }
    int found[] = {contents->state, contents->source};
    TRY(peers_broadcast(peers, found, sizeof found, error));
    contents->state = found[0];
    contents->source = found[1];
    if (contents->source == NO_FILE)
        return STATUS_OK;
    return checkpoint_hand_round(&contents->checkpoint,
                                 arena_keep(run_file_path(dir, contents->source)), peers, error);
}

/* The `run` keys that decide a run's bits and its records stay, unless the config sets them. They
 * come from config.yaml, as a checkpoint holds only the precision. */
static void keep_launch(Config *config, const CheckpointInfo *info) {
    const char *path = arena_keep(run_file_path(config->run.dir, FILE_CONFIG));
    SCOPED(config_free) Config launch = {0};
    if (config_load_stored(&launch, path, &(Error){0}) == STATUS_OK) {
        config_keep(config, &launch, "run.@(precision|isa|max_resident|*_every)");
        if (config->run.precision != launch.run.precision)
            notice("the run has been in %s, and goes on in %s, as run.precision says",
                   choice_name(precision_names, launch.run.precision).text,
                   choice_name(precision_names, config->run.precision).text);
    }
    if (info->in_bf16 && config_origin(config, "run.precision") == ORIGIN_DEFAULT)
        config->run.precision = PRECISION_BF16;
}

/* `extends` says whether --extend was given, and then whether it has anything to change. */
static Status check_same_experiment(Config *config, const RunContents *contents, bool *extends,
                                    Error *error) {
    SCOPED(config_free) Config stored = {0};
    TRY(experiment_read(&stored, contents, config->run.dir, error));
    *extends = *extends && experiment_ends_otherwise(config, &stored);
    if (*extends) {
        stored.train.epochs = config->train.epochs;
        stored.train.steps = config->train.steps;
        stored.train.patience = config->train.patience;
    }
    return experiment_check_config(config, &stored, contents, error);
}

/* All that writes to the config: what the stored run, the weights and the data decide. `path` is
 * that of the checkpoint, or NULL. A finished run that has lost it opens no data. */
static Status resolve(Job *job, Config *config, const RunContents *contents, const char *path,
                      bool *extends, World *world, Error *error) {
    bool is_stored = path || contents->state == RUN_FINISHED;
    if (path)
        keep_launch(config, &contents->checkpoint.info);
    if (is_stored) /* first, since the run's release has a say in its kernels */
        TRY(check_same_experiment(config, contents, extends, error));
    TRY(job_start(job, config, world, error));
    if (!path && *extends)
        return BAD_INPUT(
            error,
            is_stored ? "%s has no checkpoint left for --extend to go on from; restore "
                        "checkpoint.h5, or choose another run.dir"
                      : "%s holds no run for --extend to go on with; check run.dir, or leave out "
                        "--extend to start a new one",
            config->run.dir);
    if (path)
        return job_open_for_training(job, config, &contents->checkpoint, path, false, error);
    if (is_stored)
        return STATUS_OK;
    TRY(config_check_new_run(config, error));
    TRY(job_open_for_training(job, config, NULL, NULL, false, error));
    return config->is_from_file ? model_check_frozen_decoder(&job->model, error) : STATUS_OK;
}

/* Version 0.1 stored one total; load it as the last step's. */
static void read_windows(Run *run, const Numbers *sums) {
    int steps = sums->count / STORED_TOTALS - 1;
    for (int i = 0; i <= steps && steps >= 1 && steps <= LAST_STEPS; i++)
        memcpy(i ? &run->last_steps[LAST_STEPS - steps + i - 1] : &run->logged.totals,
               sums->values + (size_t)i * STORED_TOTALS, STORED_TOTALS * sizeof(double));
}

static Status resume(Run *run, const RunContents *contents, const char *path, Error *error) {
    const CheckpointInfo *info = &contents->checkpoint.info;
    if (contents->source != FILE_CHECKPOINT)
        warning("going back to %s, at step %d. %s", path, info->step,
                contents->passed_over.message);
    run->trainer.step = info->step;
    run->saved_precise = contents->checkpoint.sections[SECTION_PRECISE_BUFFERS].count;
    run->best_top1 = info->step < run->trainer.steps ? best_top1(&run->best) : info->best_top1;
    read_windows(run, &info->score_sums);
    for (int i = 0; i < run->job.model.registry.count; i++) {
        Tensor *tensor = run->job.model.registry.tensors[i];
        if (tensor->role == ROLE_MEAN)
            tensor->pretrained = !info->fresh_statistics;
        else
            tensor->pretrained |= strings_find(&info->pretrained, tensor->name) >= 0;
    }
    return state_load_optimizer(&run->trainer.optimizer, &contents->checkpoint, path, error);
}

static void say_what_extending_changes(const Run *run, int old_steps) {
    const Config *config = run->job.config;
    Trainer before = run->trainer;
    before.steps = old_steps;
    if (schedule_spans_run(&config->schedule))
        notice("the schedule now spans %d steps instead of %d, so the rate jumps from %.3g "
               "to %.3g",
               run->trainer.steps, old_steps, trainer_rate(&before, before.step - 1),
               trainer_rate(&run->trainer, before.step));
    if (norm_is_used(&config->norm, NORM_RENORM))
        notice("Renorm's limits follow the run's length, so they have widened sooner than in a "
               "run of %d steps from the start",
               run->trainer.steps);
}

/* Decides what the new length and patience mean for a resumed run. It writes nothing. */
static Status plan_extension(Run *run, const CheckpointInfo *info, Error *error) {
    const Trainer *trainer = &run->trainer;
    const char *dir = run->job.config->run.dir;
    if (trainer->steps < info->total_steps)
        return BAD_INPUT(error,
                         "--extend cannot shorten a run: %s has %d steps, and this config has %d; "
                         "raise train.epochs or train.steps, or choose another run.dir",
                         dir, info->total_steps, trainer->steps);
    bool has_steps_left = trainer->step < trainer->steps;
    if (has_steps_left && info->step == info->total_steps)
        run->evaluation_due =
            run_evaluates_at(run, trainer->step) && run->best.latest_step != trainer->step;
    if (has_steps_left && run_is_out_of_patience(run))
        notice("%s has had no new best in its last %.0f evaluation%s, so it trains no further; "
               "raise train.patience, or set it to none",
               dir, run->best.misses, plural((int)run->best.misses));
    else if (trainer->steps > info->total_steps)
        say_what_extending_changes(run, info->total_steps);
    if (has_steps_left && !run_is_out_of_patience(run))
        run->is_finished = false;
    run->needs_training = !run->is_finished;
    return STATUS_OK;
}

/* Drops what is later than the checkpoint, and what was recorded only because it ended the run. */
static Status rewind_records(Run *run, Error *error) {
    RunFolder *folder = &run->folder;
    int step = run->trainer.step;
    bool goes_on = step < run->trainer.steps;
    if (goes_on)
        TRY(run_folder_restore_best(folder, error));
    if (goes_on && run->logged.totals.count)
        TRY(run_folder_drop_step_line(folder, step, error));
    return run_folder_start_metrics(
        folder, step, run->evaluation_due || (goes_on && run->best.latest_step != step), error);
}

static Status start_files(Run *run, Error *error) {
    const Config *config = run->job.config;
    RunFolder *folder = &run->folder;
    if (!folder->paths[0]) {
        SCOPED(run_contents_free) RunContents contents = {0};
        TRY(run_folder_open(folder, &contents, config->run.dir, error));
        if (contents.state != RUN_NEW)
            return BAD_INPUT(error,
                             "another job wrote to %s while this one was starting; run the same "
                             "command again, or choose another run.dir",
                             config->run.dir);
    }
    unlink(folder->paths[FILE_DIVERGED]);
    const char *text = arena_keep(config_dump_with_origins(config));
    TRY(file_write(folder->paths[FILE_CONFIG], text, strlen(text), error));
    TRY(rewind_records(run, error));
    if (!config->run.tensorboard)
        return STATUS_OK;
    return event_file_create(&folder->events, config->run.dir, folder->paths[FILE_METRICS], error);
}

static Status prepare(Run *run, const RunContents *contents, const char *path, bool extends,
                      Error *error) {
    Job *job = &run->job;
    const CheckpointInfo *info = &contents->checkpoint.info;
    const char *dir = job->config->run.dir;
    if (path)
        TRY(experiment_check_data(&job->data, info, dir, error));
    run->best = best_of(path ? info : NULL);
    run->evaluation_due = info->evaluation_due;
    bool is_last =
        (info->step == info->total_steps && !info->evaluation_due) || run_is_out_of_patience(run);
    run->is_finished = contents->state == RUN_FINISHED;
    if (run->is_finished && !extends && (!path || is_last || contents->source == FILE_BEST))
        return STATUS_OK;

    run->needs_training = true;
    TRY(trainer_create(&run->trainer, job, error));
    TRY(evaluation_plan(&(size_t){0}, job, job->world->peers.count, error));
    if (path)
        TRY(resume(run, contents, path, error));
    if (extends)
        TRY(plan_extension(run, info, error));
    if (job_is_first_rank(job) && !run->is_finished) {
        if (extends && contents->state == RUN_FINISHED)
            TRY(run_folder_keep_finished(&run->folder, dir, contents->source, info->step, error));
        /* In this order, a kill leaves either the short run without its result, which it can write
         * again, or the long run, stopped. */
        if (extends && unlink(run->folder.paths[FILE_RESULT]) != 0 && errno != ENOENT)
            return file_cannot_write(run->folder.paths[FILE_RESULT], error);
        if (extends)
            TRY(run_save(run, error));
        TRY(start_files(run, error));
        TRY(index_write(&job->data, run->folder.paths[FILE_INDEX], error));
    }
    return peers_wait(&job->world->peers, error);
}

Status run_open(Run *run, Config *config, World *world, Error *error) {
    *run = (Run){.progress = progress_start(log_current().progress), .best_top1 = -1};
    const char *dir = config->run.dir;
    bool extends = config->may_extend;
    TRY(config_check_length(config, error));
    world->stall_minutes = config->run.stall_minutes;
    SCOPED(run_contents_free) RunContents contents = {RUN_NEW, .source = NO_FILE};
    TRY(read_folder(run, &contents, dir, &world->peers, error));
    const char *path =
        contents.source == NO_FILE ? NULL : arena_keep(run_file_path(dir, contents.source));
    TRY(resolve(&run->job, config, &contents, path, &extends, world, error));
    return prepare(run, &contents, path, extends, error);
}

void run_close(Run *run) {
    progress_clear(&run->progress);
    json_decref(run->evaluations);
    trainer_free(&run->trainer);
    job_close(&run->job);
    run_folder_close(&run->folder);
}
