/* The reference agrees with the options table. Run with --rewrite, this updates docs/config.md. */
#include "base/arena.h"
#include "base/memory.h"
#include "config/values.h"
#include "support/support.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define PAGE SOURCE_DIR "/docs/config.md"

/* Every key with its default, values and meaning, in a table for each section. */
static void reference_print_markdown(FILE *out) {
    for (int i = 0; option_at(i); i++) {
        const Option *option = option_at(i);
        if (reference_starts_section(i))
            fprintf(out, "%s### %.*s\n\n| Key | Default | Takes | Meaning |\n|---|---|---|---|\n",
                    i ? "\n" : "", (int)strcspn(option->key, "."), option->key);
        fprintf(out, "| `%s` | `%s` | %s | %s |\n", option->key, option->preset,
                value_describe(option), reference_meaning(option));
    }
}

static char *printed(void (*print)(FILE *out)) {
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    print(out);
    fclose(out);
    return text;
}

/* The page with fresh tables between its markers. */
static char *fresh_page(void) {
    static const char START[] = "<!-- keys: start -->\n", END[] = "<!-- keys: end -->\n";
    char *page = read_bytes(PAGE, NULL), *tables = printed(reference_print_markdown);
    const char *start = strstr(page, START), *end = strstr(page, END);
    assert_true(start && end > start);
    char *fresh = format_text("%.*s%s\n%s\n%s", (int)(start - page), page, START, tables, end);
    free(page);
    free(tables);
    return fresh;
}

static void the_page_is_up_to_date(void **state) {
    (void)state;
    char *page = read_bytes(PAGE, NULL), *fresh = fresh_page();
    bool same = strcmp(page, fresh) == 0;
    free(page);
    free(fresh);
    if (!same)
        fail_msg("docs/config.md is out of date; run %s --rewrite", program_invocation_name);
}

/* value_is_default compares texts. */
static void each_default_is_spelt_as_it_is_dumped(void **state) {
    (void)state;
    SCOPED(config_free) Config config = {0};
    for (int i = 0; option_at(i); i++) {
        value_set_default(&config, option_at(i));
        assert_string_equal(value_text(&config, option_at(i)), option_at(i)->preset);
    }
}

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "--rewrite") == 0) {
        char *fresh = fresh_page();
        write_text(PAGE, fresh);
        free(fresh);
        return 0;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_page_is_up_to_date),
        cmocka_unit_test(each_default_is_spelt_as_it_is_dumped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
