/* Setting a run up: afresh, or from its folder's checkpoint. */
#include "core/log.h"
#include "exchange/state.h"
#include "io/files.h"
#include "train/evaluate.h"
#include "train/experiment.h"
#include "train/run.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The first rank reads the folder and chooses the checkpoint, which the others then read too. A new
 * run's folder is not made until its config has proved good. */
static Status read_folder(Run *run, RunContents *contents, Error *error) {
    const char *dir = run->job.config->run.dir;
    bool is_first = job_is_first_rank(&run->job);
    if (is_first && access(dir, F_OK) == 0)
        TRY(run_folder_open(&run->folder, contents, dir, error));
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

static Status check_same_experiment(Config *config, const RunContents *contents, Error *error) {
    Config stored;
    Status status = experiment_read(&stored, contents, config->run.dir, error);
    if (status == STATUS_OK)
        status = experiment_check_config(config, &stored, contents, error);
    config_free(&stored);
    return status;
}

static Status resume(Run *run, const RunContents *contents, const char *path, Error *error) {
    const CheckpointInfo *info = &contents->checkpoint.info;
    if (contents->source != FILE_CHECKPOINT)
        warning("going back to %s, at step %d. %s", path, info->step,
                contents->passed_over.message);
    run->trainer.step = info->step;
    run->best_top1 = info->best_top1;
    run->evaluation_due = info->evaluation_due;
    if (info->score_sums.count * sizeof(double) == 2 * sizeof(Window)) {
        const Window *windows = (const Window *)info->score_sums.values;
        run->since_logged = windows[0];
        run->last_steps = windows[1];
    }
    for (int i = 0; i < info->pretrained.count; i++) {
        Tensor *tensor = registry_find(&run->job.model.registry, info->pretrained.items[i]);
        if (tensor)
            tensor->pretrained = true;
    }
    return state_load_optimizer(&run->trainer.optimizer, &contents->checkpoint, path, error);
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
    return run_folder_start_metrics(folder, run->trainer.step, run->evaluation_due, error);
}

/* `path` is that of the checkpoint, or NULL. */
static Status open_from(Run *run, const RunContents *contents, const char *path, Error *error) {
    Job *job = &run->job;
    const CheckpointInfo *info = &contents->checkpoint.info;
    run->is_finished = contents->state == RUN_FINISHED;
    if (path || run->is_finished)
        TRY(check_same_experiment(job->config, contents, error));
    if (!path && run->is_finished)
        return STATUS_OK;
    TRY(job_open_for_training(job, path ? &contents->checkpoint : NULL, path, false, error));
    if (path)
        TRY(experiment_check_data(&job->data, info, job->config->run.dir, error));
    bool is_last = info->step == info->total_steps && !info->evaluation_due;
    if (run->is_finished && (is_last || contents->source == FILE_BEST))
        return STATUS_OK;

    run->needs_training = true;
    TRY(trainer_create(&run->trainer, job, error));
    TRY(evaluation_plan(&(size_t){0}, job, job->world->peers.count, error));
    if (path)
        TRY(resume(run, contents, path, error));
    if (job_is_first_rank(job) && !run->is_finished)
        TRY(start_files(run, error));
    return peers_wait(&job->world->peers, error);
}

Status run_open(Run *run, Config *config, World *world, Error *error) {
    *run = (Run){.progress = progress_start(log_current().progress), .best_top1 = -1};
    TRY(job_start(&run->job, config, world, error));
    TRY(config_check_length(config, error));
    RunContents contents = {RUN_NEW, .source = NO_FILE};
    Status status = read_folder(run, &contents, error);
    char *path =
        contents.source == NO_FILE ? NULL : run_file_path(config->run.dir, contents.source);
    if (status == STATUS_OK)
        status = open_from(run, &contents, path, error);
    free(path);
    run_contents_free(&contents);
    return status;
}

void run_close(Run *run) {
    progress_clear(&run->progress);
    json_decref(run->evaluations);
    trainer_free(&run->trainer);
    job_close(&run->job);
    run_folder_close(&run->folder);
}
