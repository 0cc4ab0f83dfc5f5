#include "run/train.h"

#include "base/arena.h"
#include "base/log.h"
#include "base/release.h"
#include "config/document.h"
#include "io/files.h"

#include <string.h>
#include <unistd.h>

Status experiment_read(Config *stored, const RunContents *run, const char *dir, Error *error) {
    *stored = (Config){0};
    bool has_checkpoint = run->source != NO_FILE;
    const char *path = arena_keep(run_file_path(dir, has_checkpoint ? run->source : FILE_CONFIG));
    char *text = run->checkpoint.info.config;
    Status status = has_checkpoint
                        ? STATUS_OK
                        : file_read(path, DOCUMENT_MAX_BYTES, &text, &(size_t){0}, error);
    if (status != STATUS_OK) {
        error_prefix(error, "%s holds the results of an unknown config, so choose another run.dir",
                     dir);
        return status;
    }
    TRY(config_parse(stored, has_checkpoint ? text : arena_keep(text), path, NULL, error));
    stored->began_with = release_of_config(text);
    return STATUS_OK;
}

static bool holds_checkpoint(const char *dir) {
    const RunFile files[] = {FILE_CHECKPOINT, FILE_PREVIOUS, FILE_BEST};
    for (int i = 0; i < COUNT_OF(files); i++)
        if (access(arena_keep(run_file_path(dir, files[i])), F_OK) == 0)
            return true;
    return false;
}

void experiment_keep_launch(Config *config) {
    const char *path = arena_keep(run_file_path(config->run.dir, FILE_CONFIG));
    SCOPED(config_free) Config launch = {0};
    if (!holds_checkpoint(config->run.dir) || config_load_stored(&launch, path, &(Error){0}))
        return;
    config_keep(config, &launch, "run.@(precision|isa|max_resident|*_every)");
    if (config->run.precision != launch.run.precision)
        notice("the run has been in %s, and goes on in %s, as run.precision says",
               choice_name(precision_names, launch.run.precision).text,
               choice_name(precision_names, config->run.precision).text);
}

static bool is_respelt(const char *path, const char *stored) {
    return path && stored && strcmp(path, stored) != 0;
}

bool experiment_paths_differ(const Config *config, const Config *stored) {
    return is_respelt(config->data.train, stored->data.train) ||
           is_respelt(config->data.val, stored->data.val) ||
           is_respelt(config->model.init, stored->model.init);
}

static Status refuse_path(const char *dir, const char *key, const char *path, const char *stored,
                          Error *error) {
    return BAD_INPUT(error,
                     "%s holds a different experiment; choose another run.dir, or undo this "
                     "change:\n  %s: stored %s, now %s",
                     dir, key, stored, path);
}

/* For a run that has kept no fingerprint of the file. */
static Status check_same_file(const char *dir, const char *key, const char *path,
                              const char *stored, Error *error) {
    if (is_respelt(path, stored) && !file_is_same(path, stored))
        return refuse_path(dir, key, path, stored, error);
    return STATUS_OK;
}

/* A resumed run does not need the file any more, so it is read only if its path has changed. */
static Status check_init(const Config *config, const char *stored, uint32_t fingerprint,
                         Error *error) {
    const char *path = config->model.init;
    if (!fingerprint || !is_respelt(path, stored))
        return check_same_file(config->run.dir, "model.init", path, stored, error);
    SCOPED(checkpoint_free) Checkpoint weights = {0};
    TRY(weights_read(&weights, path, error));
    if (weights_fingerprint(&weights) != fingerprint)
        return refuse_path(config->run.dir, "model.init", path, stored, error);
    return STATUS_OK;
}

bool experiment_ends_otherwise(const Config *config, const Config *stored) {
    return config->train.epochs != stored->train.epochs ||
           config->train.steps != stored->train.steps ||
           config->train.patience != stored->train.patience;
}

void experiment_take_end(Config *stored, const Config *config) {
    stored->train.epochs = config->train.epochs;
    stored->train.steps = config->train.steps;
    stored->train.patience = config->train.patience;
}

Status experiment_check_own_folder(const Config *config, const char *config_path, Error *error) {
    const char *dir = arena_keep(run_folder_of(config_path, FILE_CONFIG, FILE_CONFIG));
    if (dir && !config_is_override(config, "run.dir") && !file_is_same(dir, config->run.dir))
        return BAD_INPUT(error,
                         "%s names run.dir=%s, so --extend would change that run, and not the "
                         "copy in %s; add run.dir=%s",
                         config_path, config->run.dir, dir, dir);
    return STATUS_OK;
}

static Status check_keys(Config *config, const Config *stored, Error *error) {
    Status status = config_resume(config, stored, error);
    if (status != STATUS_OK && experiment_ends_otherwise(config, stored)) {
        Error refusal = *error;
        error_set(error,
                  "%s\nTo make a run longer, or change its patience, give `cohort train` the flag "
                  "--extend",
                  refusal.message);
    }
    return status;
}

Status experiment_check_config(Config *config, const Config *stored, const RunContents *run,
                               Error *error) {
    const char *dir = config->run.dir;
    TRY(check_keys(config, stored, error));
    TRY(check_init(config, stored->model.init, run->checkpoint.info.init_fingerprint, error));
    if (run->source != NO_FILE)
        return STATUS_OK;
    TRY(check_same_file(dir, "data.train", config->data.train, stored->data.train, error));
    return check_same_file(dir, "data.val", config->data.val, stored->data.val, error);
}

Status experiment_check_data(const Data *data, const CheckpointInfo *info, const char *dir,
                             Error *error) {
    bool same_train = data->train.fingerprint == info->train_fingerprint;
    if (same_train && data->val.fingerprint == info->val_fingerprint)
        return STATUS_OK;
    bool blames_val = same_train && data->config->val;
    return BAD_INPUT(error,
                     "%s holds a different experiment, made with different data: %s, %s, has other "
                     "images or labels; restore them, or choose another run.dir, where model.init "
                     "can start from this run's checkpoint",
                     dir, blames_val ? "data.val" : "data.train",
                     blames_val ? data->config->val : data->config->train);
}
