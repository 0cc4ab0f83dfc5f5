/* Which images a model and its ancestors have trained on. */
#include "train/job.h"

#include "base/arena.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "data/index/index.h"
#include "data/labels/classes.h"

#include <stdlib.h>
#include <string.h>

/* Opens the training set as the run did, from where it lay or from another `path`. */
static Hashes find_again(const CheckpointInfo *weights, const char *path, int threads) {
    SCOPED(config_free) Config stored = {0};
    SCOPED(data_close) Data data = {0};
    Error unused;
    if (config_parse_trained(&stored, weights->config, "", NULL, &unused) != STATUS_OK ||
        (path && stored.data.train && strcmp(path, stored.data.train) == 0))
        return (Hashes){0};
    if (path) {
        free(stored.data.train);
        stored.data.train = format_text("%s", path);
    }
    DataRequest request = {.train = true,
                           .model =
                               known_classes(&weights->class_names, weights->train_fingerprint),
                           .train_fingerprint = weights->train_fingerprint,
                           .began_with = weights->began_with,
                           .cache_mb = 1,
                           .threads = threads};
    /* The user did not name this data for training, so notices about it would mislead. */
    Log log = log_redirect((Log){0});
    bool is_found = data_open(&data, &stored.data, &request, &unused) == STATUS_OK &&
                    data.train.fingerprint == weights->train_fingerprint;
    log_redirect(log);
    return is_found ? dataset_hashes(&data.train) : (Hashes){0};
}

Status lineage_recall(Job *job, const CheckpointInfo *weights, Error *error) {
    Hashes *known = &job->trained_on;
    *known = weights->trained_on;
    if (known->count || !weights->train_fingerprint || !weights->config)
        return STATUS_OK;
    /* On one rank, since data that cannot be opened must not end the job. */
    const char *paths[] = {NULL, job->config->data.train, job->config->data.val};
    Hashes found = {0};
    for (int i = 0; i < COUNT_OF(paths) && job_is_first_rank(job) && !found.values; i++)
        if (!i || paths[i])
            found = find_again(weights, paths[i], job->threads);
    arena_keep(found.values);
    TRY(peers_broadcast(&job->world->peers, &found.count, sizeof found.count, error));
    size_t size = found.count * sizeof *found.values;
    *known = (Hashes){found.values ? found.values : arena_allocate(size, 1), found.count};
    job->lineage_is_lost = !known->count;
    return peers_broadcast(&job->world->peers, known->values, size, error);
}

Status lineage_check_hold_out(const Job *job, const Checkpoint *init, Error *error) {
    const Config *config = job->config;
    if (!job->lineage_is_lost || !hold_out_key(&config->data))
        return STATUS_OK;
    bool shares_a_class = false;
    for (int i = 0; i < job->data.class_names.count; i++)
        shares_a_class |=
            strings_find(&init->info.class_names, job->data.class_names.items[i]) >= 0;
    /* An export for other classes is as good as weights from elsewhere. */
    if (!init->format_version && !shares_a_class)
        return STATUS_OK;
    return BAD_INPUT(error,
                     "%s does not list the images that it trained on, and %s is not its data as it "
                     "was, so %s may hold out some of them; name unseen images with "
                     "data.val=PATH%s",
                     config->model.init, config->data.train, hold_out_key(&config->data),
                     !legacy(init->info.began_with)->has_no_history
                         ? ", or start from the run's own checkpoint"
                         : "");
}

void lineage_to_json(json_t *json, const Job *job, int seen) {
    json_object_set_new(json, "seen", seen < 0 ? json_null() : json_integer(seen));
    json_object_set_new(json, "training_score", json_boolean(job->data.is_training_score));
}
