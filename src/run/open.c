/* Setting a run up: afresh, or from its folder's checkpoint. */
#include "base/log.h"
#include "data/index/stored.h"
#include "exchange/state.h"
#include "infer/evaluate.h"
#include "io/files.h"
#include "run/run.h"
#include "run/train.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The first rank reads the folder and chooses the checkpoint, which the others then read too. A new
 * run's folder is not made until its config has proved good. */
static Status read_folder(Run *run, RunContents *contents, Error *error) {
    const char *dir = run->job.config->run.dir;
    bool is_first = job_is_first_rank(&run->job);
    if (is_first && access(dir, F_OK) == 0) {
        TRY(run_folder_claim(dir, error));
        TRY(run_folder_open(&run->folder, contents, dir, error));
    }
    int found[] = {contents->state, contents->source};
    TRY(peers_broadcast(&run->job.world->peers, found, sizeof found, error));
    contents->state = found[0];
    contents->source = found[1];
    if (is_first || contents->source == NO_FILE)
        return STATUS_OK;
    char *path = run_file_path(dir, contents->source);
    Status status = checkpoint_read(&contents->checkpoint, path, error);
    free(path);
    return status;
}

/* `extends` says whether --extend was given, and then whether it has anything to change. */
static Status check_same_experiment(Config *config, const RunContents *contents, bool *extends,
                                    Error *error) {
    Config stored;
    Status status = experiment_read(&stored, contents, config->run.dir, error);
    *extends = *extends && experiment_ends_otherwise(config, &stored);
    if (*extends)
        experiment_take_end(&stored, config);
    if (status == STATUS_OK)
        status = experiment_check_config(config, &stored, contents, error);
    config_free(&stored);
    return status;
}

/* Version 0.1 stored one total; load it as the last step's. */
static void read_windows(Run *run, const Numbers *sums) {
    const LossTotals *windows = (const LossTotals *)sums->values;
    int steps = (int)(sums->count * sizeof(double) / sizeof(LossTotals)) - 1;
    if (steps < 1 || steps > LAST_STEPS)
        return;
    run->since_logged = windows[0];
    memcpy(run->last_steps + LAST_STEPS - steps, windows + 1, steps * sizeof(LossTotals));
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
    for (int i = 0; i < info->pretrained.count; i++) {
        Tensor *tensor = registry_find(&run->job.model.registry, info->pretrained.items[i]);
        if (tensor)
            tensor->pretrained = true;
    }
    const Registry *registry = &run->job.model.registry;
    for (int i = 0; i < registry->count; i++)
        if (registry->tensors[i]->role == ROLE_MEAN)
            registry->tensors[i]->pretrained = !info->fresh_statistics;
    return state_load_optimizer(&run->trainer.optimizer, &contents->checkpoint, path, error);
}

static void say_what_extending_changes(const Run *run, int old_steps) {
    const Config *config = run->job.config;
    Trainer before = run->trainer;
    before.steps = old_steps;
    if (config->schedule.type == SCHEDULE_COSINE)
        notice("the cosine schedule now spans %d steps instead of %d, so the rate jumps from %.3g "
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

/* In this order, a kill leaves either the short run without its result, which it can write again,
 * or the long run, stopped. */
static Status store_extension(Run *run, Error *error) {
    const char *result = run->folder.paths[FILE_RESULT];
    if (unlink(result) != 0 && errno != ENOENT)
        return file_cannot_write(result, error);
    return run_save(run, error);
}

/* Drops what is later than the checkpoint, and what was recorded only because it ended the run. */
static Status rewind_records(Run *run, Error *error) {
    RunFolder *folder = &run->folder;
    int step = run->trainer.step;
    bool goes_on = step < run->trainer.steps;
    if (goes_on)
        TRY(run_folder_restore_best(folder, error));
    if (goes_on && run->since_logged.count)
        TRY(run_folder_drop_step_line(folder, step, error));
    return run_folder_start_metrics(
        folder, step, run->evaluation_due || (goes_on && run->best.latest_step != step), error);
}

static Status start_files(Run *run, Error *error) {
    const Config *config = run->job.config;
    RunFolder *folder = &run->folder;
    if (!folder->paths[0]) {
        RunContents contents;
        Status status = run_folder_open(folder, &contents, config->run.dir, error);
        run_contents_free(&contents);
        TRY(status);
        if (contents.state != RUN_NEW)
            return BAD_INPUT(error,
                             "another job wrote to %s while this one was starting; run the same "
                             "command again, or choose another run.dir",
                             config->run.dir);
    }
    unlink(folder->paths[FILE_DIVERGED]);
    char *text = config_dump_with_origins(config);
    Status status = file_write(folder->paths[FILE_CONFIG], text, strlen(text), error);
    free(text);
    TRY(status);
    TRY(rewind_records(run, error));
    if (!config->run.tensorboard)
        return STATUS_OK;
    return event_file_create(&folder->events, config->run.dir, folder->paths[FILE_METRICS], error);
}

/* The run's config.yaml has given the precision already, unless the checkpoint was moved alone. */
static Status keep_precision(Job *job, Config *config, const CheckpointInfo *info, Error *error) {
    if (!info->in_bf16 || config_origin(config, "run.precision") != ORIGIN_DEFAULT)
        return STATUS_OK;
    config->run.precision = PRECISION_BF16;
    return job_check_precision(job, error);
}

/* `path` is that of the checkpoint, or NULL. */
static Status open_from(Run *run, Config *config, const RunContents *contents, const char *path,
                        bool may_extend, Error *error) {
    Job *job = &run->job;
    const CheckpointInfo *info = &contents->checkpoint.info;
    run->is_finished = contents->state == RUN_FINISHED;
    bool extends = may_extend && (path || run->is_finished);
    if (path || run->is_finished)
        TRY(check_same_experiment(config, contents, &extends, error));
    if (!path && extends)
        return BAD_INPUT(error,
                         "%s has no checkpoint left for --extend to go on from; restore "
                         "checkpoint.h5, or choose another run.dir",
                         job->config->run.dir);
    if (!path && run->is_finished)
        return STATUS_OK;
    if (!path && may_extend)
        return BAD_INPUT(error,
                         "%s holds no run for --extend to go on with; check run.dir, or leave out "
                         "--extend to start a new one",
                         job->config->run.dir);
    if (!path)
        TRY(config_check_new_run(job->config, error));
    TRY(keep_precision(job, config, info, error));
    TRY(job_open_for_training(job, config, path ? &contents->checkpoint : NULL, path, false,
                              error));
    if (path) {
        TRY(experiment_check_data(&job->data, info, job->config->run.dir, error));
        run->best = best_from_checkpoint(info);
        run->evaluation_due = info->evaluation_due;
    }
    if (!path && job->config->is_from_file)
        TRY(model_check_frozen_decoder(&job->model, error));
    bool is_last =
        (info->step == info->total_steps && !info->evaluation_due) || run_is_out_of_patience(run);
    if (run->is_finished && !extends && (is_last || contents->source == FILE_BEST))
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
            TRY(run_folder_keep_finished(&run->folder, job->config->run.dir, contents->source,
                                         info->step, error));
        if (extends)
            TRY(store_extension(run, error));
        TRY(start_files(run, error));
        if (!path)
            TRY(index_write(&job->data, run->folder.paths[FILE_INDEX], error));
    }
    return peers_wait(&job->world->peers, error);
}

Status run_open(Run *run, Config *config, bool may_extend, World *world, Error *error) {
    *run = (Run){
        .progress = progress_start(log_current().progress), .best = best_none(), .best_top1 = -1};
    experiment_keep_launch(config);
    TRY(job_start(&run->job, config, world, error));
    TRY(config_check_length(config, error));
    RunContents contents = {RUN_NEW, .source = NO_FILE};
    Status status = read_folder(run, &contents, error);
    char *path =
        contents.source == NO_FILE ? NULL : run_file_path(config->run.dir, contents.source);
    if (status == STATUS_OK)
        status = open_from(run, config, &contents, path, may_extend, error);
    free(path);
    run_contents_free(&contents);
    return status;
}

void run_close(Run *run) {
    progress_clear(&run->progress);
    json_decref(run->evaluations);
    precise_free(&run->precise);
    trainer_free(&run->trainer);
    job_close(&run->job);
    run_folder_close(&run->folder);
}
