/* Finds, before anything is trained, the faults that only the data or the model shows. */
#include "base/arena.h"
#include "base/memory.h"
#include "config/values.h"
#include "exchange/pretrained.h"
#include "exchange/state.h"
#include "infer/evaluate.h"
#include "run/experiment.h"
#include "study/bench/timing.h"
#include "study/sweep/steps.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double TIMED_SECONDS = 0.1;
enum { TIMED_STEPS = 20 };

/* A data set, opened for one run and lent to those with the same data and initial weights. */
typedef struct {
    const SweepRun *run;
    Config config;
    Job job;
} Input;

static Status input_open(Input *input, World *world, Error *error) {
    Config *config = &input->config;
    *config = config_copy(&input->run->config);
    TRY(job_start(&input->job, config, world, error));
    return job_open_for_training(&input->job, config, NULL, NULL, false, error);
}

static bool input_serves(const Input *input, const SweepRun *run) {
    Shape shape = input->job.data.shape;
    bool is_image = shape.height * shape.width > 1; /* which takes any augmentation */
    for (int i = 0; option_at(i); i++) {
        const char *key = option_at(i)->key;
        bool acts_later = strcmp(key, "data.order") == 0 || strcmp(key, "data.class_run") == 0 ||
                          (is_image && strcmp(key, "data.augment") == 0);
        bool matters = key_matches(key, "@(data.*|model.@(init|classes|decoder))");
        if (matters && !acts_later &&
            !value_equals(&input->run->config, &run->config, option_at(i)))
            return false;
    }
    return true;
}

static Status check_same_input(const Input *input, const CheckpointInfo *info, const char *dir,
                               Error *error) {
    if (info->init_fingerprint && info->init_fingerprint != input->job.init_fingerprint)
        return BAD_INPUT(error,
                         "%s began with other weights than %s has now; restore that file, or "
                         "choose another run.dir",
                         dir, input->config.model.init);
    return experiment_check_data(&input->job.data, info, dir, error);
}

/* New runs must see the data and weights that earlier ones saw. One of those speaks for all. */
static Status check_input_unchanged(const Sweep *sweep, const Input *input, Error *error) {
    bool compared = false;
    Status status = STATUS_OK;
    for (int i = 0; i < sweep->count && !compared; i++) {
        const SweepRun *run = &sweep->runs[i];
        if (run->state == RUN_NEW || !input_serves(input, run))
            continue;
        RunContents contents; /* a finished run needs no valid checkpoint */
        run_read(&contents, run->config.run.dir, READ_CHECKPOINT, &(Error){0});
        compared = contents.source != NO_FILE;
        if (compared)
            status = check_same_input(input, &contents.checkpoint.info, run->config.run.dir, error);
        run_contents_free(&contents);
    }
    return status;
}

static Status time_run(SweepRun *run, Trainer *trainer, Error *error) {
    const Config *config = trainer->job->config;
    double evaluations = ceil(run->steps / fmax(1, config->eval.every * trainer->steps_per_epoch));
    const Data *data = &trainer->job->data;
    double scored = 0; /* in training examples, than which a whole image may be far larger */
    for (int i = 0; i < data->val.count; i++) {
        Shape shape = data_shape_at(data, &data->val, &(Draw){0}, i);
        scored += (double)shape_size(shape) / (double)shape_size(data->shape);
    }
    scored *= evaluations * max_int(config->eval.stats.count, 1);
    Timing timing;
    TRY(time_steps(&timing, trainer, TIMED_SECONDS, TIMED_STEPS, error));
    /* Scoring an example is about a third of training on it. */
    run->seconds = timing.median_seconds * (run->steps + scored / 3 / step_batch(&config->batch));
    return STATUS_OK;
}

static Status plan_run(SweepRun *run, Job *job, Config *config, const Input *input, bool timed,
                       Error *error) {
    SCOPED(pretrained_free) Pretrained init = {0};
    SCOPED(trainer_free) Trainer trainer = {0};
    if (config->model.init) { /* read for each run, since fitting them to its model changes them */
        TRY(pretrained_read(&init, config->model.init, error));
        TRY(pretrained_configure(config, &init, USE_TO_TRAIN, error));
    }
    config_inherit(config, &input->config);
    TRY(config_check_length(config, error));
    TRY(config_check(config, error));
    TRY(job_declare_model(job, job->data.shape, error));
    if (config->model.init)
        TRY(pretrained_load(&job->model, config, &init, USE_TO_TRAIN, error));
    else if (timed)
        TRY(state_load(&job->model.registry, NULL, NULL, NULL, config->train.seed, error));
    TRY(timed ? trainer_create(&trainer, job, error) : trainer_plan(&trainer, job, 0, 1, error));
    TRY(evaluation_plan(&(size_t){0}, job, 1, error));
    run->steps = trainer.steps;
    for (int i = 0; i < trainer.net.count; i++)
        run->work += trainer.net.layers[i]->multiply_adds * run->steps * step_batch(&config->batch);
    return timed ? time_run(run, &trainer, error) : STATUS_OK;
}

static Status check_run(SweepRun *run, Input *input, bool timed, World *alone, Error *error) {
    size_t mark = arena_mark();
    SCOPED(config_free) Config config = config_copy(&run->config);
    config.optim.lr = 0; /* so that no rate diverges while it is timed */
    Job job;
    Status status = job_start(&job, &config, alone, error);
    job.data = input->job.data;
    job.data.config = &config.data;
    if (!status)
        status = plan_run(run, &job, &config, input, timed, error);
    if (status)
        error_prefix(error, "in the run %s", run->name);

    job.data = (Data){0};
    job_close(&job);
    arena_release(mark);
    return status;
}

static bool is_unchecked(const SweepRun *run) {
    return (!run_has_ended(run->state) || run->is_respelt) && !run->steps;
}

static Status check_runs_on(Sweep *sweep, Input *input, bool timed, World *alone, Error *error) {
    for (int i = 0; i < sweep->count; i++) {
        SweepRun *run = &sweep->runs[i];
        if (!is_unchecked(run) || !input_serves(input, run))
            continue;
        TRY(check_run(run, input, timed, alone, error));
        for (int later = i + sweep->cells; later < sweep->count; later += sweep->cells) {
            sweep->runs[later].steps = run->steps;
            sweep->runs[later].work = run->work;
            sweep->runs[later].seconds = run->seconds;
        }
    }
    return STATUS_OK;
}

Status sweep_check(Sweep *sweep, bool timed, World *world, Error *error) {
    World alone;
    Status status = world_split(&alone, world, world->peers.rank, error);
    for (int i = 0; i < sweep->count && !status; i++) {
        if (!is_unchecked(&sweep->runs[i]))
            continue;
        Input input = {.run = &sweep->runs[i]};
        if ((status = input_open(&input, world, error)))
            error_prefix(error, "in the run %s", input.run->name);
        if (!status && world->peers.rank == 0)
            status = check_input_unchanged(sweep, &input, error);
        if (!status)
            status = check_runs_on(sweep, &input, timed, &alone, error);
        job_close(&input.job);
        config_free(&input.config);
    }
    world_free(&alone);
    return status;
}
