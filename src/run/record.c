/* What a run leaves in its folder: metrics, checkpoints and its result. */
#include "base/arena.h"
#include "base/machine.h"
#include "base/memory.h"
#include "data/index/history.h"
#include "exchange/state.h"
#include "io/files.h"
#include "run/run.h"

#include <stdlib.h>
#include <string.h>

static bool writes_records(const Run *run) {
    return job_is_first_rank(&run->job) && !run->is_finished;
}

/* Takes over `fields`. */
static Status log_event(Run *run, const char *kind, json_t *fields, Error *error) {
    json_t *event = json_pack("{s:s, s:i, s:f}", "event", kind, "step", run->trainer.step, "epoch",
                              run_epoch(run));
    json_object_update_new(event, fields);
    if (writes_records(run))
        return run_folder_log(&run->folder, event, error);
    json_decref(event);
    return STATUS_OK;
}

Status run_log_step(Run *run, Error *error) {
    LossTotals window = run->logged.totals;
    json_t *fields =
        json_pack("{s:o, s:o, s:f, s:o, s:o}", "loss", json_measure(window.loss / window.weight),
                  run->trainer.task->training_score->field,
                  json_measure(training_score_of(run->trainer.task, window)), "lr",
                  trainer_rate(&run->trainer, run->trainer.step - 1), "grad_norm",
                  json_measure(run->trainer.optimizer.gradient_norm), "images_per_second",
                  json_measure(run->logged.images / run->logged.seconds));
    run->logged =
        (LogWindow){.totals = run_logs_at(run, run->trainer.step) ? (LossTotals){0} : window};
    return log_event(run, "step", fields, error);
}

static Status save(Run *run, RunFile file, Best best, double top1, Error *error) {
    const Job *job = &run->job;
    const Registry *registry = &job->model.registry;
    double windows[1 + LAST_STEPS][STORED_TOTALS];
    int steps = min_int(run->trainer.step, LAST_STEPS);
    for (int i = 0; i <= steps; i++)
        memcpy(windows[i], i ? &run->last_steps[LAST_STEPS - steps + i - 1] : &run->logged.totals,
               sizeof windows[i]);
    SCOPED(strings_free) Strings pretrained = {0}; /* model.init may be gone when the run resumes */
    for (int i = 0; i < registry->count && job->config->optim.pretrained_lr_scale != 1; i++)
        if (registry->tensors[i]->pretrained && tensor_is_trainable(registry->tensors[i]))
            strings_append(&pretrained, registry->tensors[i]->name);
    CheckpointInfo info = {
        .began_with = run->job.config->began_with,
        .step = run->trainer.step,
        .total_steps = run->trainer.steps,
        .epoch = run_epoch(run),
        .best_top1 = top1,
        .evaluation_due = run->evaluation_due && file != FILE_BEST,
        .fresh_statistics = stats_age(job, 0).are_fresh,
        .in_bf16 = job->config->run.precision == PRECISION_BF16,
        .score_sums = {(double *)windows, (1 + steps) * STORED_TOTALS},
        .config = config_dump_for_checkpoint(job->config),
        .class_names = job->data.class_names,
        .class_values = job->data.class_values,
        .input = job->data.shape,
        .history = history_as_text(&job->config->data.history),
        .mean = job->config->data.mean,
        .std = job->config->data.std,
        .train_fingerprint = job->data.train.fingerprint,
        .val_fingerprint = job->data.val.fingerprint,
        .init_fingerprint = job->init_fingerprint,
        .trained_on = job->trained_on,
        .pretrained = pretrained,
        .best = {(double *)&best, job->data.val.count ? sizeof best / sizeof(double) : 0}};
    CheckpointWriter *writer = checkpoint_create(run->folder.paths[file], &info);
    state_put(writer, registry, &run->trainer.optimizer);
    if (run->precise_step == info.step) {
        state_put_buffers(writer, SECTION_PRECISE_BUFFERS, registry, run->precise[OWN]);
        state_put_buffers(writer, SECTION_EMA_PRECISE_BUFFERS, registry, run->precise[AVERAGE]);
    }
    Status status = run_folder_commit(&run->folder, writer, file, info.step, error);
    free(info.config);
    free(info.history);
    return status;
}

Status run_save(Run *run, Error *error) {
    run->saved_precise = run->precise_step == run->trainer.step;
    if (!job_is_first_rank(&run->job))
        return STATUS_OK;
    bool is_linked;
    TRY(run_folder_link_best(&run->folder, run->trainer.step, &is_linked, error));
    return is_linked ? STATUS_OK : save(run, FILE_CHECKPOINT, run->best, run->best_top1, error);
}

static Weights weights_of(const Run *run, int set) {
    return set == OWN ? run->job.model.registry.weights : run->trainer.optimizer.average;
}

static Status score(Scores *scores, Run *run, int set, EvalStats stats, Error *error) {
    bool is_measured = stats == STATS_PRECISE && run->precise_step == run->trainer.step;
    Weights weights = weights_of(run, set);
    weights.buffers = is_measured ? run->precise[set] : weights.buffers;
    Job job = job_with_weights(run->job, weights);
    Evaluation how = {.stats = is_measured ? STATS_RUNNING : stats};
    TRY(evaluate(scores, &job, &job.data.val, how, error));
    scores->stats = stats;
    /* Statistics that only measure, such as `reset`, may overflow in a sound model. */
    if (!isfinite(scores->loss) && stats == run_shipped_stats(run))
        return trainer_diverge(&run->trainer, "the validation loss", run->trainer.step, error);
    return STATUS_OK;
}

static Status evaluate_kind(Run *run, EvalStats stats, Error *error) {
    Job *job = &run->job;
    SCOPED(scores_free) Scores scores = {0};
    SCOPED(scores_free) Scores average = {0};
    bool has_average = job->config->optim.ema;
    TRY(score(&scores, run, OWN, stats, error));
    if (has_average)
        TRY(score(&average, run, AVERAGE, stats, error));
    json_array_append_new(run->evaluations, scores_json(&scores, has_average ? &average : NULL));
    size_t mark = arena_mark();
    const ScoreColumn *chosen =
        task_score(scores.task, choice_name(best_by_names, job->config->eval.best_by).text);
    char *line = arena_text("epoch %g  validation", run_epoch(run));
    if (job->model.registry.buffer_size)
        arena_append(&line, ", %s statistics", choice_name(eval_stats_names, stats).text);
    arena_append(&line, ": loss %.4f", scores.loss);
    for (const ScoreColumn *column = scores.task->scores; column->field; column++) {
        if (column != scores.task->headline && column->only_classes != scores.classes &&
            (column != chosen || column == task_score(scores.task, "loss")))
            continue;
        arena_append(&line, "  %s %s", column->label ? column->label : column->title,
                     score_text(column, score_of(&scores, column)).text);
        if (has_average)
            arena_append(&line, "  (moving average: %s)",
                         score_text(column, score_of(&average, column)).text);
    }
    progress_print(&run->progress, "%s", line);
    arena_release(mark);
    return STATUS_OK;
}

static Status keep_best(Run *run, const json_t *scores, Error *error) {
    int step = run->trainer.step;
    BestBy by = run->job.config->eval.best_by;
    bool counts = step < run->trainer.steps || run_evaluates_at(run, step);
    Best after = best_after(run->best, step, scores, by), kept = counts ? after : run->best;
    if (after.misses == 0) {
        if (writes_records(run) && !counts && (run->best.step || best_top1(&run->best) >= 0))
            TRY(run_folder_keep_best(&run->folder, error));
        if (writes_records(run))
            TRY(save(run, FILE_BEST, kept, best_top1(&after), error));
        run->best_top1 = best_top1(&after);
    }
    run->best = kept;
    return STATUS_OK;
}

Status run_measure(Run *run, Error *error) {
    Trainer *trainer = &run->trainer;
    size_t count = run->job.model.registry.buffer_size;
    run->precise_step = 0;
    if (run_shipped_stats(run) != STATS_PRECISE)
        return STATUS_OK;
    net_release(&trainer->net);
    for (int set = OWN; set <= (run->job.config->optim.ema ? AVERAGE : OWN); set++) {
        if (!run->precise[set])
            run->precise[set] = arena_allocate(count, sizeof(double));
        Weights weights = weights_of(run, set);
        weights.buffers = memcpy(run->precise[set], weights.buffers, count * sizeof(double));
        Job job = job_with_weights(run->job, weights);
        TRY(stats_replace(&job, STATS_PRECISE, NULL, error));
        for (size_t i = 0; i < count; i++)
            if (!isfinite(weights.buffers[i]))
                return trainer_diverge(trainer, "a precise statistic", trainer->step, error);
    }
    run->precise_step = trainer->step;
    return net_allocate(&trainer->net, trainer->net.capacity, error);
}

Status run_evaluate(Run *run, Error *error) {
    Job *job = &run->job;
    json_decref(run->evaluations);
    run->evaluations = json_array();
    TRY(run_measure(run, error));
    EvalStatsList scored = stats_scored(job->config, stats_age(job, run->trainer.step));
    int count = job->data.val.count ? scored.count : 0;
    net_release(&run->trainer.net); /* so that evaluation fits wherever training does */
    for (int i = 0; i < count; i++) {
        TRY(evaluate_kind(run, scored.kinds[i], error));
        if (run->evaluation_due)
            TRY(log_event(run, "eval", json_incref(json_array_get(run->evaluations, i)), error));
    }
    TRY(net_allocate(&run->trainer.net, run->trainer.net.capacity, error));
    if (run->evaluation_due && count)
        TRY(keep_best(run, json_array_get(run->evaluations, 0), error));
    run->evaluation_due = false;
    return STATUS_OK;
}

/* What the bits of a result depend on, besides the config. */
static json_t *launch_json(const Job *job) {
    ChoiceName precision = choice_name(precision_names, job->config->run.precision);
    bool multiplies_bf16 =
        job->config->run.precision == PRECISION_BF16 && job->kernels.bf16->multiplies_bf16;
    return json_pack("{s:s, s:s, s:s, s:b, s:i}", "version", COHORT_VERSION, "isa",
                     choice_name(kernel_set_names, job->kernels.isa).text, "precision",
                     sizeof(real) == sizeof(double) ? "fp64" : precision.text, "multiplies_bf16",
                     multiplies_bf16, "ranks", job->world->peers.count);
}

static void add_scores(json_t *result, const Run *run) {
    const Trainer *trainer = &run->trainer;
    LossTotals window = {0};
    for (int i = max_int(LAST_STEPS - divide_up(trainer->step, 10), 0); i < LAST_STEPS; i++)
        loss_totals_add(&window, run->last_steps[i]);
    json_object_set_new(result, "ended_by",
                        json_string(trainer->step < trainer->steps ? "patience" : "length"));
    json_object_set_new(result, "train_loss", json_measure(window.loss / window.weight));
    json_object_set_new(result, arena_text("train_%s", trainer->task->training_score->field),
                        json_measure(training_score_of(run->trainer.task, window)));
    json_t *scores = json_array_get(run->evaluations, 0);
    Best best = run->best;
    /* The last evaluation, if it fell between two periods. */
    if (scores && trainer->step == trainer->steps && best.latest_step != trainer->step)
        best = best_after(best, trainer->step, scores, run->job.config->eval.best_by);
    if (best.step)
        json_object_update_new(result,
                               json_pack("{s:i, s:f}", "best_step", (int)best.step, "best_epoch",
                                         best.step / trainer->steps_per_epoch));
    json_object_update(result, scores);
    if (scores) {
        lineage_to_json(result, &run->job, run->job.data.seen_in_train);
        json_object_set_new(result, "val_fingerprint", json_integer(run->job.data.val.fingerprint));
    }
    json_object_set(result, "evaluations", run->evaluations);
}

Status run_write_result(Run *run, Error *error) {
    if (!writes_records(run))
        return STATUS_OK;
    const Config *config = run->job.config;
    bool diverged = run->trainer.diverged;
    json_t *result = arena_keep_json(json_pack(
        "{s:s, s:i, s:f, s:i, s:i, s:f}", "status", diverged ? "diverged" : "finished", "step",
        run->trainer.step, "epoch", run_epoch(run), "step_batch", step_batch(&config->batch),
        "norm_batch", norm_batch(&config->batch, &config->norm), "seconds",
        machine_seconds() - run->progress.start));
    json_object_update_new(result, launch_json(&run->job));
    if (!diverged)
        add_scores(result, run);
    const char *text = arena_text("%s\n", (char *)arena_keep(json_dumps(result, JSON_LAYOUT)));
    return file_write(run->folder.paths[diverged ? FILE_DIVERGED : FILE_RESULT], text, strlen(text),
                      error);
}
