#include "base/log.h"
#include "base/memory.h"
#include "base/release.h"
#include "base/terminal.h"
#include "cli/cli.h"
#include "cli/process/process.h"
#include "io/files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static Status require_same_command(const Arguments *arguments, World *world, Error *error) {
    char *line = arena_text("the command: cohort %s (float%zu) %s", COHORT_VERSION,
                            8 * sizeof(real), arguments->command->name);
    for (int i = 0; i < MAX_FLAGS; i++)
        if (arguments->flags[i])
            arena_append(&line, " --%s %s", arguments->command->flags[i].name, arguments->flags[i]);
    return peers_require_same(&world->peers, line, error);
}

static Status claim_output(const Arguments *arguments, Error *error) {
    const OutputKind *kind = arguments->command->writes;
    int inputs = arguments->words.count - (kind != NULL);
    for (int i = 0; i < inputs; i++)
        output_protect(arguments->words.items[i]);
    if (!kind)
        return STATUS_OK;
    TRY(output_claim(arguments->words.items[inputs], kind, error));
    return file_check_folder(arguments->words.items[inputs], error);
}

static Status run_command(const Arguments *arguments, World *world, Error *error) {
    TRY(require_same_command(arguments, world, error));
    TRY(overrides_check(arguments, error));
    if (flag_value(arguments, "force"))
        outputs_force();
    if (world->peers.rank == 0)
        TRY(claim_output(arguments, error));
    TRY(peers_wait(&world->peers, error));
    if (!arguments->command->alone)
        return arguments->command->run(arguments, world, error);
    World own;
    TRY(world_split(&own, world, world->peers.rank == 0 ? 0 : -1, error));
    Status status = own.peers.count ? arguments->command->run(arguments, &own, error) : STATUS_OK;
    world_free(&own);
    return status;
}

static void *allocate_for_json(size_t size) {
    return reallocate(NULL, size, 1);
}

/* Prints the error, once, and gives the exit status. */
static int conclude(Status status, const Error *error) {
    if (status != STATUS_OK)
        notice("%s", error->message);
    arena_release(0);
    return status;
}

int main(int argc, char **argv) {
    Error error = {0};
    Status status = STATUS_OK;
    if (argc > 1 && help_answer(argv, &status, &error)) /* without MPI, which may not work here */
        return conclude(status, &error);
    terminal_guard_stdout();
    /* Jansson would report running out of memory as a file that cannot be parsed. */
    json_set_alloc_funcs(allocate_for_json, free);
    environment_read();
    Arguments arguments;
    status = arguments_parse(&arguments, argc, argv, &error);
    signals_catch(status == STATUS_OK && arguments.command->catches_signals);

    World world;
    Status started = launcher_join(&world, &error);
    if (world.peers.rank > 0)
        log_redirect((Log){0});
    log_skip_repeats();
    if (started != STATUS_OK)
        status = started;
    if (status == STATUS_OK)
        status = run_command(&arguments, &world, &error);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == STATUS_OK)
        status = FAILED(&error, "cannot write to standard output: %s", strerror(errno));
    status = conclude(peers_finish(&world.peers, status, &error), &error);
    world_stop(&world);
    return status;
}
