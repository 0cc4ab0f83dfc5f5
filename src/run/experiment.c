#include "run/experiment.h"

#include "base/log.h"
#include "config/document.h"
#include "io/files.h"
#include "io/version.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

Status experiment_read(Config *stored, const RunContents *run, const char *dir, Error *error) {
    *stored = (Config){0};
    bool has_checkpoint = run->source != NO_FILE;
    char *path = run_file_path(dir, has_checkpoint ? run->source : FILE_CONFIG), *text = NULL;
    Status status = has_checkpoint
                        ? STATUS_OK
                        : file_read(path, DOCUMENT_MAX_BYTES, &text, &(size_t){0}, error);
    if (status == STATUS_OK)
        status = config_parse(stored, text ? text : run->checkpoint.info.config, path, NULL, error);
    else
        error_prefix(error, "%s holds the results of an unknown config, so choose another run.dir",
                     dir);
    stored->began_with = has_checkpoint ? run->checkpoint.info.began_with
                         : text         ? release_of_config(text)
                                        : RELEASE_CURRENT;
    free(path);
    free(text);
    return status;
}

static bool holds_checkpoint(const char *dir) {
    const RunFile files[] = {FILE_CHECKPOINT, FILE_PREVIOUS, FILE_BEST};
    bool found = false;
    for (int i = 0; i < COUNT_OF(files); i++) {
        char *path = run_file_path(dir, files[i]);
        found |= access(path, F_OK) == 0;
        free(path);
    }
    return found;
}

void experiment_keep_launch(Config *config) {
    if (!holds_checkpoint(config->run.dir))
        return;
    char *path = run_file_path(config->run.dir, FILE_CONFIG);
    Config launch;
    Log log = log_redirect((Log){0});
    Status status = config_load(&launch, path, NULL, &(Error){0});
    log_redirect(log);
    if (status == STATUS_OK) {
        config_keep(config, &launch, "run.@(precision|isa|max_resident|*_every)");
        if (config->run.precision != launch.run.precision)
            notice("the run has been in %s, and goes on in %s, as run.precision says",
                   choice_name(precision_names, launch.run.precision).text,
                   choice_name(precision_names, config->run.precision).text);
    }
    config_free(&launch);
    free(path);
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
    Checkpoint weights;
    Log log = log_redirect((Log){0}); /* the run gave the file's notices when it began */
    Status status = weights_read(&weights, path, error);
    log_redirect(log);
    if (status == STATUS_OK && weights_fingerprint(&weights) != fingerprint)
        status = refuse_path(config->run.dir, "model.init", path, stored, error);
    checkpoint_free(&weights);
    return status;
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
    char *dir = run_folder_of(config_path, FILE_CONFIG, FILE_CONFIG);
    Status status = STATUS_OK;
    if (dir && config_origin(config, "run.dir") != ORIGIN_OVERRIDE &&
        !file_is_same(dir, config->run.dir))
        status = BAD_INPUT(error,
                           "%s names run.dir=%s, so --extend would change that run, and not the "
                           "copy in %s; add run.dir=%s",
                           config_path, config->run.dir, dir, dir);
    free(dir);
    return status;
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
