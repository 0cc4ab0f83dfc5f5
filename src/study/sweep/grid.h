/* A sweep file, expanded into its runs. See docs/sweeps.md. */
#pragma once

#include "config/config.h"
#include "io/run_state.h"

enum { SWEEP_MAX_RUNS = 10000 };

typedef struct {
    char *name; /* of its folder */
    Config config;
    bool is_mine; /* this launch is to train it, unless it has ended */
    /* From sweep_survey. */
    RunState state;
    bool is_respelt; /* its folder has another path for the data or the weights */
                     /* From sweep_check, for the runs that have not ended. */
    int steps;
    double work;    /* multiply-adds of its forward passes */
    double seconds; /* on one rank, if timed */
} SweepRun;

typedef struct {
    char *name, *dir;
    Release began_with;
    Strings axes;      /* the config keys that the grid sets */
    Strings x, series; /* what `report` names; at most one x */
    SweepRun *runs;    /* each experiment once: the whole grid for one seed, then for the next */
    int count, cells;  /* run i + cells is run i with the next seed */
    const SweepRun *baseline; /* of the cell that report.baseline names; or NULL */
} Sweep;

/* Reads the file and checks every cell's config. Call sweep_free whatever it returns. */
Status sweep_load(Sweep *sweep, const char *path, const Strings *overrides, Error *error);
void sweep_free(Sweep *sweep);

/* The release that began the sweep in `dir`: this one, if there is none yet. */
Release sweep_release(const char *dir);

/* The folder of a run, named by its seed and by how it differs from `base`: so the name does not
 * depend on the rest of the grid, and equal experiments have equal names. The caller frees it. */
char *sweep_run_name(const Config *config, const Config *base);
