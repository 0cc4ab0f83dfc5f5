/* Keeps OpenBLAS from hanging under `ulimit -v` or `ulimit -d`. Each of its threads maps a large
 * buffer, and tries again for ever if it is refused. */
#pragma once

/* Call before a matrix product. Exits with a message if the buffer does not fit. */
void openblas_require_buffer(void);

void openblas_use_one_thread(void);
