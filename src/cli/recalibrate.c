#include "cli/cli.h"
#include "exchange/state.h"
#include "io/files.h"
#include "train/evaluate.h"
#include "train/trained.h"

#include <stdlib.h>

static Status choose_stats(EvalStats *stats, const Job *job, Error *error) {
    const EvalStatsList *list = &job->config->eval.stats;
    bool chosen = config_origin(job->config, "eval.stats") == ORIGIN_OVERRIDE;
    *stats = chosen ? list->kinds[0] : STATS_PRECISE;
    if (chosen && (list->count != 1 || (*stats != STATS_PRECISE && *stats != STATS_ADAPT)))
        return BAD_INPUT(error, "recalibrate stores statistics that it measures; set eval.stats to "
                                "precise, for data.train, or adapt, for data.val");
    TRY(stats_check(&job->config->norm, *stats, error));
    const Registry *registry = &job->model.registry;
    for (int i = 0; i < registry->count; i++)
        if (registry->tensors[i]->role == ROLE_MEAN && !registry->tensors[i]->frozen)
            return STATUS_OK;
    return BAD_INPUT(error, "model.freeze fixes the statistics of every layer, so there is nothing "
                            "to measure; add 'model.freeze=[]' to measure them all the same");
}

/* Measures with the job's weights, and puts the result into the file's own arrays. */
static Status measure(Job *job, EvalStats stats, const Arrays *buffers, Error *error) {
    TRY(stats_replace(job, stats, &job->data.val, error));
    const Registry *registry = &job->model.registry;
    for (int i = 0; i < buffers->count; i++) {
        const Tensor *tensor = registry_find(registry, buffers->items[i].name);
        if (!tensor || tensor->frozen ||
            (tensor->role != ROLE_MEAN && tensor->role != ROLE_VARIANCE))
            continue;
        if (!tensor_is_finite(tensor, registry->weights))
            return FAILED(error, "the measured %s is not finite; use an earlier checkpoint",
                          tensor->name);
        for (size_t c = 0; c < tensor->size; c++)
            array_set(&buffers->items[i], c, registry->weights.buffers[tensor->offset + c]);
    }
    return STATUS_OK;
}

/* With another eval.stats, `eval` of the copy would pass over the statistics just stored. */
static Status use_stored_stats(CheckpointInfo *info, const char *path, Error *error) {
    Config config;
    Status status = config_parse(&config, info->config, path, &(Strings){0}, error);

    if (status == STATUS_OK && config.eval.stats.kinds[0] != STATS_RUNNING) {
        config.eval.stats = (EvalStatsList){{STATS_RUNNING}, 1};
        free(info->config);
        info->config = config_dump_for_checkpoint(&config);
    }
    config_free(&config);
    return status;
}

static Status recalibrate(Trained *trained, const Arguments *arguments, Error *error) {
    const char *path = arguments->words.items[0], *out = arguments->words.items[1];
    Job *job = &trained->job;
    Checkpoint *checkpoint = &trained->checkpoint;
    Registry *registry = &job->model.registry;
    EvalStats stats;
    TRY(choose_stats(&stats, job, error));
    const char *inputs[] = {path, job->config->data.train, job->config->data.val};
    for (int i = 0; i < COUNT_OF(inputs); i++)
        TRY(file_check_output(out, inputs[i], error));
    if (job_is_first_rank(job))
        TRY(file_check_folder(out, error));
    TRY(trained_open_data(trained, stats == STATS_PRECISE, stats == STATS_ADAPT, error));
    if (stats == STATS_ADAPT && !job->data.val.count)
        return BAD_INPUT(error, "%s has no data.val to adapt to; add data.val=PATH", path);

    TRY(measure(job, stats, &checkpoint->sections[SECTION_BUFFERS], error));
    if (checkpoint->sections[SECTION_EMA_PARAMETERS].count) {
        TRY(state_load_average(registry, registry->weights, checkpoint, path, error));
        TRY(measure(job, stats, &checkpoint->sections[SECTION_EMA_BUFFERS], error));
    }
    if (!job_is_first_rank(job))
        return STATUS_OK;
    TRY(use_stored_stats(&checkpoint->info, path, error));
    TRY(checkpoint_write(checkpoint, out, error));
    printf("wrote %s, with the same weights and %s statistics from %s\n", out,
           choice_name(eval_stats_names, stats).text,
           stats == STATS_PRECISE ? "data.train" : "data.val");
    return STATUS_OK;
}

static Status run(const Arguments *arguments, World *world, Error *error) {
    Trained trained;
    Status status =
        trained_open(&trained, arguments->words.items[0], &arguments->overrides, world, error);
    if (status == STATUS_OK)
        status = recalibrate(&trained, arguments, error);
    trained_close(&trained);
    return status;
}

const Command RECALIBRATE_COMMAND = {
    "recalibrate",
    {"CHECKPOINT", "OUT.h5"},
    .takes_overrides = true,
    .idle_keys = TRAINING_KEYS,
    .summary = "Writes a copy with statistics measured on data.train, or with eval.stats=adapt on "
               "data.val.",
    .run = run,
};
