/* A grid of configs and seeds, from its file to its report. Every rank calls the functions that
 * take a world. See docs/sweeps.md. */
#pragma once

#include "config/config.h"
#include "io/run_state.h"
#include "study/report/lists.h"
#include "study/report/report.h"

typedef struct {
    const char *path;
    const Strings *overrides;
    bool dry_run;
    int shard, shards; /* this launch trains runs shard, shard + shards, … */
} SweepRequest;

/* A diverged run is no failure. */
Status sweep(const SweepRequest *request, World *world, Error *error);

/* The rest is for this folder. */
enum { SWEEP_MAX_RUNS = 10000 };

typedef struct {
    char *name; /* of its folder */
    Config config;
    bool is_mine; /* this launch is to train it, unless it has ended */
    /* From sweep_survey. */
    RunState state;
    bool is_respelt; /* its folder has another path for the data or the weights */

    /* From sweep_check, for the runs that have not ended. */
    struct {
        int steps;
        double work;    /* multiply-adds of its forward passes */
        double seconds; /* on one rank, if timed */
    } cost;
} SweepRun;

typedef struct {
    char *name, *dir;
    Release began_with;
    json_t *shared;   /* what its first grid gave all runs, and names leave out; NULL before 0.3 */
    Texts axes;       /* the config keys that the grid sets */
    Texts x, series;  /* what `report` names; at most one x */
    SweepRun *items;  /* each experiment once: the whole grid for one seed, then for the next */
    int count, cells; /* run i + cells is run i with the next seed */
    const SweepRun *baseline; /* of the cell that report.baseline names; or NULL */
} Sweep;

static inline Status in_run(Status status, const SweepRun *run, Error *error) {
    if (status != STATUS_OK && status != STATUS_STOPPED)
        error_prefix(error, "in the run %s", run->name);
    return status;
}

/* Reads the file and checks every cell's config. `sweep` starts zeroed. Call sweep_free whatever it
 * returns. */
Status sweep_load(Sweep *sweep, const char *path, const Strings *overrides, Error *error);
void sweep_free(Sweep *sweep);

/* Whether they agree in the keys that match a shell pattern, and have an effect in both. */
bool configs_agree(const Config *a, const Config *b, const char *keys);

/* Sets began_with and shared from the sweep's folder. Returns whether a sweep has begun there. */
bool sweep_recall(Sweep *sweep);

/* The folder of a run, named by its seed and by how it differs from `base` and `shared`: so a
 * grid can grow without renaming it, and equal experiments have equal names. It is in the arena. */
char *sweep_run_name(const Config *config, const Config *base, const json_t *shared);
/* The value of key `index`: NULL if it has no effect, and "" if the config has it as the base does.
 */
const char *changed_value(const Config *config, const Config *base, int index);

/* The state of a run's folder just now. `score`, unless NULL, gets a text such as ", top-1 85.20%"
 * if the run has a score. */
RunState sweep_run_state(const SweepRun *run, const char **score);

/* Notes each run's state. Refuses a run that is damaged, in use, or a different experiment. */
Status sweep_survey(Sweep *sweep, World *world, Error *error);

/* Opens each data set that a waiting run needs, once, and plans each such cell on it. With `timed`
 * it also takes a few steps. It writes nothing. */
Status sweep_check(Sweep *sweep, bool timed, World *world, Error *error);

/* Shares the launch's runs out among the ranks. run.max_minutes counts from the time `start`. */
Status sweep_train(Sweep *sweep, const SweepRequest *request, double start, World *world,
                   Error *error);
/* Removes the matching folders in which launches have claimed their runs. */
void sweep_remove_claims(const char *dir, const char *pattern);
