/* How many threads a rank uses. */
#pragma once

/* Starts run.threads threads, where 0 is `auto`, and returns their count. Warns if the machine
 * cannot give what was asked for. */
int threads_start(int wanted);
