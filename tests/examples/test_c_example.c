/* The C example of docs/deploying.md, against `cohort predict`. */
#include "support/support.h"

#define CHECK "python -B '" SOURCE_DIR "/tests/examples/check_examples.py' "

static void the_program_gives_the_logits_of_predict(void **state) {
    (void)state;
    print_message("%s", run_expecting(0, CHECK "c")->out);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(the_program_gives_the_logits_of_predict),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
