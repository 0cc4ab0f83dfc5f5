#include "train/job.h"

#include "base/arena.h"
#include "base/log.h"
#include "data/index/history.h"
#include "data/index/index.h"
#include "data/labels/classes.h"
#include "data/scale.h"
#include "exchange/pretrained.h"
#include "exchange/state.h"
#include "io/run_state.h"
#include "train/progress.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

/* Finds a wrong model before the data is scanned, which may take long. */
static Status check_model(const Config *config, Error *error) {
    Model sketch;
    Status status = model_sketch(&sketch, &config->model, &config->norm, error);
    registry_free(&sketch.registry);
    return status;
}

Status job_start(Job *job, const Config *config, World *world, Error *error) {
    *job = (Job){.world = world, .config = config};
    world->stall_minutes = config->run.stall_minutes;
    job->threads = threads_start(config->run.threads);
    if (!config->model.init) /* which may yet change the model */
        TRY(check_model(config, error));
    Isa isa = config->run.isa;
    if (isa == ISA_AMX && config->run.precision == PRECISION_FULL)
        return BAD_INPUT(error, "run.isa is amx, which multiplies only bf16; set "
                                "run.precision=bf16, or use run.isa=auto");
    if (isa == ISA_AUTO)
        isa = kernels_best(config->run.precision, legacy(config->began_with)->rounds_as_before);
    TRY(kernels_select(&job->kernels, isa, error));
    if (config->run.precision == PRECISION_FULL)
        return STATUS_OK;
    if (!job->kernels.bf16)
        return BAD_INPUT(error, "run.precision is bf16, but %s; use run.precision=fp32",
                         sizeof(real) == sizeof(float) ? "run.isa=im2col has no bf16 kernels"
                                                       : "this build computes in float64");
    if (!job->kernels.bf16->multiplies_bf16)
        notice("run.precision=bf16 stores activations in half the memory, but here run.isa=%s "
               "widens them to float32 to multiply, so expect about the speed of fp32. Multiplying "
               "in bf16 "
               "needs Intel's AMX, AMD's AVX512-BF16 or Arm's BF16",
               choice_name(kernel_set_names, job->kernels.isa).text);
    return STATUS_OK;
}

void job_close(Job *job) {
    registry_free(&job->model.registry);
    data_close(&job->data);
}

/* Ranks may have their own working folders and disks, and so read other files by the same name. */
static Status require_same_job(const Job *job, Error *error) {
    const Data *data = &job->data;
    uLong names = 0;
    for (int i = 0; i < data->class_names.count; i++) {
        const char *name = data->class_names.items[i];
        names = crc32_z(names, (const Bytef *)name, strlen(name) + 1);
    }
    const char *facts = arena_text(
        "the checkpoint: checksum %08x\nmodel.init: weights with the checksum %08x\n"
        "%sdata.train: checksum %08x\ndata.val: checksum %08x\nthe class names: checksum %08lx\n",
        job->checkpoint_checksum, job->init_fingerprint,
        (char *)arena_keep(config_shared_values(job->config)), data->train.fingerprint,
        data->val.fingerprint, names);
    return peers_require_same(&job->world->peers, facts, error);
}

Status job_open_data(Job *job, DataConfig *config, DataRequest request, Error *error) {
    TRY(require_same_job(job, error)); /* first, since the config says how the data is shared out */
    request.began_with = job->config->began_with;
    request.trained_on = job->trained_on;
    request.cache_mb = job->config->run.cache_mb;
    request.threads = job->threads;
    request.peers = &job->world->peers;
    SCOPED(progress_clear) Progress progress = progress_start(log_current().notices);
    request.progress = (DataProgress){progress_of_task, &progress};
    TRY(data_open(&job->data, config, &request, error));
    TRY(packing_check_val(&job->data, error));
    return require_same_job(job, error);
}

Status job_declare_model(Job *job, Shape input, Error *error) {
    const Config *config = job->config;
    return model_declare(&job->model, &config->model, &config->norm, input, config->model.classes,
                         error);
}

/* What the run's checkpoints will say of the images that the model has seen. */
static Hashes add_to_history(const Job *job, History *history) {
    history->range = value_range_of(&job->data.train);
    history->palette = job->data.palette;
    if (!job_is_first_rank(job)) /* which alone writes the list */
        return (Hashes){0};
    Hashes own = dataset_hashes(&job->data.train), all = hashes_union(&own, &job->trained_on);
    free(own.values);
    return (Hashes){arena_keep(all.values), all.count};
}

Status job_open_for_training(Job *job, Config *config, const Checkpoint *resumed,
                             const char *resumed_path, bool skim, Error *error) {
    DataRequest request = {.train = true,
                           .val = true,
                           .skim = skim,
                           .audit = resumed ? AUDIT_TO_RESUME : AUDIT_TO_TRAIN};
    bool has_init = !resumed && config->model.init, has_history = !config->earlier.has_no_history;
    Use use = skim ? USE_TO_PLAN : USE_TO_TRAIN;
    SCOPED(pretrained_free) Pretrained init = {0};
    const CheckpointInfo *info = resumed ? &resumed->info : &init.weights.info;

    /* What the weights decide. */
    if (has_init) {
        TRY(pretrained_read(&init, config->model.init, error));
        job->init_fingerprint = init.fingerprint;
        TRY(pretrained_configure(config, &init, use, error));
        TRY(config_inherit_packing(config, info->history, info->input, error));
        request.takes_more_bands = init.takes_more_bands;
        if (!pretrained_head_is_reset(&init, config))
            request.initial = known_classes(&info->class_names, info->train_fingerprint);
    } else if (resumed) {
        request.train_fingerprint = info->train_fingerprint;
        request.val_fingerprint = info->val_fingerprint;
        job->trained_on = info->trained_on;
        job->checkpoint_checksum = resumed->checksum;
        job->init_fingerprint = info->init_fingerprint;
    }
    config_choose_decoder_norm(config);
    TRY(check_model(config, error));
    if (has_init && has_history && !skim)
        TRY(lineage_recall(job, info, error));

    /* What the launch and the data decide. */
    if (!config->batch.devices)
        config->batch.devices = job->world->peers.count;
    TRY(config_check(config, error));
    request.classes = config->model.classes;
    if (config->run.dir)
        request.index = arena_keep(run_file_path(config->run.dir, FILE_INDEX));
    if (has_history)
        TRY(packing_hand_on(&config->data, error));
    TRY(job_open_data(job, &config->data, request, error));
    job->trained_on =
        has_history && !skim ? add_to_history(job, &config->data.history) : (Hashes){0};
    if (!config->model.classes)
        config->model.classes = job->data.classes;
    TRY(config_check(config, error));

    if (has_init)
        pretrained_compare_classes(&init, &job->data, config->began_with);
    TRY(job_declare_model(job, job->data.shape, error));
    if (!model_takes_any_size(&job->model) &&
        !same_size(evaluation_input(&config->data, job->data.shape), job->data.shape))
        return BAD_INPUT(
            error, "the model takes images of one size only, and data.val_resize and data.val_size "
                   "give it another; leave them out, or crop to the size of training");
    if (!has_init)
        return skim ? STATUS_OK
                    : state_load(&job->model.registry, resumed, resumed_path, NULL,
                                 config->train.seed, error);
    TRY(lineage_check_hold_out(job, &init.weights, error));
    return pretrained_load(&job->model, config, &init, use, error);
}

Status job_build_net(Job *job, Net *net, NetMode mode, int norm_batch, Error *error) {
    const Legacy *past = legacy(job->config->began_with);
    NetSettings settings = {mode,
                            job->kernels,
                            job->threads,
                            norm_batch,
                            job->config->run.precision,
                            .recompute_above = (size_t)1 << 28,
                            .keeps_filters = !job->training_bytes,
                            .rounds_as_before = past->rounds_as_before};
    return model_build(&job->model, net, &settings, error);
}

Status job_build_net_for(Job *job, Net *net, Shape input, NetMode mode, int norm_batch,
                         Error *error) {
    Shape own = job->model.input;
    job->model.input = input;
    Status status = job_build_net(job, net, mode, norm_batch, error);
    job->model.input = own;
    return status;
}

int job_max_resident(const Job *job, Net *net) {
    /* More examples than this gain no speed, and more memory than this is the user's to ask for. */
    enum { MOST_EXAMPLES = 32 };
    const size_t auto_bytes = (size_t)2 << 30, negligible_bytes = (size_t)16 << 20;
    int asked = job->config->run.max_resident;
    size_t most = asked ? (size_t)asked : MOST_EXAMPLES, bytes = asked ? SIZE_MAX : auto_bytes;
    if (job->training_bytes && net->settings.mode != NET_TRAIN)
        bytes = job->training_bytes > negligible_bytes ? job->training_bytes : negligible_bytes;
    size_t fitting = bytes / net_example_bytes(net);
    return max_int(1, (int)(fitting < most ? fitting : most));
}
