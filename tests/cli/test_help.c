/* The help fits one screen, and `cohort help keys` has the rest. */
#include "base/memory.h"
#include "config/options.h"
#include "support/support.h"

#include <stdlib.h>
#include <string.h>

/* Requires each line to fit 80 columns. */
static int count_lines(const char *text) {
    int lines = 0;
    for (int columns = 0; *text; text++) {
        columns = *text == '\n' ? 0 : columns + ((*text & 0xC0) != 0x80);
        lines += *text == '\n';
        assert_in_range(columns, 0, 80);
    }
    return lines;
}

static void the_program_and_each_command_fit_one_screen(void **state) {
    (void)state;
    char *help = format_text("%s", run_expecting(0, "cohort --help")->out);
    assert_in_range(count_lines(help), 1, 24);
    assert_string_equal(run_expecting(0, "cohort help")->out, help);
    int commands = 0;
    for (const char *line = strstr(help, "\n\n") + 2; *line == ' '; line = strchr(line, '\n') + 1) {
        char *name = format_text("%.*s", (int)strcspn(line + 2, " "), line + 2);
        char *own = format_text("%s", run_expecting(0, "cohort %s --help", name)->out);
        assert_in_range(count_lines(own), 1, 24);
        assert_string_not_equal(own, help);
        assert_string_equal(run_expecting(0, "cohort help %s", name)->out, own);
        free(own);
        free(name);
        commands++;
    }
    assert_true(commands >= 14);
    free(help);
}

static void every_key_is_listed_with_its_default(void **state) {
    (void)state;
    const char *keys = run_expecting(0, "cohort help keys")->out;
    count_lines(keys);
    for (int i = 0; option_at(i); i++) {
        char *heading = format_text("  %s=%s\n", option_at(i)->key, option_at(i)->preset);
        assert_contains(keys, heading);
        free(heading);
    }
}

static void a_section_or_a_key_is_listed_alone(void **state) {
    (void)state;
    const char *keys = run_expecting(0, "cohort help keys batch")->out;
    assert_contains(keys, "  batch.per_device=32\n");
    assert_null(strstr(keys, "  optim.lr="));
    keys = run_expecting(0, "cohort help keys optim.lr")->out;
    assert_contains(keys, "  optim.lr=auto\n");
    assert_null(strstr(keys, "  optim.lr_reference_batch="));
}

static void an_unknown_topic_is_refused(void **state) {
    (void)state;
    assert_contains(run_expecting(2, "cohort help keys nrom")->err, "model, norm, batch");
    assert_contains(run_expecting(2, "cohort help trian")->err, "help keys [SECTION]");
    run_expecting(2, "cohort help keys norm batch");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(the_program_and_each_command_fit_one_screen),
        scratch_test(every_key_is_listed_with_its_default),
        scratch_test(a_section_or_a_key_is_listed_alone),
        scratch_test(an_unknown_topic_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
