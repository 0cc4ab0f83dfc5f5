/* Stopping a run from outside, without losing it. */
#pragma once

#include <stdbool.h>

/* From now on SIGUSR1, SIGTERM and SIGINT only ask training to save and stop. */
void signals_catch(void);
/* Whether this process has had one of them. */
bool stop_was_requested(void);
