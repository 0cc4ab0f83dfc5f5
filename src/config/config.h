/* A job's settings. The table in options.c declares each key once. */
#pragma once

#include "core/error.h"
#include "core/norm.h"
#include "core/optimizer.h"
#include "core/schedule.h"
#include "data/data.h"
#include "dist/layout.h"
#include "models/models.h"

typedef enum { STATS_RUNNING, STATS_PRECISE, STATS_BATCH, STATS_ADAPT, STATS_RESET } EvalStats;
enum { EVAL_STATS_COUNT = STATS_RESET + 1 };
ChoiceNames eval_stats_names;

typedef struct {
    EvalStats kinds[EVAL_STATS_COUNT];
    int count;
} EvalStatsList;

typedef struct {
    bool balanced;
    Numbers list;
} ClassWeights;

enum { MAX_STEP_BATCH = 1 << 24 };

/* A number that may be `auto` or `none` is then 0, a text NULL, and a list empty. */
typedef struct {
    ModelConfig model;
    NormConfig norm;
    BatchConfig batch;
    DataConfig data;
    struct {
        double label_smoothing;
        ClassWeights class_weights;
    } loss;
    OptimizerConfig optim;
    ScheduleConfig schedule;
    struct {
        int epochs, steps, seed;
    } train;
    struct {
        double every;
        EvalStatsList stats;
        int precise_examples, norm_batch;
        double adapt_prior;
    } eval;
    struct {
        char *dir;
        int threads, isa, max_resident, cache_mb;
        int log_every, checkpoint_every, stop_after_steps;
        double max_minutes, stall_minutes;
    } run;
} Config;

/* Defaults, then the YAML file, then the KEY=VALUE overrides; checked, alone and together.
 * Call config_free whatever these return. */
Status config_load(Config *config, const char *path, const Strings *overrides, Error *error);
/* The same from text, such as a checkpoint's. `origin` names it in messages. */
Status config_parse(Config *config, const char *text, const char *origin, const Strings *overrides,
                    Error *error);
void config_free(Config *config);
/* Appends the keys that the overrides set, in full: eval.stats for `eval={stats: adapt}`. */
Status config_override_keys(Strings *keys, const Strings *overrides, Error *error);
/* A copy, to be freed, of a config that has passed config_check. */
Config config_copy(const Config *config);

/* runs/NAME for the file at `path`, for the caller to free. */
char *default_run_dir(const char *path);

/* The checks of keys together. Loading makes them, but some wait for batch.devices and
 * model.classes: call this again once those are filled in. */
Status config_check(const Config *config, Error *error);
/* Only training needs train.epochs or train.steps. */
Status config_check_length(const Config *config, Error *error);

/* YAML that loads to the same config, for the caller to free. */
char *config_dump(const Config *config);

/* Takes from `stored` what `config` leaves to the launch, the data or the initial weights:
 * batch.devices, model.classes, data.channels, data.mean and data.std. */
void config_inherit(Config *config, const Config *stored);

/* A line for each key outside `run` and `eval` whose values differ, or NULL if none does. */
char *config_differences(const Config *stored, const Config *config);
/* Inherits from what the run folder has stored, and fails if that is a different experiment. */
Status config_resume(Config *config, const Config *stored, Error *error);

/* The first spelling of a choice, for the caller to print with "%s". */
typedef struct {
    char text[32];
} ChoiceName;
ChoiceName choice_name(ChoiceNames *names, int index);
