/* Doing things to a job while it trains. */
#pragma once

#include "support/support.h"

/* Trains job.yaml, in the folder `run`, for longer than any test waits. */
#define TRAIN "cohort train " SOURCE_DIR "/tests/faults/job.yaml train.steps=1e6"
/* The same under mpirun. Rank N leaves its process id in the file rankN. */
#define RANK "sh -c 'echo $$ >rank${OMPI_COMM_WORLD_RANK-$PMI_RANK}; exec \"$@\"' sh " TRAIN
#define TRAIN_ON_TWO "mpirun -np 2 " RANK

/* Starts `command`, runs `action` with its process id in $job as soon as it has saved a checkpoint,
 * and gives it `seconds` to end. The status is the command's. */
const Outcome *interfere(const char *command, const char *action, int seconds);

/* Of a checkpoint that must be whole. */
int saved_step(const char *path);
