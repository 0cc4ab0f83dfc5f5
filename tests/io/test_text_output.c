#include "support/support.h"

#include "base/text.h"
#include "base/types.h"
#include "io/files.h"

#include <stdlib.h>

static void cells_are_safe_in_a_spreadsheet(void **state) {
    (void)state;
    const char *cases[][2] = {
        {"cat", "cat,"},
        {"", ","},
        {"-1.5e-3", "-1.5e-3,"},
        {"+7", "+7,"},
        {"-1+1", "'-1+1,"},
        {"-inf", "'-inf,"},
        {"=1+1", "'=1+1,"},
        {" =1+1", "' =1+1,"},
        {"@SUM(A1)", "'@SUM(A1),"},
        {"\t1", "\"'\t1\","},
        {"a;=1", "\"a;=1\","},
        {"say \"a\",\nb", "\"say \"\"a\"\",\nb\","},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        char *text;
        size_t size;
        FILE *file = open_memstream(&text, &size);
        csv_write_cell(file, cases[i][0], ',');
        fclose(file);
        assert_string_equal(text, cases[i][1]);
        free(text);
    }
}

static void only_invalid_bytes_are_replaced(void **state) {
    (void)state;
    char *text = text_as_utf8("é猫🐈 \xe9 \xe7\x8c");
    assert_string_equal(text, "é猫🐈 \uFFFD \uFFFD\uFFFD");
    free(text);
}

static void a_shell_sees_one_word(void **state) {
    (void)state;
    const char *name = "it's $HOME `pwd` \"*\"";
    char *word = text_for_shell(name);
    assert_string_equal(run_expecting(0, "printf %%s %s", word)->out, name);
    free(word);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cells_are_safe_in_a_spreadsheet),
        cmocka_unit_test(only_invalid_bytes_are_replaced),
        scratch_test(a_shell_sees_one_word),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
