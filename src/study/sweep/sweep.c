#include "study/sweep/sweep.h"

#include "base/machine.h"
#include "base/text.h"
#include "config/values.h"
#include "io/outputs.h"
#include "train/progress.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define LOCK_NAME ".sweep.lock"

static json_t *list_json(Texts texts) {
    return strings_as_json(&(Strings){(char **)texts.items, texts.count});
}

static json_t *one_or_several(Texts texts) {
    return texts.count > 1 ? list_json(texts)
           : texts.count   ? json_string(texts.items[0])
                           : json_null();
}

static json_t *run_json(const SweepRun *run, Texts axes) {
    const Config *config = &run->config;
    json_t *settings = json_object();
    EACH (key, axes)
        if (option_applies(option_named(*key), config))
            json_object_set_new(settings, *key,
                                json_string(value_text(config, option_named(*key))));
    return json_pack("{s:s, s:i, s:o*, s:o, s:i, s:i}", "dir", run->name, "seed",
                     config->train.seed, "fold",
                     config->data.folds ? json_integer(config->data.fold) : NULL, "settings",
                     settings, "step_batch", step_batch(&config->batch), "norm_batch",
                     norm_batch(&config->batch, &config->norm));
}

/* sweep.json, from which `report` knows the runs. */
static Status write_plan(const Sweep *sweep, Error *error) {
    json_t *runs = json_array();
    EACH (run, *sweep)
        json_array_append_new(runs, run_json(run, sweep->axes));
    json_t *baseline =
        sweep->baseline ? json_array_get(runs, sweep->baseline - sweep->items) : NULL;
    json_t *report =
        json_pack("{s:o, s:o, s:O*}", "x", one_or_several(sweep->x), "series",
                  one_or_several(sweep->series), "baseline", json_object_get(baseline, "settings"));
    json_t *plan =
        json_pack("{s:i, s:s, s:s, s:s, s:o, s:o, s:o, s:O*}", "format_version",
                  SWEEP_FORMAT_VERSION, "version", COHORT_VERSION, "began_with",
                  release_name(sweep->began_with), "name", sweep->name, "axes",
                  list_json(sweep->axes), "report", report, "runs", runs, "shared", sweep->shared);
    const char *text = arena_keep(json_dumps(arena_keep_json(plan), JSON_INDENT(1)));
    if (!text)
        return BAD_INPUT(error, "the sweep file's name is not UTF-8; rename it");
    return file_write(arena_text("%s/sweep.json", sweep->dir), text, strlen(text), error);
}

static Status write_report(const Sweep *sweep, Error *error) {
    TRY(report_create(&(ReportRequest){.dirs = {(char *[]){sweep->dir}, 1}}, error));
    int finished = 0, diverged = 0;
    EACH (run, *sweep) {
        RunState state = sweep_run_state(run, NULL);
        if (state == RUN_FINISHED && run->is_mine && run->config.run.only_best)
            TRY(run_keep_only_best(run->config.run.dir, error)); /* those of earlier launches */
        finished += state == RUN_FINISHED;
        diverged += state == RUN_DIVERGED;
    }
    printf("runs: %d finished, %d diverged, %d unfinished; see %s/report.html\n", finished,
           diverged, sweep->count - finished - diverged, sweep->dir);
    if (finished + diverged == sweep->count)
        sweep_remove_claims(sweep->dir, ".claims-*");
    return STATUS_OK;
}

/* Shards write the same files, so they take turns where there are locks. */
static Status write_in_turn(Status (*writer)(const Sweep *, Error *), const Sweep *sweep,
                            Error *error) {
    TRY(folder_create(sweep->dir, error));
    char *path = arena_text("%s/" LOCK_NAME, sweep->dir);
    int lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (lock < 0)
        return file_cannot_write(path, error);
    flock(lock, LOCK_EX);
    Status status = writer(sweep, error);
    close(lock);
    return status;
}

/* A dry run also lists the shard's runs. */
static void announce(const Sweep *sweep, const SweepRequest *request, int ranks) {
    char *table =
        arena_text("%10s %10s %8s %12s  %s\n", "step batch", "norm batch", "steps", "time", "run");
    double seconds = 0;
    int waiting = 0;
    for (int i = request->shard; i < sweep->count; i += request->shards) {
        const SweepRun *run = &sweep->items[i];
        const Config *config = &run->config;
        const char *state = run->state == RUN_FINISHED ? "finished" : "diverged";
        if (!run_has_ended(run->state)) {
            state = arena_text("%8d %12s", run->cost.steps, duration_of(run->cost.seconds).text);
            seconds += run->cost.seconds;
            waiting++;
        }
        arena_append(&table, "%10d %10d %21s  %s\n", step_batch(&config->batch),
                     norm_batch(&config->batch, &config->norm), state, run->name);
    }
    printf("%d of %d runs to train%s, in %s\n%s", waiting, sweep->count,
           request->shards > 1 ? " in this shard" : "", sweep->dir, request->dry_run ? table : "");
    if (request->dry_run && waiting)
        printf("about %s on %d rank%s\n", duration_of(seconds / min_int(ranks, waiting)).text,
               ranks, plural(ranks));
    fflush(stdout);
}

/* Each rank will train runs on its own, by its own reading of the sweep file. */
static Status require_same_sweep(const Sweep *sweep, Peers *peers, Error *error) {
    TRY(peers_require_same(
        peers, arena_text("the sweep: %d runs in %d cells\n", sweep->count, sweep->cells), error));
    EACH (run, *sweep) {
        size_t mark = arena_mark();
        const char *values = arena_keep(config_shared_values(&run->config));
        TRY(peers_require_same(peers, arena_text("%sthe run: %s\n", values, run->name), error));
        arena_release(mark);
    }
    return STATUS_OK;
}

/* A damaged plan is the sweep's too, if that has been here. */
static bool is_own_plan(const char *path) {
    char *lock = arena_text("%.*s" LOCK_NAME, (int)(basename(path) - path), path);
    return is_sweep_plan(path) || access(lock, F_OK) == 0;
}

static Status claim_files(const Sweep *sweep, Error *error) {
    static const OutputKind PLAN = {"a sweep's plan", is_own_plan};
    char *path = arena_text("%s/sweep.json", sweep->dir);
    TRY(output_claim_own(path, &PLAN, "choose another run.dir", error));
    return report_claim_for_sweep(sweep->dir, error);
}

Status sweep(const SweepRequest *request, World *world, Error *error) {
    double start = machine_seconds();
    SCOPED(sweep_free) Sweep loaded = {0};
    TRY(sweep_load(&loaded, request->path, request->overrides, error));
    bool is_first = world->peers.rank == 0;
    for (int i = request->shard; i < loaded.count && !request->dry_run; i += request->shards)
        loaded.items[i].is_mine = true;
    TRY(require_same_sweep(&loaded, &world->peers, error));
    TRY(sweep_survey(&loaded, world, error));
    if (is_first)
        TRY(claim_files(&loaded, error));
    TRY(peers_wait(&world->peers, error));
    Status status = sweep_check(&loaded, request->dry_run, world, error);
    if (status != STATUS_OK) {
        error_prefix(error, "%s", request->path);
        return status;
    }
    TRY(peers_wait(&world->peers, error));
    if (is_first)
        announce(&loaded, request, world->peers.count);
    if (request->dry_run)
        return STATUS_OK;
    if (is_first)
        TRY(write_in_turn(write_plan, &loaded, error));
    TRY(sweep_train(&loaded, request, start, world, error));
    return is_first ? write_in_turn(write_report, &loaded, error) : STATUS_OK;
}
