/* Files of weights: safetensors, and checkpoints, which are plain HDF5, versioned, checksummed and
 * replaced atomically. See docs/checkpoints.md. */
#pragma once

#include "base/error.h"
#include "base/hashes.h"
#include "base/peers.h"
#include "base/release.h"
#include "core/array.h"

enum { CHECKPOINT_FORMAT_VERSION = 1 };

/* The file's groups of tensors. */
typedef enum {
    SECTION_PARAMETERS,     /* /parameters/NAME */
    SECTION_BUFFERS,        /* /buffers/NAME */
    SECTION_OPTIMIZER,      /* /optimizer/NAME.momentum_buffer and the like */
    SECTION_EMA_PARAMETERS, /* /ema/parameters/NAME, only with optim.ema */
    SECTION_EMA_BUFFERS,    /* /ema/buffers/NAME */
    /* Only where a run scored precise statistics: what checkpoint_ship makes the buffers. */
    SECTION_PRECISE_BUFFERS,     /* /precise_buffers/NAME */
    SECTION_EMA_PRECISE_BUFFERS, /* /ema/precise_buffers/NAME */
    SECTION_COUNT,
} Section;
const char *section_name(Section section); /* "parameters", "ema/buffers" */

/* Everything but the tensors. */
typedef struct {
    Release began_with;    /* the release that began the run, or imported the weights */
    int step, total_steps; /* updates done, and in the whole run */
    double epoch;          /* epochs done */
    double best_top1;      /* of the best evaluation so far; -1 before the first */
    Numbers score_sums;    /* of the training scores: since the last log, and of recent steps */
    char *config;          /* YAML */
    Strings class_names;
    Shape input; /* 0 × 0 for imported weights of unknown size */
    Numbers mean, std;
    uint32_t train_fingerprint, val_fingerprint;
    /* A file may lack these, which are then 0 or empty. */
    uint32_t init_fingerprint; /* of the weights in model.init */
    int evaluation_due;        /* 1: saved before its step's evaluation was done */
    int fresh_statistics;      /* 1: some running statistics began at mean 0 and variance 1 */
    int in_bf16;               /* 1: its last step was taken with run.precision=bf16 */
    Strings pretrained;        /* the parameters that optim.pretrained_lr_scale applies to */
    Hashes trained_on;         /* the images that it and its ancestors trained on */
    Numbers best;              /* what the evaluations so far have found; see run/best.h */
    char *history;             /* of the training images, as JSON; see data/index/history.h */
    Numbers class_values;      /* what stands for each class in masks, unless 0, 1, 2 and so on */
} CheckpointInfo;

typedef struct {
    int format_version; /* 0: a file of weights, with only what weights_metadata kept of `info` */
    bool is_safetensors;
    bool fails_checksum; /* which only weights_read lets pass */
    char wrappers[80];   /* the prefixes that weights_read dropped, such as "module.model." */
    uint32_t checksum;   /* of a whole checkpoint */
    CheckpointInfo info;
    Arrays sections[SECTION_COUNT];
} Checkpoint;

/* Whether the file is a checkpoint, sound or not, and not merely weights. */
bool checkpoint_recognise(const char *path);
/* Reads and verifies the whole file. Call checkpoint_free whatever these return. */
Status checkpoint_read(Checkpoint *checkpoint, const char *path, Error *error);
/* The same for all peers, after the first has read it. Each host reads the tensors once. */
Status checkpoint_hand_round(Checkpoint *checkpoint, const char *path, Peers *peers, Error *error);
/* The same for initial weights: a checkpoint, any HDF5 file with /parameters and /buffers,
 * safetensors, whose tensors all go into SECTION_PARAMETERS, or a folder with model.safetensors.
 * A wrapper's prefix, such as `module.`, is dropped. */
Status weights_read(Checkpoint *checkpoint, const char *path, Error *error);
/* Makes the buffers in memory the statistics that were scored, as all but a resume need them.
 * Returns whether those are precise ones. weights_read has done it already. */
bool checkpoint_ship(Checkpoint *checkpoint);
void checkpoint_free(Checkpoint *checkpoint);
/* Of the parameters and buffers alone: the same for a checkpoint and its export. */
uint32_t weights_fingerprint(const Checkpoint *weights);

/* The config, class names, input shape, mean, std, history and data fingerprints, as a JSON
 * object of strings in the arena. */
struct json_t *weights_metadata(const CheckpointInfo *info);
/* Adds cohort.NAME, unless the value is NULL, and takes it over. All but a text is written as JSON.
 */
void metadata_put(struct json_t *metadata, const char *name, struct json_t *value);

/* Writes the temporary file of `path` (see files.h) one tensor at a time, so that saving needs no
 * second copy of the model. A failure, or a value that is not finite, is reported by
 * checkpoint_finish, which frees the writer. Pass its result to file_commit. */
typedef struct CheckpointWriter CheckpointWriter;
CheckpointWriter *checkpoint_create(const char *path, const CheckpointInfo *info);
void checkpoint_put(CheckpointWriter *writer, Section section, const Array *array);
Status checkpoint_finish(CheckpointWriter *writer, Error *error);
/* Creates, puts and commits, for a checkpoint that is in memory. */
Status checkpoint_write(const Checkpoint *checkpoint, const char *path, Error *error);

/* Appends every tensor, as float32 (from 16 bits too), float64 or int64. `metadata` becomes an
 * object of strings, in the arena, or NULL. Free the arrays whatever this returns. */
Status safetensors_read(const char *path, Arrays *arrays, struct json_t **metadata, Error *error);
/* `metadata` is an object of strings. */
Status safetensors_write(const char *path, const Arrays *arrays, struct json_t *metadata,
                         Error *error);

const char *element_name(ElementType type); /* as NumPy has it: "float32" */
struct json_t *array_shape_json(const Array *array);
bool array_is_finite(const Array *array);
/* Refuses one that is not, as `name` in the file `path`. */
Status array_check_finite(const Array *array, const char *name, const char *path, Error *error);
/* Moves the arrays whose names start with `prefix`, and puts `replacement` in its place. `to` may
 * be `from`, which only renames them. */
void arrays_move(Arrays *from, const char *prefix, Arrays *to, const char *replacement);
void arrays_remove(Arrays *arrays, Array *array); /* and frees it */
