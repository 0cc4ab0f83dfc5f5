/* What a run leaves in its folder: metrics, checkpoints and its result. */
#include "core/machine.h"
#include "core/memory.h"
#include "exchange/state.h"
#include "io/files.h"
#include "train/evaluate.h"
#include "train/run.h"

#include <stdlib.h>

static json_t *event_of(const Run *run, const char *kind) {
    return json_pack("{s:s, s:i, s:f}", "event", kind, "step", run->trainer.step, "epoch",
                     run_epoch(run));
}

static bool writes_records(const Run *run) {
    return job_is_first_rank(&run->job) && !run->is_finished;
}

/* Takes over `fields`. */
static Status log_event(Run *run, const char *kind, json_t *fields, Error *error) {
    json_t *event = event_of(run, kind);
    json_object_update_new(event, fields);
    if (writes_records(run))
        return run_folder_log(&run->folder, event, error);
    json_decref(event);
    return STATUS_OK;
}

Status run_log_step(Run *run, Error *error) {
    Window window = run->since_logged;
    double images = (double)run->logged_steps * step_batch(&run->job.config->batch);
    json_t *fields =
        json_pack("{s:o, s:f, s:f, s:o}", "loss", json_measure(window.loss / window.weight), "top1",
                  100 * window.correct / window.examples, "lr",
                  trainer_rate(&run->trainer, run->trainer.step - 1), "images_per_second",
                  json_measure(images / run->logged_seconds));
    run->since_logged = (Window){0};
    run->logged_steps = 0;
    run->logged_seconds = 0;
    return log_event(run, "step", fields, error);
}

/* A resumed run needs these, and model.init may be gone by then. */
static Strings pretrained_names(const Job *job) {
    const Registry *registry = &job->model.registry;
    Strings names = {0};
    for (int i = 0; i < registry->count && job->config->optim.pretrained_lr_scale != 1; i++)
        if (registry->tensors[i]->pretrained && tensor_is_trainable(registry->tensors[i]))
            strings_append(&names, registry->tensors[i]->name);
    return names;
}

static Status save(Run *run, RunFile file, double best_top1, Error *error) {
    const Job *job = &run->job;
    Window windows[] = {run->since_logged, run->last_steps};
    CheckpointInfo info = {.step = run->trainer.step,
                           .total_steps = run->trainer.steps,
                           .epoch = run_epoch(run),
                           .best_top1 = best_top1,
                           .evaluation_due = run->evaluation_due && file != FILE_BEST,
                           .score_sums = {(double *)windows, 2 * (sizeof(Window) / sizeof(double))},
                           .config = config_dump_for_checkpoint(job->config),
                           .class_names = job->data.class_names,
                           .input = job->data.shape,
                           .mean = job->config->data.mean,
                           .std = job->config->data.std,
                           .train_fingerprint = job->data.train.fingerprint,
                           .val_fingerprint = job->data.val.fingerprint,
                           .init_fingerprint = job->init_fingerprint,
                           .pretrained = pretrained_names(job)};
    CheckpointWriter *writer = checkpoint_create(run->folder.paths[file], &info);
    state_put(writer, &job->model.registry, &run->trainer.optimizer);
    Status status = run_folder_commit(&run->folder, writer, file, info.step, error);
    free(info.config);
    strings_free(&info.pretrained);
    return status;
}

Status run_save(Run *run, Error *error) {
    return job_is_first_rank(&run->job) ? save(run, FILE_CHECKPOINT, run->best_top1, error)
                                        : STATUS_OK;
}

static Status evaluate_kind(Run *run, EvalStats stats, Error *error) {
    Job *job = &run->job;
    Scores scores, average = {0};
    Evaluation how = {.stats = stats};
    bool has_average = job->config->optim.ema;
    Status status = evaluate(&scores, job, &job->data.val, how, error);
    if (status == STATUS_OK && has_average)
        status = evaluate_weights(&average, job, run->trainer.optimizer.average, &job->data.val,
                                  how, error);
    if (status == STATUS_OK) {
        json_array_append_new(run->evaluations,
                              scores_json(&scores, has_average ? &average : NULL));
        char more[64] = "";
        if (has_average)
            snprintf(more, sizeof more, "  (moving average: %.2f%%)", average.top1);
        bool names_stats = job->model.registry.buffer_size > 0;
        progress_print(&run->progress, "epoch %g  validation%s%s%s: loss %.4f  top-1 %.2f%%%s",
                       run_epoch(run), names_stats ? ", " : "",
                       names_stats ? choice_name(eval_stats_names, stats).text : "",
                       names_stats ? " statistics" : "", scores.loss, scores.top1, more);
    }
    scores_free(&scores);
    scores_free(&average);
    return status;
}

Status run_evaluate(Run *run, Error *error) {
    const Config *config = run->job.config;
    json_decref(run->evaluations);
    run->evaluations = json_array();
    if (!run->job.data.val.count)
        return STATUS_OK;
    EvalStats kinds[EVAL_STATS_COUNT];
    int count = stats_available(kinds, config);
    net_release(&run->trainer.net); /* so that evaluation fits wherever training does */
    for (int i = 0; i < count; i++) {
        TRY(evaluate_kind(run, kinds[i], error));
        if (run->evaluation_due)
            TRY(log_event(run, "eval", json_incref(json_array_get(run->evaluations, i)), error));
    }
    TRY(net_allocate(&run->trainer.net, run->trainer.net.capacity, error));
    double top1 = json_number_value(json_object_get(json_array_get(run->evaluations, 0), "top1"));
    if (run->evaluation_due && top1 > run->best_top1) {
        if (writes_records(run))
            TRY(save(run, FILE_BEST, top1, error));
        run->best_top1 = top1;
    }
    run->evaluation_due = false;
    return STATUS_OK;
}

static Status write_result(const Run *run, Error *error) {
    const Config *config = run->job.config;
    const char *outcome = run->trainer.diverged ? "diverged" : "finished";
    const char *path = run->folder.paths[run->trainer.diverged ? FILE_DIVERGED : FILE_RESULT];
    json_t *result =
        json_pack("{s:s, s:i, s:f, s:i, s:i, s:f}", "status", outcome, "step", run->trainer.step,
                  "epoch", run_epoch(run), "step_batch", step_batch(&config->batch), "norm_batch",
                  norm_batch(&config->batch, &config->norm), "seconds",
                  machine_seconds() - run->progress.start);
    if (!run->trainer.diverged) {
        Window window = run->last_steps;
        json_object_set_new(result, "train_loss", json_measure(window.loss / window.weight));
        json_object_set_new(result, "train_top1",
                            json_measure(100 * window.correct / window.examples));
        json_object_update(result, json_array_get(run->evaluations, 0));
        json_object_set(result, "evaluations", run->evaluations);
    }
    FILE *file;
    Status status = file_create(path, &file, error);
    if (status == STATUS_OK) {
        json_print(result, file);
        status = file_close(path, file, error);
    }
    json_decref(result);
    return status;
}

Status run_write_result(Run *run, Error *error) {
    return writes_records(run) ? write_result(run, error) : STATUS_OK;
}
