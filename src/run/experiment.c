/* Whether a job is the experiment that a run folder holds. Files are compared by their content. */
#include "run/train.h"

#include "base/arena.h"
#include "config/document.h"
#include "io/files.h"

#include <string.h>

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
    config_mark_release(stored, release_of_config(text));
    return STATUS_OK;
}

static bool is_respelt(const char *path, const char *stored) {
    return path && stored && strcmp(path, stored) != 0;
}

bool experiment_paths_differ(const Config *config, const Config *stored) {
    return is_respelt(config->data.train, stored->data.train) ||
           is_respelt(config->data.val, stored->data.val) ||
           is_respelt(config->model.init, stored->model.init);
}

/* Weights are compared by their fingerprint, if the run has kept one. A resumed run does not need
 * the file any more, so it is read only if its path has changed. */
static Status check_same_file(const char *dir, const char *key, const char *path,
                              const char *stored, uint32_t fingerprint, Error *error) {
    if (!is_respelt(path, stored))
        return STATUS_OK;
    SCOPED(checkpoint_free) Checkpoint weights = {0};
    if (fingerprint)
        TRY(weights_read(&weights, path, error));
    if (fingerprint ? weights_fingerprint(&weights) == fingerprint : file_is_same(path, stored))
        return STATUS_OK;
    return BAD_INPUT(error,
                     "%s holds a different experiment; choose another run.dir, or undo this "
                     "change:\n  %s: stored %s, now %s",
                     dir, key, stored, path);
}

bool experiment_ends_otherwise(const Config *config, const Config *stored) {
    return config->train.epochs != stored->train.epochs ||
           config->train.steps != stored->train.steps ||
           config->train.patience != stored->train.patience;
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

Status experiment_check_config(Config *config, const Config *stored, const RunContents *run,
                               Error *error) {
    const char *dir = config->run.dir;
    Status status = config_resume(config, stored, error);
    if (status != STATUS_OK && experiment_ends_otherwise(config, stored))
        error_set(error,
                  "%s\nTo make a run longer, or change its patience, give `cohort train` the flag "
                  "--extend",
                  arena_text("%s", error->message));
    TRY(status);
    TRY(check_same_file(dir, "model.init", config->model.init, stored->model.init,
                        run->checkpoint.info.init_fingerprint, error));
    if (run->source != NO_FILE)
        return STATUS_OK;
    TRY(check_same_file(dir, "data.train", config->data.train, stored->data.train, 0, error));
    return check_same_file(dir, "data.val", config->data.val, stored->data.val, 0, error);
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
