/* Keeps the ranks busy. Any rank count computes the same training and one rank wastes no time on
 * communication, so each rank takes the next run and trains it alone. Only the last few runs,
 * which would leave ranks idle, are trained by teams. */
#include "run/train.h"
#include "base/log.h"
#include "base/machine.h"
#include "base/process.h"
#include "io/files.h"
#include "study/sweep/sweep.h"
#include "train/progress.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef LIST(SweepRun *) Queue;

typedef struct {
    Queue queue; /* the runs that had not ended when it began */
    int ranks;
    double start;
    double work, rank_seconds; /* of the runs that this rank has finished */
    int started;
} Launch;

/* A team's first rank speaks for its run. Runs side by side would garble each other's progress, so
 * each writes its own to a file. */
static Status train_logged(Config *config, bool side_by_side, World *team, Error *error) {
    config->data.audited = true; /* by sweep_check */
    if (team->peers.rank > 0)
        return train(config, team, error);
    const char *path = path_in_folder(config->run.dir, "train.log");
    if (side_by_side)
        TRY(folder_create(config->run.dir, error));
    FILE *progress = side_by_side ? fopen(path, "ae") : stdout;
    if (!progress)
        return file_cannot_write(path, error);
    Log before = log_redirect((Log){stderr, progress});
    Status status = train(config, team, error);
    log_redirect(before);
    if (side_by_side)
        fclose(progress);
    return status;
}

static void announce_end(const Launch *launch, const SweepRun *run, const char *outcome) {
    int left = 0;
    double work = 0;
    for (int i = 0; i < launch->queue.count; i++) { /* other ranks have been finishing runs too */
        SweepRun *other = launch->queue.items[i];
        if (!run_has_ended(other->state) &&
            !run_has_ended(other->state = sweep_run_state(other, NULL))) {
            left++;
            work += other->cost.work;
        }
    }
    printf("[%d/%d] %s %s", launch->queue.count - left, launch->queue.count, run->name, outcome);
    if (left && launch->work > 0)
        printf("; about %s left", duration_of(work / launch->work * launch->rank_seconds /
                                              min_int(left, launch->ranks))
                                      .text);
    printf("\n");
    fflush(stdout);
}

/* On a team's first rank. Divergence is a result like any other. */
static Status conclude(Launch *launch, const SweepRun *run, Status status, double rank_seconds,
                       Error *error) {
    if (status == STATUS_FAILED && sweep_run_state(run, NULL) == RUN_DIVERGED) {
        announce_end(launch, run, "diverged");
        return STATUS_OK;
    }
    TRY(in_run(status, run, error));
    launch->work += run->cost.work;
    launch->rank_seconds += rank_seconds;
    const char *score = "";
    sweep_run_state(run, &score);
    announce_end(launch, run, arena_text("finished%s", score));
    return STATUS_OK;
}

/* Only the team's first rank returns the run's own status. */
static Status train_run(Launch *launch, const SweepRun *run, World *team, Error *error) {
    double start = machine_seconds(), limit = run->config.run.max_minutes;
    double minutes_left = limit - (start - launch->start) / 60;
    /* A launch takes at least one step, or a job that requeues itself might never end. */
    bool stops = process.stop_requested || (limit > 0 && minutes_left <= 0 && launch->started);
    launch->started++;
    if (stops) {
        error_set(error, "stopped before the run %s; run the same command to go on", run->name);
        return peers_finish(&team->peers, STATUS_STOPPED, error);
    }
    bool leads = team->peers.rank == 0;
    if (leads) {
        printf("starting %s on %d rank%s\n", run->name, team->peers.count,
               plural(team->peers.count));
        fflush(stdout);
    }
    size_t mark = arena_mark();
    SCOPED(config_free) Config config = config_copy(&run->config);
    if (limit > 0)
        config.run.max_minutes = fmax(minutes_left, 1e-9);

    bool side_by_side = launch->ranks > 1 && launch->queue.count > 1;
    Status status = train_logged(&config, side_by_side, team, error);
    status = peers_finish(&team->peers, status, error);
    arena_release(mark);
    double rank_seconds = (machine_seconds() - start) * team->peers.count;
    return leads ? conclude(launch, run, status, rank_seconds, error) : STATUS_OK;
}

/* A claim is an empty folder. A link is never followed. */
void sweep_remove_claims(const char *dir, const char *pattern) {
    Texts folders = folders_in(dir, pattern);
    EACH (folder, folders) {
        if (readlink(*folder, &(char){0}, 1) < 0)
            sweep_remove_claims(*folder, "+([0-9])");
        rmdir(*folder);
    }
}

/* A rank claims run i by making the folder CLAIMS/i. That is atomic on network file systems too,
 * and needs no answer from a rank that is busy. */
static Status train_claimed(Launch *launch, int count, char *claims, World *world, Error *error) {
    TRY(peers_broadcast(&world->peers, claims + strlen(claims) - strlen("XXXXXX"), strlen("XXXXXX"),
                        error));
    SCOPED(world_free) World alone = {0};
    TRY(world_split(&alone, world, world->peers.rank, error));
    Status status = STATUS_OK;
    for (int i = 0; i < count; i++) { /* after a failure it goes on claiming, so that all stop */
        const char *claim = arena_text("%s/%d", claims, i);
        bool is_mine = mkdir(claim, 0777) == 0;
        if (!status && is_mine)
            status = train_run(launch, launch->queue.items[i], &alone, error);
        else if (!status && errno != EEXIST)
            status = file_cannot_write(claim, error);
    }
    return status;
}

/* Trains the first `count` runs of the launch's queue, each on one rank. It has a new folder of
 * claims, and removes those that killed launches of its shard have left. */
static Status train_singly(Launch *launch, int count, const char *dir, const SweepRequest *request,
                           World *world, Error *error) {
    const char *prefix = arena_text(".claims-%d-of-%d-", request->shard, request->shards);
    char *claims = arena_text("%s/%sXXXXXX", dir, prefix);
    bool is_first = world->peers.rank == 0;
    if (is_first)
        sweep_remove_claims(dir, arena_text("%s*", request->shards > 1 ? prefix : ".claims-"));
    Status status = is_first && !mkdtemp(claims)
                        ? file_cannot_write(dir, error)
                        : train_claimed(launch, count, claims, world, error);
    status = peers_finish(&world->peers, status, error);
    if (is_first)
        sweep_remove_claims(dir, basename(claims));
    return status;
}

/* Deals the ranks out to the runs, in turn, until each has a rank for every device. Returns the
 * run that `rank` gets, or -1. */
static int team_of(int rank, Queue queue) {
    for (int round = 0, rounds = rank + 1; round < rounds; round++)
        for (int i = 0; i < queue.count; i++)
            if (queue.items[i]->config.batch.devices > round && rank-- == 0)
                return i;
    return -1;
}

/* Teams start when all ranks are free, which does not pay if a run has one device. */
static int runs_for_teams(Queue queue, int ranks) {
    int count = queue.count % ranks;
    for (int i = queue.count - count; i < queue.count && queue.count > ranks; i++)
        if (queue.items[i]->config.batch.devices == 1)
            return 0;
    return count;
}

/* A run's bits depend on its number of ranks. So the teams are formed from all of the shard's runs,
 * ended or not, and a run has the same team however often the sweep is interrupted. */
Status sweep_train(Sweep *sweep, const SweepRequest *request, double start, World *world,
                   Error *error) {
    Queue shard = {0};
    Launch launch = {.ranks = world->peers.count, .start = start};
    EACH (run, *sweep)
        if (run->is_mine)
            APPEND(&shard, run);
    int in_teams = runs_for_teams(shard, launch.ranks), singly = 0;
    for (int i = 0; i < shard.count; i++)
        if (!run_has_ended(shard.items[i]->state)) {
            APPEND(&launch.queue, shard.items[i]);
            singly += i < shard.count - in_teams;
        }
    Queue last = {in_teams ? &shard.items[shard.count - in_teams] : NULL, in_teams};
    int mine = in_teams ? team_of(world->peers.rank, last) : -1;
    if (mine >= 0 && run_has_ended(last.items[mine]->state))
        mine = -1;

    world->stall_minutes = 0; /* here a rank waits for whole runs of the others */
    TRY(train_singly(&launch, singly, sweep->dir, request, world, error));
    SCOPED(world_free) World team = {0};
    TRY(world_split(&team, world, mine, error));
    if (mine >= 0)
        TRY(train_run(&launch, last.items[mine], &team, error));
    return peers_wait(&world->peers, error);
}
