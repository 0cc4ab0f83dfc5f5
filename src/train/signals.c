#include "train/signals.h"

#include <signal.h>
#include <stddef.h>

static volatile sig_atomic_t signalled;

static void on_signal(int signal_number) {
    (void)signal_number;
    signalled = 1;
}

void signals_catch(void) {
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigaction(SIGUSR1, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    action.sa_flags |= SA_RESETHAND; /* a second Ctrl-C does not wait for a step */
    sigaction(SIGINT, &action, NULL);
    /* Ctrl-C ends the `tee` in `cohort train | tee log` first, and the run has yet to be saved. */
    signal(SIGPIPE, SIG_IGN);
}

bool stop_was_requested(void) {
    return signalled;
}
