#include "base/machine.h"
#include "cli/cli.h"
#include "study/bench/timing.h"
#include "tasks/task.h"

#include <limits.h>

static const char *const PHASE_NAMES[PHASE_COUNT] = {"data",  "convolutions",  "norms",
                                                     "other", "communication", "update"};

static void print_json(const Timing *timing, const Job *job) {
    int examples = step_batch(&job->config->batch);
    json_t *phases = json_object();
    for (Phase phase = 0; phase < PHASE_COUNT; phase++)
        json_object_set_new(phases, PHASE_NAMES[phase], json_real(timing->phases[phase]));
    json_t *json = json_pack(
        "{s:f, s:f, s:f, s:f, s:o, s:i, s:i, s:i, s:i, s:i, s:s, s:s, s:I, s:I, s:I}",
        "images_per_second", examples / timing->seconds, "gflops",
        timing->flop / timing->seconds / 1e9, "step_seconds", timing->seconds,
        "median_step_seconds", timing->median_seconds, "phase_seconds", phases, "steps",
        timing->steps, "step_batch", examples, "norm_batch",
        norm_batch(&job->config->batch, &job->config->norm), "ranks", job->world->peers.count,
        "threads", job->threads, "isa", choice_name(kernel_set_names, job->kernels.isa).text,
        "precision", choice_name(precision_names, job->config->run.precision).text,
        "allreduce_calls", (json_int_t)timing->traffic.calls, "allreduce_bytes",
        (json_int_t)timing->traffic.bytes, "peak_memory_bytes", (json_int_t)machine_peak_bytes());
    json_print(arena_keep_json(json), stdout);
}

static void print_text(const Timing *timing, const Job *job) {
    int examples = step_batch(&job->config->batch);
    printf("step batch %d, norm batch %d; ranks %d, threads %d, %s kernels, %s\n", examples,
           norm_batch(&job->config->batch, &job->config->norm), job->world->peers.count,
           job->threads, choice_name(kernel_set_names, job->kernels.isa).text,
           choice_name(precision_names, job->config->run.precision).text);
    printf("%.1f images/s, %.1f GFLOP/s, %.2f ms a step over %d step%s\n\n",
           examples / timing->seconds, timing->flop / timing->seconds / 1e9, 1e3 * timing->seconds,
           timing->steps, plural(timing->steps));
    for (Phase phase = 0; phase < PHASE_COUNT; phase++)
        printf("%-14s %9.2f ms %5.1f%%\n", PHASE_NAMES[phase], 1e3 * timing->phases[phase],
               100 * timing->phases[phase] / timing->seconds);
    printf("\nthe first rank: %.0f all-reduce calls of %.0f bytes in all a step; peak memory %.0f "
           "MB\n",
           timing->traffic.calls, timing->traffic.bytes, machine_peak_bytes() / 1e6);
}

static Status run(const Arguments *arguments, World *world, Error *error) {
    double seconds = 5;
    TRY(flag_number(arguments, "seconds", 0, 86400, false, &seconds, error));
    SCOPED(config_free) Config config = {0};
    SCOPED(job_close) Job job = {0};
    SCOPED(trainer_free) Trainer trainer = {0};
    TRY(config_load(&config, arguments->words.items[0], &arguments->overrides, error));
    TRY(job_start(&job, &config, world, error));
    TRY(job_open_for_training(&job, &config, NULL, NULL, false, error));
    TRY(trainer_create(&trainer, &job, error));
    Timing timing;
    int most_steps = trainer.steps ? trainer.steps : INT_MAX;
    TRY((flag_value(arguments, "inference") ? time_inference : time_steps)(
        &timing, &trainer, seconds, most_steps, error));
    if (job_is_first_rank(&job))
        (flag_value(arguments, "json") ? print_json : print_text)(&timing, &job);
    return STATUS_OK;
}

const Command BENCH_COMMAND = {
    "bench",
    {"CONFIG"},
    .takes_overrides = true,
    .flags = {JSON_FLAG,
              {"seconds", "S", "Time steps for this long (5), or to the run's end."},
              {"inference", NULL, "Time the forward pass alone, as in evaluation."}},
    .summary = "Times whole training steps, split by phase. It writes nothing.",
    .run = run,
};
