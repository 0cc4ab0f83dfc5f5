/* In place of cli/process. The ranks share one process, so its signals and output are left alone.
 */
#include "cli/process/process.h"
#include "base/machine.h"
#include "base/process.h"
#include "base/terminal.h"
#include "cli/cli.h"
#include "simulation.h"

#include <simgrid/actor.h>
#include <simgrid/engine.h>
#include <unistd.h>

void environment_read(void) {
    process.is_launched = true;
}

void signals_catch(bool saves_first) {
    (void)saves_first;
}

Status launcher_join(World *world, Error *error) {
    (void)error;
    *world = world_start();
    return STATUS_OK;
}

WRAP(arguments_parse);
Status wrapped_arguments_parse(Arguments *arguments, int argc, char **argv, Error *error) {
    optind = 0; /* the rank before has moved it on */
    return real_arguments_parse(arguments, argc, argv, error);
}

WRAP(terminal_guard_stdout);
void wrapped_terminal_guard_stdout(void) {
}

WRAP(machine_seconds);
double wrapped_machine_seconds(void) {
    return is_replaying ? simgrid_get_clock() : real_machine_seconds();
}

void spend(double seconds) {
    if (seconds > 1e-8) /* SimGrid warns of less than its precision */
        sg_actor_sleep_for(seconds);
}
