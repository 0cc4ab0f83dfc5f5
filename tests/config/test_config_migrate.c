/* A stored config keeps the meaning that its release gave it. */
#include "loading.h"

#define ALL "data: {train: a.csv, val: b.csv, split: all, val_split: all}\n"

static void all_is_a_choice_in_a_new_config(void **state) {
    (void)state;
    assert_true(splits_are_all(&accepted(ALL, NULL)->data.split));
    assert_true(
        splits_are_all(&load_stored("# Begun with Cohort 0.3.0\n" ALL, NULL)->config.data.split));
    assert_null(accepted("data: {train: a.csv, val_split: all}", NULL)->data.val);
}

static void all_was_the_default_of_0_2(void **state) {
    (void)state;
    const Loaded *loaded = load_stored("# Begun with Cohort 0.2.0\n" ALL, "data.val_split=all");
    assert_int_equal(loaded->config.data.split.count, 0);
    assert_true(splits_are_all(&loaded->config.data.val_split));

    Config stored = config_copy(&load_stored("# Begun with Cohort 0.2.0\n" ALL, NULL)->config);
    stored.began_with = RELEASE_0_2;
    Config config = config_copy(accepted(ALL, NULL));
    assert_int_equal(config_resume(&config, &stored, &(Error){0}), STATUS_OK);
    config_free(&config);
    config_free(&stored);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(all_is_a_choice_in_a_new_config),
        scratch_test(all_was_the_default_of_0_2),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
