/* A job's settings. The table in options.c declares each key once. A config is loaded, then
 * resolved by job_open_for_training or trained_open, and is const from then on. */
#pragma once

#include "base/error.h"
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
    int count; /* 0: auto */
} EvalStatsList;

/* Each is named as its field of an evaluation. Checkpoints store scores in this order. */
typedef enum {
    BEST_BY_TOP1,
    BEST_BY_BALANCED_ACCURACY,
    BEST_BY_LOSS,
    BEST_BY_MIOU,
    BEST_BY_AUC,
    BEST_BY_MAP,
    BEST_BY_MAE,
    BEST_BY_FOREGROUND_IOU
} BestBy;
enum { BEST_BY_COUNT = BEST_BY_FOREGROUND_IOU + 1 };
ChoiceNames best_by_names, task_names; /* the latter from TASK_CLASSIFY on */

typedef enum { AVERAGE_OVER_STEP, AVERAGE_OVER_DEVICE } AverageOver;
ChoiceNames average_over_names;

typedef struct {
    bool balanced;
    Numbers list;
} ClassWeights;

enum { MAX_STEP_BATCH = 1 << 24, MAX_OPTIONS = 160 };

/* Where a key's value came from. */
typedef enum {
    ORIGIN_DEFAULT,
    ORIGIN_FILE, /* a config file, a sweep's grid or a checkpoint */
    ORIGIN_OVERRIDE,
    ORIGIN_DERIVED, /* the user asked for `auto`; the field gets the value once that is known */
} Origin;

/* A number that may be `auto` or `none` is then 0, a text NULL, and a list empty. */
typedef struct {
    ModelConfig model;
    NormConfig norm;
    BatchConfig batch;
    DataConfig data;
    struct {
        double label_smoothing;
        ClassWeights class_weights;
        AverageOver average_over;
        double dice;
    } loss;
    OptimizerConfig optim;
    ScheduleConfig schedule;
    struct {
        int epochs, steps, patience, seed;
    } train;
    struct {
        double every;
        EvalStatsList stats;
        BestBy best_by;
        int precise_examples, norm_batch;
        double adapt_prior;
    } eval;
    struct {
        char *dir;
        int threads, isa, precision, max_resident, cache_mb;
        int log_every, checkpoint_every, stop_after_steps;
        double max_minutes, stall_minutes;
        bool tensorboard, only_best;
    } run;
    Release began_with;  /* of the stored run that this config resumes or scores */
    Legacy earlier;      /* how that release differs: see config_mark_release */
    bool is_from_file;   /* and not one cell of a sweep, whose base serves other cells too */
    bool may_extend;     /* --extend: a stored run may grow, or change its patience */
    const char *refusal; /* of a new run: a key lacks the one that gives it an effect; or NULL */
    Origin origins[MAX_OPTIONS]; /* in the order of the table */
} Config;

/* Defaults, then the YAML file, then the KEY=VALUE overrides; checked, alone and together.
 * Call config_free whatever these return. */
Status config_load(Config *config, const char *path, const Strings *overrides, Error *error);
/* The same for a file that a run has already used, which needs no notices about its keys. */
Status config_load_stored(Config *config, const char *path, Error *error);
/* The same from text, such as a checkpoint's. `origin` names it in messages. */
Status config_parse(Config *config, const char *text, const char *origin, const Strings *overrides,
                    Error *error);
/* The same for a model that will not be trained any further: overrides of TRAINING_KEYS are left
 * out, and so are the checks that only training needs. */
Status config_parse_trained(Config *config, const char *text, const char *origin,
                            const Strings *overrides, Error *error);
extern const char TRAINING_KEYS[]; /* for key_is_listed */
/* For `cohort pack`, whose data.train is `source`. */
Status config_for_packing(Config *config, const char *source, const Strings *overrides,
                          Error *error);
/* Sets `began_with` and `earlier`, for the config of a stored run. */
void config_mark_release(Config *config, Release release);
Config config_copy(const Config *config);
void config_free(Config *config);

Origin config_origin(const Config *config, const char *key);

/* Whether the key was given as KEY=VALUE. */
static inline bool config_is_override(const Config *config, const char *key) {
    return config_origin(config, key) == ORIGIN_OVERRIDE;
}

static inline bool config_is_derived(const Config *config, const char *key) {
    return config_origin(config, key) == ORIGIN_DERIVED;
}

/* The keys that the overrides set, in the arena: eval.stats for `eval={stats: adapt}`. */
Status config_override_keys(Strings *keys, const Strings *overrides, Error *error);

/* Shell patterns, such as "run.*" or "model.@(init|reset)". The list ends with NULL, or is NULL. */
bool key_matches(const char *key, const char *pattern);
bool key_matches_any(const char *key, const char *const *patterns);
bool key_is_listed(const char *key, const char *list); /* such as "data.size, norm.*" */

/* runs/NAME for the file at `path`, for the caller to free. */
char *default_run_dir(const char *path);

/* The checks of keys together. Loading makes them, but some wait for batch.devices and
 * model.classes: call this again once those are filled in. */
Status config_check(const Config *config, Error *error);
/* The part of them that holds without training. */
Status config_check_trained(const Config *config, Error *error);
/* Refuses keys that the user plainly meant to have an effect, and that would have none or ruin the
 * run. A stored run resumes with them, and a sweep may have them in some of its cells. */
Status config_check_new_run(const Config *config, Error *error);
/* Only training needs train.epochs or train.steps. */
Status config_check_length(const Config *config, Error *error);

/* YAML that loads to the same values, for the caller to free. */
char *config_dump(const Config *config);
/* For a run's config.yaml: the same, and a `derived` section that says which were not asked for. */
char *config_dump_with_origins(const Config *config);
/* Without the `run` keys of this launch, so that they do not change a checkpoint's bytes. */
char *config_dump_for_checkpoint(const Config *config);
/* A line for each key that all the ranks of a job must agree on. */
char *config_shared_values(const Config *config);

/* Whether the key is one that model.init decides, is left out, and is still open. */
bool config_leaves_to_weights(const Config *config, const char *key);
/* Once those keys have their values: marks them as derived, and updates what depends on them. */
void config_settle(Config *config);
/* Adds `fc` or `segmentation_head` to model.reset, as a derived value. */
void config_reset_classifier(Config *config);
/* Resolves optim.lr=auto. Loading does so: call it again after a change of `began_with`. */
void config_choose_rate(Config *config);
double config_peak_rate(const Config *config); /* optim.lr, scaled to the step batch */
/* Resolves norm.decoder=auto for a decoder that starts from no weights. */
void config_choose_decoder_norm(Config *config);

/* Takes from `stored` each derived value that `config` does not have yet. */
void config_inherit(Config *config, const Config *stored);

/* The keys that match `pattern` may change on resume. Those that are left out keep their values. */
void config_keep(Config *config, const Config *stored, const char *pattern);

/* A line for each key outside `run` and `eval` whose values differ, or NULL if none does. Two paths
 * never differ here: compare what they lead to. */
char *config_differences(const Config *stored, const Config *config);
/* Inherits from what the run folder has stored, and fails if that is a different experiment. */
Status config_resume(Config *config, const Config *stored, Error *error);

/* The first spelling of a choice, for the caller to print with "%s". */
typedef ShortText ChoiceName;
ChoiceName choice_name(ChoiceNames *names, int index);

/* For a trained model, whose file at `path` holds `*history`. An override takes the place of what
 * the history says of the same step, and the text is replaced by what is left. */
Status config_take_history(Config *config, char **history, const char *path, Error *error);

/* For a run, once model.init has filled in its keys. Those lead from the original files to `input`,
 * so they gain what pack did for the weights, and lose what it has done for data.train. */
Status config_inherit_packing(Config *config, const char *history, Shape input, Error *error);
