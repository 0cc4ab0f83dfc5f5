#include "infer/trained.h"

#include "base/arena.h"
#include "base/log.h"
#include "data/index/history.h"
#include "data/index/index.h"
#include "data/labels/classes.h"
#include "data/transforms/geometry.h"
#include "exchange/import.h"
#include "exchange/state.h"
#include "infer/evaluate.h"
#include "io/outputs.h"

#include <unistd.h>

EvalStatsList trained_chosen_stats(const Trained *trained, EvalStats usual) {
    EvalStatsList list = trained->config.eval.stats;
    return list.count && config_is_override(&trained->config, "eval.stats")
               ? list
               : (EvalStatsList){{usual}, 0};
}

/* Every command gets the statistics that were scored, unless it asks for the running ones. */
static void take_statistics(Trained *trained) {
    const Config *config = &trained->config;
    const CheckpointInfo *info = &trained->checkpoint.info;
    EvalStatsList chosen = trained_chosen_stats(trained, STATS_PRECISE);
    if (chosen.kinds[0] == STATS_RUNNING)
        return;
    if (checkpoint_ship(&trained->checkpoint))
        trained->stats = STATS_PRECISE;
    if (chosen.count || trained->imported)
        return;
    StatsAge age = {info->fresh_statistics, info->step};
    EvalStats scored = stats_scored(config, age).kinds[0];
    trained->is_unmeasured = !config->earlier.trusts_running_stats &&
                             trained->stats == STATS_RUNNING &&
                             stats_shipped(config, age) == STATS_PRECISE;
    if (!trained->is_unmeasured && scored != trained->stats)
        notice("%s holds %s statistics, and not the %s ones that its run scores with; "
               "`cohort recalibrate` stores measured ones",
               trained->path, choice_name(eval_stats_names, trained->stats).text,
               choice_name(eval_stats_names, scored).text);
}

Status trained_check_measured(const Trained *trained, Error *error) {
    if (!trained->is_unmeasured || outputs_are_forced())
        return STATUS_OK;
    return BAD_INPUT(error,
                     "%s was saved with no time to measure the precise statistics that its run "
                     "scores with; use best.h5, resume the run, or measure them with `cohort "
                     "recalibrate`. --force takes its running statistics",
                     trained->path);
}

/* Makes the last changes to the config, and starts the job. */
static Status resolve(Trained *trained, World *world, Error *error) {
    const char *path = trained->path;
    const CheckpointInfo *info = &trained->checkpoint.info;
    Config *config = &trained->config;
    DataConfig *data = &config->data;
    config_mark_release(config, info->began_with);
    data->anew.classes = config_is_override(config, "data.classes");
    data->anew.train = config_is_override(config, "data.train");
    data->anew.val = config_is_override(config, "data.val");
    data->ignore_is_assumed = data->anew.val && !config_is_override(config, "data.ignore_label");
    config->batch.devices = max_int(config->batch.devices, 1);
    if (!config->model.init)
        config_choose_decoder_norm(config);
    TRY(config_take_history(config, &trained->checkpoint.info.history, path, error));

    trained->imported = checkpoint_is_imported(&trained->checkpoint);
    take_statistics(trained);
    TRY(job_start(&trained->job, config, world, error));
    trained->job.trained_on = info->trained_on;
    trained->job.checkpoint_checksum = trained->checkpoint.checksum;
    Shape input = evaluation_input(data, shape_cropped(info->input, data->size));
    TRY(job_declare_model(&trained->job, input, error));
    TRY(classes_name_outputs(&trained->checkpoint.info.class_names, trained->job.model.classes,
                             &config->data, error));
    return state_load(&trained->job.model.registry, &trained->checkpoint, path, NULL, 0, error);
}

static bool looks_like_weights(const char *path) {
    bool is_hub_folder = access(arena_text("%s/model.safetensors", path), F_OK) == 0;
    return is_hub_folder || (key_matches(path, "*.@(safetensors|pt|pth|bin|ckpt)") &&
                             access(path, F_OK) == 0 && !checkpoint_recognise(path));
}

Status trained_open(Trained *trained, const char *path, const Strings *overrides, World *world,
                    Error *error) {
    *trained = (Trained){.path = path};
    Status status = checkpoint_read(&trained->checkpoint, path, error);
    if (status == STATUS_BAD_INPUT && looks_like_weights(path))
        return BAD_INPUT(error,
                         "%s is no checkpoint; if it holds a model's weights, make one of "
                         "them with `cohort import WEIGHTS OUT.h5`",
                         path);
    TRY(status);
    TRY(config_parse_trained(&trained->config, trained->checkpoint.info.config, path, overrides,
                             error));
    return resolve(trained, world, error);
}

Status trained_open_or_import(Trained *trained, const char *path, const Strings *overrides,
                              bool will_measure, World *world, Error *error) {
    if (checkpoint_recognise(path)) {
        Status status = trained_open(trained, path, overrides, world, error);
        /* BatchNorm that was saved without its buffers has been imported as GroupNorm. */
        if (status != STATUS_BAD_INPUT || !will_measure || !trained->imported ||
            trained->checkpoint.sections[SECTION_BUFFERS].count ||
            !norm_kind(trained->config.norm.type)->has_buffers)
            return status;
        trained_close(trained);
    }
    *trained = (Trained){.path = path};
    TRY(import_weights(&trained->checkpoint, &trained->config, path, overrides, will_measure,
                       &trained->leaves_norm_open, error));
    return resolve(trained, world, error);
}

static Status open_sets(Trained *trained, bool train, bool val, uint32_t val_fingerprint,
                        Error *error) {
    Job *job = &trained->job;
    const CheckpointInfo *info = &trained->checkpoint.info;
    DataRequest request = {.train = train,
                           .val = val,
                           .classes = job->model.classes,
                           .model = known_classes(&info->class_names, info->train_fingerprint),
                           .val_fingerprint = val_fingerprint,
                           .audit = AUDIT_TO_SCORE,
                           .model_fingerprints = {info->train_fingerprint, info->val_fingerprint},
                           .shape = job->model.input};
    request.model.values = info->class_values;
    if (model_takes_any_size(&job->model))
        request.shape.height = request.shape.width = 0;
    return job_open_data(job, &trained->reading.data, request, error);
}

/* data.val_fraction draws its examples from the files as they are now. If it draws any but those
 * that training held out, then some of them have been trained on. */
static Status open_held_out(Trained *trained, bool train, Error *error) {
    DataConfig *data = &trained->reading.data;
    SCOPED(config_free) Config stored = {0};
    TRY(config_parse_trained(&stored, trained->checkpoint.info.config, trained->path, NULL, error));
    if (data->folds != stored.data.folds || data->fold != stored.data.fold)
        return BAD_INPUT(
            error,
            "%s was trained with another part held out, so this %s may score it on its training "
            "images; leave that out, or name the images to score with data.val=PATH",
            trained->path, data->folds == stored.data.folds ? "data.fold" : hold_out_key(data));
    double fraction = data->val_fraction, stored_fraction = stored.data.val_fraction;
    if (fraction > stored_fraction)
        return BAD_INPUT(error,
                         "training held out %g%% of its data, so data.val_fraction=%g may score %s "
                         "on its training images; name the images to score with data.val=PATH",
                         100 * stored_fraction, fraction, trained->path);
    data->val_fraction = stored_fraction;
    TRY(open_sets(trained, train, true, trained->checkpoint.info.val_fingerprint, error));
    if (trained->job.data.val.fingerprint != trained->checkpoint.info.val_fingerprint)
        return BAD_INPUT(error,
                         "%s is not the data that %s was trained on, so the held-out part is "
                         "another one and may hold training images; restore the data, or name the "
                         "images to score with data.val=PATH",
                         data->train, trained->path);
    /* Before 0.3, copies of one image could fall on both sides. */
    Job *job = &trained->job;
    if (!job->trained_on.count)
        TRY(lineage_recall(job, &trained->checkpoint.info, error));
    if (fraction == stored_fraction && !dataset_count_among(&job->data.val, &job->trained_on))
        return STATUS_OK;
    data->val_fraction = fraction; /* a smaller share is a part of the larger one */
    data->audited = true;
    data_close(&trained->job.data);
    return open_sets(trained, train, true, 0, error);
}

Status trained_open_as(Trained *trained, bool train, bool val, DataUse how, Error *error) {
    Job *job = &trained->job;
    config_free(&trained->reading);
    trained->reading = config_copy(&trained->config);
    DataConfig *data = &trained->reading.data;
    data->ignore_val_labels = how == UNLABELLED;
    if (how == AS_PREDICTED && !size_is_set(data->val_resize) &&
        !task_of(job->config)->labels_pixels)
        data->resize = model_fit(data, job->model.input).resize;
    if (val && data->val && how != UNLABELLED)
        TRY(lineage_recall(job, &trained->checkpoint.info, error));
    if (val && hold_out_key(data) && data->train && trained->checkpoint.info.train_fingerprint)
        TRY(open_held_out(trained, train, error));
    else
        TRY(open_sets(trained, train, val, 0, error));
    if (job->data.train.count + job->data.val.count > 0)
        job->model.input = job->data.shape;
    return STATUS_OK;
}

Status trained_take_average(Trained *trained, Error *error) {
    Registry *registry = &trained->job.model.registry;
    if (!trained->checkpoint.sections[SECTION_EMA_PARAMETERS].count)
        return BAD_INPUT(error,
                         "%s has no moving average; leave out --ema, or train with optim.ema",
                         trained->path);
    return state_load_average(registry, registry->weights, &trained->checkpoint, trained->path,
                              error);
}

void trained_close(Trained *trained) {
    job_close(&trained->job);
    config_free(&trained->config);
    config_free(&trained->reading);
    checkpoint_free(&trained->checkpoint);
}
