/* The folders below cli link into a shared object, which leaves the process to its caller. */
#include "support/support.h"

static void only_cli_touches_the_process(void **state) {
    (void)state;
    run_expecting(0, "nm -D " LIBRARY " | sed 's/@.*//' >symbols");
    run_expecting(0, "grep ' T trainer_step$' symbols && grep ' U MPI_Allreduce$' symbols");
    assert_string_equal(
        run("grep -E ' "
            "_*(exit|(cxa_)?atexit|(secure_)?getenv|(un)?setenv|putenv|environ|exec[lv].*|"
            "(sysv_)?signal|sigaction|raise|alarm|setitimer)$' symbols")
            ->out,
        "");
}

int main(void) {
    const struct CMUnitTest tests[] = {scratch_test(only_cli_touches_the_process)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
