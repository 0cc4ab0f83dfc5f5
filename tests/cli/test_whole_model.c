/* The model that was scored is the model that every command uses. */
#include "support/support.h"

static void random_configs_give_the_same_answers_everywhere(void **state) {
    (void)state;
    assert_string_equal(
        run_expecting(0, "python '" SOURCE_DIR "/tests/cli/check_whole_model.py' 0 9")->out,
        "9 configs agree\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(random_configs_give_the_same_answers_everywhere),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
