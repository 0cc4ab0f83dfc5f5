/* The Python examples of docs/deploying.md, against `cohort predict`. */
#include "support/support.h"

#define CHECK "python -B '" SOURCE_DIR "/tests/examples/check_examples.py' "

static void the_page_classifies_and_quantises(void **state) {
    (void)state;
    print_message("%s", run_expecting(0, CHECK "page")->out);
}

static void images_are_prepared_as_by_predict(void **state) {
    (void)state;
    print_message("%s", run_expecting(0, CHECK "python")->out);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(the_page_classifies_and_quantises),
        scratch_test(images_are_prepared_as_by_predict),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
