/* Setting a run up: afresh, or from its folder's checkpoint. */
#include "core/log.h"
#include "core/memory.h"
#include "exchange/state.h"
#include "io/files.h"
#include "train/evaluate.h"
#include "train/experiment.h"
#include "train/run.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static Status open_folder(Run *run, Error *error) {
    if (!job_is_first_rank(&run->job) || run->folder.dir)
        return STATUS_OK;
    return run_folder_open(&run->folder, run->job.config->run.dir, error);
}

/* The first rank chooses the checkpoint, and all read it. `path` stays empty in a new run, whose
 * folder is not made until the config has proved good. */
static Status find_checkpoint(Run *run, Checkpoint *checkpoint, char path[PATH_MAX], Error *error) {
    World *world = run->job.world;
    const char *found = NULL;
    Status status = STATUS_OK;
    if (job_is_first_rank(&run->job) && access(run->job.config->run.dir, F_OK) == 0) {
        status = open_folder(run, error);
        if (status == STATUS_OK)
            status = run_folder_resume(&run->folder, checkpoint, &found, error);
    }
    TRY(status);
    snprintf(path, PATH_MAX, "%s", found ? found : "");
    TRY(peers_broadcast(&world->peers, path, PATH_MAX, error));
    if (*path && !found)
        status = checkpoint_read(checkpoint, path, error);
    return status;
}

static Status check_same_experiment(Config *config, const Checkpoint *checkpoint, const char *path,
                                    Error *error) {
    Config stored;
    Status status = config_parse(&stored, checkpoint->info.config, path, &(Strings){0}, error);
    if (status == STATUS_OK)
        status = config_resume(config, &stored, error);
    config_free(&stored);
    return status;
}

static Status resume(Run *run, const Checkpoint *checkpoint, const char *path, Error *error) {
    const CheckpointInfo *info = &checkpoint->info;
    run->trainer.step = info->step;
    run->best_top1 = info->best_top1;
    if (info->score_sums.count * sizeof(double) == 2 * sizeof(Window)) {
        const Window *windows = (const Window *)info->score_sums.values;
        run->since_logged = windows[0];
        run->last_steps = windows[1];
    }
    return state_load_optimizer(&run->trainer.optimizer, checkpoint, path, error);
}

static Status start_files(Run *run, Error *error) {
    if (!job_is_first_rank(&run->job))
        return STATUS_OK;
    TRY(open_folder(run, error));
    if (run->trainer.step < run->trainer.steps)
        unlink(run->folder.result); /* of a run that lost its last checkpoint */
    unlink(run->folder.diverged);
    char *text = config_dump_with_origins(run->job.config);
    Status status = file_write(run->folder.config, text, strlen(text), error);
    free(text);
    TRY(status);
    return run_folder_start_metrics(&run->folder, run->trainer.step, error);
}

static Status open_from(Run *run, Checkpoint *checkpoint, Error *error) {
    char path[PATH_MAX];
    TRY(find_checkpoint(run, checkpoint, path, error));
    if (*path)
        TRY(check_same_experiment(run->job.config, checkpoint, path, error));
    TRY(job_open_for_training(&run->job, *path ? checkpoint : NULL, path, false, error));
    if (*path)
        TRY(experiment_check_data(&run->job.data, &checkpoint->info, path, error));
    TRY(trainer_create(&run->trainer, &run->job, error));
    TRY(evaluation_plan(&(size_t){0}, &run->job, run->job.world->peers.count, error));
    if (*path)
        TRY(resume(run, checkpoint, path, error));
    TRY(start_files(run, error));
    return peers_wait(&run->job.world->peers, error);
}

Status run_open(Run *run, Config *config, World *world, Error *error) {
    *run = (Run){.progress = progress_start(log_current().progress), .best_top1 = -1};
    TRY(job_start(&run->job, config, world, error));
    TRY(config_check_length(config, error));
    Checkpoint checkpoint = {0};
    Status status = open_from(run, &checkpoint, error);
    checkpoint_free(&checkpoint);
    return status;
}

void run_close(Run *run) {
    progress_clear(&run->progress);
    json_decref(run->evaluations);
    trainer_free(&run->trainer);
    job_close(&run->job);
    run_folder_close(&run->folder);
}
