#include "base/process.h"

#include <stdlib.h>

Process process;

void process_give_up(const char *message) {
    if (process.give_up)
        process.give_up(message);
    abort();
}

void process_set_deadline(int seconds) {
    if (process.set_deadline)
        process.set_deadline(seconds);
}
