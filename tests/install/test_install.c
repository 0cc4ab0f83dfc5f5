/* What `cmake --install` gives. */
#include "config/options.h"
#include "support/support.h"

#include <stdlib.h>

static void install(void) {
    run_expecting(0, "'%s' --install '%s' --prefix prefix", CMAKE, BUILD_DIR);
}

static void the_installed_program_trains_an_installed_config(void **state) {
    (void)state;
    install();
    run_expecting(0,
                  "mpirun -np 2 prefix/bin/cohort train prefix/share/cohort/configs/synthetic.yaml"
                  " train.steps=2 data.synthetic.examples=64 data.synthetic.size=8");
    run_expecting(0, "prefix/bin/cohort-f64 inspect runs/synthetic/checkpoint.h5");
    assert_true(file_exists("prefix/share/doc/cohort/docs/config.md"));
}

static void the_manual_has_every_key(void **state) {
    (void)state;
    install();
    char *page = read_bytes("prefix/share/man/man1/cohort.1", NULL);
    for (int i = 0; option_at(i); i++)
        assert_contains(page, option_at(i)->key);
    assert_contains(page, "sweep SWEEP [KEY=VALUE…] [\\-\\-dry\\-run]");
    assert_contains(page, "cohort help keys");
    free(page);
}

/* `line` ends in the word to complete. Bash splits words at a `=`. */
static const char *completions(const char *line) {
    write_text("try.sh", ". prefix/share/bash-completion/completions/cohort\n"
                         "COMP_LINE=$1 COMP_POINT=${#1} COMP_WORDBREAKS==\n"
                         "read -ra COMP_WORDS <<<\"${1//=/ = }\"\n"
                         "COMP_CWORD=$((${#COMP_WORDS[@]} - 1))\n"
                         "_cohort; echo -n \"${COMPREPLY[*]}\"\n");
    return run_expecting(0, "bash try.sh '%s'", line)->out;
}

static void commands_flags_keys_and_choices_are_completed(void **state) {
    (void)state;
    install();
    assert_string_equal(completions("cohort tr"), "train");
    assert_string_equal(completions("cohort sweep --d"), "--dry-run");
    assert_string_equal(completions("cohort train c.yaml norm.ty"), "norm.type=");
    assert_string_equal(completions("cohort train c.yaml norm.type=r"), "rms renorm");
    assert_string_equal(completions("cohort help k"), "keys");
    assert_string_equal(completions("cohort help keys o"), "optim");
    /* Where a file belongs, it is left to bash. */
    assert_string_equal(completions("cohort train da"), "");
    assert_string_equal(completions("cohort pack photos da"), "");
    assert_string_equal(completions("cohort export a.h5 mo"), "");
    assert_string_equal(completions("cohort train c.yaml data.train=da"), "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(the_installed_program_trains_an_installed_config),
        scratch_test(the_manual_has_every_key),
        scratch_test(commands_flags_keys_and_choices_are_completed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
