#include "base/process.h"
#include "cli/process/process.h"
#include "io/files.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

static void give_up(const char *message) {
    fprintf(stderr, "cohort: %s\n", message);
    file_remove_unfinished();
    exit(STATUS_FAILED);
}

static void end_by_signal(int number) {
    file_remove_unfinished(); // NOLINT(bugprone-signal-handler): it calls only unlink
    signal(number, SIG_DFL);
    raise(number);
}

static void request_stop(int number) {
    (void)number;
    process.stop_requested = 1;
}

/* The deadline counts ticks instead of reading a clock, so that a suspended job survives. */
static volatile sig_atomic_t seconds_left;

static void on_tick(int number) {
    (void)number;
    if (--seconds_left > 0)
        return;
    static const char MESSAGE[] =
        "cohort: another rank has stopped answering (see run.stall_minutes); check the hosts and "
        "the network, then run the same command to go on from the last checkpoint\n";
    (void)!write(STDERR_FILENO, MESSAGE, sizeof MESSAGE - 1);
    _exit(STATUS_FAILED);
}

static void set_deadline(int seconds) {
    if (seconds)
        seconds_left = seconds;
    struct timeval tick = {.tv_sec = seconds > 0};
    setitimer(ITIMER_REAL, &(struct itimerval){tick, tick}, NULL);
}

void signals_catch(bool saves_first) {
    process.give_up = give_up;
    process.set_deadline = set_deadline;
    signal(SIGALRM, on_tick);
    signal(SIGXFSZ, SIG_IGN); /* a limit on file size then fails a write, as a full disk does */
    static const int ENDING[] = {SIGINT, SIGTERM, SIGHUP};
    for (int i = 0; i < COUNT_OF(ENDING); i++)
        if (signal(ENDING[i], end_by_signal) == SIG_IGN) /* as under nohup */
            signal(ENDING[i], SIG_IGN);
    if (!saves_first)
        return;
    struct sigaction action = {.sa_handler = request_stop, .sa_flags = SA_RESTART};
    sigaction(SIGUSR1, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    action.sa_flags |= SA_RESETHAND; /* a second Ctrl-C does not wait for a step */
    sigaction(SIGINT, &action, NULL);
    /* Ctrl-C ends the `tee` in `cohort train | tee log` first, and the run has yet to be saved. */
    signal(SIGPIPE, SIG_IGN);
}
