/* All that touches the process: its environment, its signals and its end. */
#pragma once

#include "dist/world.h"

/* Fills in base/process.h from the environment. */
void environment_read(void);
/* Starts MPI, unless the process is alone. Fails if the launcher started several tasks that MPI
 * does not see as one job. */
Status launcher_join(World *world, Error *error);

/* From now on, a process that is interrupted or gives up removes the file that it is writing. With
 * `saves_first`, SIGUSR1, SIGTERM and SIGINT only ask training to save and stop. */
void signals_catch(bool saves_first);
