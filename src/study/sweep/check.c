/* Finds, before anything is trained, the faults that only the data or the model shows. */
#include "exchange/pretrained.h"
#include "exchange/state.h"
#include "infer/evaluate.h"
#include "run/train.h"
#include "study/bench/timing.h"
#include "study/sweep/sweep.h"

#include <math.h>

static const double TIMED_SECONDS = 0.1;
enum { TIMED_STEPS = 20 };

/* A data set, opened for one run and lent to those with the same data and initial weights. */
typedef struct {
    const SweepRun *run;
    Config config;
    Job job;
} Input;

static void input_close(Input *input) {
    job_close(&input->job);
    config_free(&input->config);
}

static bool input_serves(const Input *input, const SweepRun *run) {
    const Config *own = &input->run->config, *other = &run->config;
    Shape shape = input->job.data.shape;
    bool is_image = shape.height * shape.width > 1; /* which takes any augmentation */
    return own->data.task == other->data.task &&    /* which also follows from a net's output */
           configs_agree(own, other,
                         "@(data.!(order|class_run|augment)|model.@(init|classes|decoder|task))") &&
           (is_image || configs_agree(own, other, "data.augment"));
}

/* New runs must see the data and weights that earlier ones saw. One of those speaks for all. */
static Status check_input_unchanged(const Sweep *sweep, const Input *input, Error *error) {
    EACH (run, *sweep) {
        if (run->state == RUN_NEW || !input_serves(input, run))
            continue;
        const char *dir = run->config.run.dir;
        SCOPED(run_contents_free) RunContents contents = {0};
        run_read(&contents, dir, READ_CHECKPOINT, &(Error){0});
        if (contents.source == NO_FILE) /* a finished run needs no valid checkpoint */
            continue;
        const CheckpointInfo *info = &contents.checkpoint.info;
        if (info->init_fingerprint && info->init_fingerprint != input->job.init_fingerprint)
            return BAD_INPUT(error,
                             "%s began with other weights than %s has now; restore that file, or "
                             "choose another run.dir",
                             dir, input->config.model.init);
        return experiment_check_data(&input->job.data, info, dir, error);
    }
    return STATUS_OK;
}

static Status time_run(SweepRun *run, Trainer *trainer, Error *error) {
    const Config *config = trainer->job->config;
    double evaluations =
        ceil(run->cost.steps / fmax(1, config->eval.every * trainer->steps_per_epoch));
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
    run->cost.seconds =
        timing.median_seconds * (run->cost.steps + scored / 3 / step_batch(&config->batch));
    return STATUS_OK;
}

/* It reads the weights anew, since fitting them to a model changes them, and so does timing. */
static Status load_model(Job *job, Config *config, const Input *input, bool timed, Error *error) {
    SCOPED(pretrained_free) Pretrained init = {0};
    if (config->model.init) {
        TRY(pretrained_read(&init, config->model.init, error));
        TRY(pretrained_configure(config, &init, USE_TO_TRAIN, error));
    }
    config_inherit(config, &input->config);
    TRY(config_check(config, error));
    if (config->model.init)
        pretrained_compare_classes(&init, &input->job.data, config->began_with);
    TRY(job_declare_model(job, input->job.data.shape, error));
    if (config->model.init)
        return pretrained_load(&job->model, config, &init, USE_TO_TRAIN, error);
    return timed ? state_load(&job->model.registry, NULL, NULL, NULL, config->train.seed, error)
                 : STATUS_OK;
}

static void close_borrower(Job *job) {
    job->data = (Data){0};
    job_close(job);
}

/* Plans the run on the input's data. */
static Status check_run(SweepRun *run, const Input *input, bool timed, Error *error) {
    SCOPED(config_free) Config config = config_copy(&run->config);
    SCOPED(close_borrower) Job job = {0};
    TRY(job_start(&job, &config, input->job.world, error));
    TRY(load_model(&job, &config, input, timed, error));
    TRY(config_check_length(&config, error));
    config.optim.lr = 0; /* so that no rate diverges while it is timed */
    job.data = input->job.data;
    job.data.config = &config.data;
    SCOPED(trainer_free) Trainer trainer = {0};
    TRY(timed ? trainer_create(&trainer, &job, error) : trainer_plan(&trainer, &job, 0, 1, error));
    TRY(evaluation_plan(&(size_t){0}, &job, 1, error));
    run->cost.steps = trainer.steps;
    for (int i = 0; i < trainer.net.count; i++)
        run->cost.work +=
            trainer.net.layers[i]->multiply_adds * trainer.steps * step_batch(&config.batch);
    return timed ? time_run(run, &trainer, error) : STATUS_OK;
}

static bool is_unchecked(const SweepRun *run) {
    return (!run_has_ended(run->state) || run->is_respelt) && !run->cost.steps;
}

/* All ranks open the first run's input together, and then each plans on its own. A cell's first
 * seed speaks for its later ones. */
static Status check_input_of(SweepRun *first, Sweep *sweep, bool timed, World *world, World *alone,
                             Error *error) {
    SCOPED(input_close) Input input = {first, .config = config_copy(&first->config)};
    TRY(in_run(job_start(&input.job, &input.config, world, error), first, error));
    TRY(in_run(job_open_for_training(&input.job, &input.config, NULL, NULL, false, error), first,
               error));
    if (world->peers.rank == 0)
        TRY(check_input_unchanged(sweep, &input, error));
    input.job.world = alone;
    EACH (run, *sweep) {
        if (!is_unchecked(run) || !input_serves(&input, run))
            continue;
        size_t mark = arena_mark();
        TRY(in_run(check_run(run, &input, timed, error), run, error));
        arena_release(mark);
        for (int later = (int)(run - sweep->items); later < sweep->count; later += sweep->cells)
            sweep->items[later].cost = run->cost;
    }
    return STATUS_OK;
}

Status sweep_check(Sweep *sweep, bool timed, World *world, Error *error) {
    SCOPED(world_free) World alone = {0};
    TRY(world_split(&alone, world, world->peers.rank, error));
    EACH (run, *sweep)
        if (is_unchecked(run))
            TRY(check_input_of(run, sweep, timed, world, &alone, error));
    return STATUS_OK;
}
