/* The training loop: when to step, log, evaluate, save and stop. */
#include "base/arena.h"
#include "base/log.h"
#include "base/machine.h"
#include "base/process.h"
#include "run/run.h"

#include <string.h>

enum { SAVE_SECONDS = 600 };

static void introduce(Run *run) {
    const Job *job = &run->job;
    const Config *config = job->config;
    const BatchConfig *batch = &config->batch;
    Shape shape = job->data.shape;
    int ranks = job->world->peers.count;
    NormType decoder = norm_of_decoder(&config->norm);
    progress_print(&run->progress,
                   "step batch %d (%d a device × %d device%s × %d accumulated), norm batch %d "
                   "(norm.type %s%s%s)",
                   step_batch(batch), batch->per_device, batch->devices, plural(batch->devices),
                   batch->accumulate, norm_batch(batch, &config->norm),
                   choice_name(norm_type_names, config->norm.type).text,
                   decoder == config->norm.type ? "" : ", norm.decoder ",
                   decoder == config->norm.type ? "" : choice_name(norm_type_names, decoder).text);
    progress_print(&run->progress,
                   "%s with %zu parameters; %d training and %d validation examples of %d×%d×%d in "
                   "%s",
                   model_title(&config->model), model_parameter_count(&job->model),
                   job->data.train.count, job->data.val.count, shape.height, shape.width,
                   shape.channels, outputs_text(config, job->model.classes));
    progress_print(&run->progress,
                   "%d step%s, %d an epoch, on %d rank%s × %d thread%s with %s kernels, into %s",
                   run->trainer.steps, plural(run->trainer.steps), run->trainer.steps_per_epoch,
                   ranks, plural(ranks), job->threads, plural(job->threads),
                   choice_name(kernel_set_names, job->kernels.isa).text, config->run.dir);
    if (idle_ranks(batch, ranks))
        notice("%d of the %d ranks get no examples; `cohort explain --hosts N --cores C` "
               "recommends ranks and threads",
               idle_ranks(batch, ranks), ranks);
    Strings warnings = arena_keep_strings(training_warnings(&run->trainer));
    for (int i = 0; i < warnings.count; i++)
        warning("%s", warnings.items[i]);
    EvalStatsList asked = config->eval.stats;
    EvalStatsList scored = stats_scored(config, stats_age(job, run->trainer.step));
    if (asked.count && (scored.count < asked.count || scored.kinds[0] != asked.kinds[0]))
        notice("skipping the kinds of eval.stats that norm.type=%s lacks",
               choice_name(norm_type_names, config->norm.type).text);
    if (run->trainer.step)
        progress_print(&run->progress, "resuming after step %d", run->trainer.step);
}

static void window_add(LogWindow *window, LossTotals totals, int images, double seconds) {
    loss_totals_add(&window->totals, totals);
    window->images += images;
    window->seconds += seconds;
}

/* `pace` is this launch's seconds a step. */
static void show_progress(Run *run, double pace) {
    const Trainer *trainer = &run->trainer;
    LossTotals window = run->shown.totals;
    double speed = run->shown.images / run->shown.seconds;
    const ScoreColumn *score = trainer->task->training_score;
    double value = training_score_of(trainer->task, window);
    const ScoreColumn *foreground = task_score(trainer->task, "foreground_iou");
    if (foreground && trainer->loss.classes == foreground->only_classes) {
        score = foreground;
        value = 100 * window.foreground_hits /
                fmax(window.foreground_hits + window.count - window.correct, 1);
    }
    ScoreColumn brief = *score;
    brief.decimals = *score->unit ? 1 : score->decimals;
    progress_show(&run->progress,
                  "step %d/%d  epoch %.2f  loss %.3f  %s %s  %.*f images/s  %s left", trainer->step,
                  trainer->steps, run_epoch(run), window.loss / window.weight, score->label,
                  score_text(&brief, value).text, speed < 100, speed,
                  duration_of(pace * (trainer->steps - trainer->step)).text);
    run->shown = (LogWindow){0};
}

/* `saved` is the time of the last checkpoint. */
static Status take_step(Run *run, StepSums *sums, double saved, Error *error) {
    const Config *config = run->job.config;
    double start = machine_seconds(), limit = 60 * config->run.max_minutes;
    sums->requests[REQUEST_STOP] =
        process.stop_requested || (limit && start - run->progress.start >= limit);
    sums->requests[REQUEST_SAVE] = !config->run.checkpoint_every && start - saved >= SAVE_SECONDS;
    int step = run->trainer.step + 1;
    run->trainer.optimizer.wants_gradient_norm =
        step == run->trainer.steps || run_logs_at(run, step);
    TRY(trainer_step(&run->trainer, sums, error));
    double seconds = machine_seconds() - start;
    window_add(&run->logged, sums->totals, step_batch(&config->batch), seconds);
    window_add(&run->shown, sums->totals, step_batch(&config->batch), seconds);
    memmove(run->last_steps, run->last_steps + 1, (LAST_STEPS - 1) * sizeof(LossTotals));
    run->last_steps[LAST_STEPS - 1] = sums->totals;
    return STATUS_OK;
}

/* A checkpoint that is saved before its evaluation has ended is marked `evaluation_due`, and a run
 * that resumes from it begins with that evaluation. */
static Status evaluate_safely(Run *run, bool saves, bool is_saved, Error *error) {
    Status status = run_evaluate(run, error);
    if (status == STATUS_OK && (saves || run_is_out_of_patience(run)))
        return run_save(run, error);
    /* So that the training is not lost. */
    if (status != STATUS_OK && !is_saved && (saves || !run->trainer.diverged))
        TRY(run_save(run, error));
    return status;
}

/* Only the first rank writes files. The others go on to peers_wait, which returns its error. */
static Status end_step(Run *run, bool saves, bool is_urgent, Error *error) {
    Trainer *trainer = &run->trainer;
    bool is_last = trainer->step == trainer->steps;
    bool logs = is_last || run_logs_at(run, trainer->step);
    bool ends_with_one = run->job.data.val.count || run_shipped_stats(run) == STATS_PRECISE;
    run->evaluation_due = (is_last && ends_with_one) || run_evaluates_at(run, trainer->step);
    if (!logs && !saves && !run->evaluation_due)
        return STATUS_OK;
    if (saves || run->evaluation_due)
        TRY(trainer_check_finite(trainer, true, error));
    if (logs)
        TRY(run_log_step(run, error));
    /* A run that scores precise statistics also has them in the checkpoints between evaluations,
     * unless a signal or the clock leaves no time to measure them. */
    Status measured =
        saves && !is_urgent && !run->evaluation_due ? run_measure(run, error) : STATUS_OK;
    /* A step is saved once, after its evaluation, unless the job may not live that long. */
    bool saves_now = saves && (is_urgent || !run->evaluation_due);
    if (saves_now && !trainer->diverged)
        TRY(run_save(run, error));
    TRY(measured);
    if (run->evaluation_due)
        TRY(evaluate_safely(run, saves, saves_now, error));
    return peers_wait(&run->job.world->peers, error);
}

static bool goes_on(const Run *run) {
    return run->trainer.step < run->trainer.steps && !run_is_out_of_patience(run);
}

static Status train_to_the_end(Run *run, Error *error) {
    const Config *config = run->job.config;
    Trainer *trainer = &run->trainer;
    if (run->evaluation_due) {
        TRY(evaluate_safely(run, true, true, error));
        TRY(peers_wait(&run->job.world->peers, error));
    }
    int save_every =
        config->run.checkpoint_every ? config->run.checkpoint_every : trainer->steps_per_epoch;
    double start = machine_seconds(), saved = start;
    for (int taken = 1; goes_on(run); taken++) {
        StepSums sums = {0};
        TRY(take_step(run, &sums, saved, error));
        if (progress_is_due(&run->progress) || trainer->step == trainer->steps)
            show_progress(run, (machine_seconds() - start) / taken);
        bool stops = sums.requests[REQUEST_STOP] || taken == config->run.stop_after_steps;
        bool saves = stops || sums.requests[REQUEST_SAVE] || trainer->step == trainer->steps ||
                     ends_period(trainer->step, save_every);
        TRY(end_step(run, saves, sums.requests[REQUEST_STOP], error));
        if (saves)
            saved = machine_seconds();
        if (stops && goes_on(run))
            return STATUS_STOPPED;
    }
    return STATUS_OK;
}

static Status tidy_up(const Run *run, Error *error) {
    const Config *config = run->job.config;
    bool prunes = config->run.only_best && job_is_first_rank(&run->job);
    return prunes ? run_keep_only_best(config->run.dir, error) : STATUS_OK;
}

static Status train_and_finish(Run *run, Error *error) {
    introduce(run);
    TRY(train_to_the_end(run, error));
    /* The last step was taken in an earlier launch, which may have had another eval.stats. */
    if (!run->evaluations)
        TRY(run_evaluate(run, error));
    bool ships_precise = run_shipped_stats(run) == STATS_PRECISE;
    bool is_unsaved = run->folder.saved_step < 0; /* it was killed with only best.h5 written */
    if (!run->is_finished && (ships_precise != run->saved_precise || is_unsaved))
        TRY(run_save(run, error));
    TRY(run_write_result(run, error));
    if (run->trainer.step < run->trainer.steps)
        progress_print(&run->progress,
                       "train.patience ends the run after step %d of %d: no better %s in %.0f "
                       "evaluation%s; the best weights are in %s",
                       run->trainer.step, run->trainer.steps,
                       choice_name(best_by_names, run->job.config->eval.best_by).text,
                       run->best.misses, plural((int)run->best.misses),
                       run->folder.paths[FILE_BEST]);
    progress_print(&run->progress, "finished in %s: %s",
                   duration_of(machine_seconds() - run->progress.start).text,
                   run->folder.paths[run->job.config->run.only_best ? FILE_BEST : FILE_CHECKPOINT]);
    return tidy_up(run, error);
}

Status train(Config *config, World *world, Error *error) {
    SCOPED(run_close) Run run = {0};
    TRY(run_open(&run, config, world, error));
    if (!run.needs_training) {
        progress_print(&run.progress, "the run is already finished; see %s",
                       run.folder.paths[FILE_RESULT]);
        return tidy_up(&run, error);
    }
    Status status = train_and_finish(&run, error);
    if (status == STATUS_STOPPED)
        error_set(error, "stopped after step %d of %d, saved in %s; run the same command to go on",
                  run.trainer.step, run.trainer.steps, config->run.dir);
    if (run.trainer.diverged)
        run_write_result(&run, &(Error){0}); /* the first error stands */
    return status;
}
