/* Keeps OpenBLAS to one thread, and from hanging under `ulimit -v` or `ulimit -d`. Each of its
 * threads maps a large buffer, and tries again for ever if it is refused. */
#pragma once

/* Cohort's own threads do the parallel work. */
void openblas_use_one_thread(void);

/* Call before a matrix product. Exits with a message if the buffer does not fit. */
void openblas_require_buffer(void);
