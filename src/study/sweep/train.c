/* Keeps the ranks busy. Any rank count computes the same training and one rank wastes no time on
 * communication, so each rank takes the next run and trains it alone. Only the last few runs,
 * which would leave ranks idle, are trained by teams. */
#include "run/train.h"
#include "base/arena.h"
#include "base/log.h"
#include "base/machine.h"
#include "base/process.h"
#include "io/files.h"
#include "study/sweep/claims.h"
#include "study/sweep/steps.h"
#include "train/progress.h"

#include <math.h>

typedef struct {
    SweepRun **runs;
    int count;
} Queue;

typedef struct {
    Queue queue; /* the runs that had not ended when it began */
    int ranks;
    double start;
    double work, rank_seconds; /* of the runs that this rank has finished */
    int started;
} Launch;

/* Runs side by side would garble each other's progress, so each writes its own to a file. */
static Status open_log(FILE **file, const char *dir, Error *error) {
    TRY(folder_create(dir, error));
    const char *path = arena_text("%s/train.log", dir);
    *file = fopen(path, "ae");
    return *file ? STATUS_OK : file_cannot_write(path, error);
}

/* A team's first rank speaks for its run. */
static Status train_logged(Config *config, bool side_by_side, World *team, Error *error) {
    config->data.audited = true; /* by sweep_check */
    if (team->peers.rank > 0)
        return train(config, team, error);
    FILE *file = NULL;
    if (side_by_side)
        TRY(open_log(&file, config->run.dir, error));
    Log before = log_redirect((Log){stderr, file ? file : stdout});
    Status status = train(config, team, error);
    log_redirect(before);
    if (file)
        fclose(file);
    return status;
}

static void announce_end(const Launch *launch, const SweepRun *run, const char *outcome) {
    int left = 0;
    double work = 0;
    for (int i = 0; i < launch->queue.count; i++) { /* other ranks have been finishing runs too */
        SweepRun *other = launch->queue.runs[i];
        if (!run_has_ended(other->state) &&
            !run_has_ended(other->state = sweep_run_state(other, NULL))) {
            left++;
            work += other->work;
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
    if (status != STATUS_OK) {
        if (status != STATUS_STOPPED)
            error_prefix(error, "in the run %s", run->name);
        return status;
    }
    launch->work += run->work;
    launch->rank_seconds += rank_seconds;
    char *score;
    sweep_run_state(run, &score);
    announce_end(launch, run,
                 score ? arena_text("finished, %s", (char *)arena_keep(score)) : "finished");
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
    Config config = config_copy(&run->config);
    if (limit > 0)
        config.run.max_minutes = fmax(minutes_left, 1e-9);

    bool side_by_side = launch->ranks > 1 && launch->queue.count > 1;
    Status status = train_logged(&config, side_by_side, team, error);
    status = peers_finish(&team->peers, status, error);

    config_free(&config);
    arena_release(mark);
    double rank_seconds = (machine_seconds() - start) * team->peers.count;
    return leads ? conclude(launch, run, status, rank_seconds, error) : STATUS_OK;
}

static Status train_claimed(Launch *launch, int count, const char *claims, World *alone,
                            Error *error) {
    Status status = STATUS_OK;
    for (int i = 0; i < count; i++) { /* after a failure it goes on claiming, so that all stop */
        bool is_mine;
        Status taken = claims_take(&is_mine, claims, i, status ? &(Error){0} : error);
        if (!status)
            status = is_mine ? train_run(launch, launch->queue.runs[i], alone, error) : taken;
    }
    return status;
}

/* Trains the first `count` runs of the launch's queue, each on one rank. */
static Status train_singly(Launch *launch, int count, const char *dir, const SweepRequest *request,
                           World *world, Error *error) {
    char *claims;
    World alone = {0};
    Status status =
        claims_create(&claims, dir, request->shard, request->shards, &world->peers, error);
    if (!status)
        status = world_split(&alone, world, world->peers.rank, error);
    if (!status)
        status = train_claimed(launch, count, claims, &alone, error);
    status = peers_finish(&world->peers, status, error);
    world_free(&alone);
    if (world->peers.rank == 0)
        claims_remove(claims);

    return status;
}

/* Deals the ranks out to the runs, in turn, until each has a rank for every device. Returns the
 * run that `rank` gets, or -1. */
static int team_of(int rank, Queue queue) {
    for (int round = 0, rounds = rank + 1; round < rounds; round++)
        for (int i = 0; i < queue.count; i++)
            if (queue.runs[i]->config.batch.devices > round && rank-- == 0)
                return i;
    return -1;
}

static Status train_in_team(Launch *launch, int mine, Queue last, World *world, Error *error) {
    World team;
    TRY(world_split(&team, world, mine, error));
    Status status = mine < 0 ? STATUS_OK : train_run(launch, last.runs[mine], &team, error);
    world_free(&team);
    TRY(status);
    return peers_wait(&world->peers, error);
}

/* Teams start when all ranks are free, which does not pay if a run has one device. */
static int runs_for_teams(Queue queue, int ranks) {
    int count = queue.count % ranks;
    for (int i = queue.count - count; i < queue.count && queue.count > ranks; i++)
        if (queue.runs[i]->config.batch.devices == 1)
            return 0;
    return count;
}

/* A run's bits depend on its number of ranks. So the teams are formed from all of the shard's runs,
 * ended or not, and a run has the same team however often the sweep is interrupted. */
Status sweep_train(Sweep *sweep, const SweepRequest *request, double start, World *world,
                   Error *error) {
    Queue shard = {.runs = arena_allocate(sweep->count, sizeof(SweepRun *))};
    Launch launch = {{.runs = arena_allocate(sweep->count, sizeof(SweepRun *))},
                     world->peers.count,
                     .start = start};
    for (int i = 0; i < sweep->count; i++)
        if (sweep->runs[i].is_mine)
            shard.runs[shard.count++] = &sweep->runs[i];
    int in_teams = runs_for_teams(shard, launch.ranks), singly = 0;
    for (int i = 0; i < shard.count; i++)
        if (!run_has_ended(shard.runs[i]->state)) {
            launch.queue.runs[launch.queue.count++] = shard.runs[i];
            singly += i < shard.count - in_teams;
        }
    Queue last = {shard.runs + shard.count - in_teams, in_teams};
    int mine = team_of(world->peers.rank, last);
    if (mine >= 0 && run_has_ended(last.runs[mine]->state))
        mine = -1;

    world->stall_minutes = 0; /* here a rank waits for whole runs of the others */
    TRY(train_singly(&launch, singly, sweep->dir, request, world, error));
    return train_in_team(&launch, mine, last, world, error);
}
