#include "sample.h"

#include "base/memory.h"

#include <hdf5.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void assert_round_trip(const Checkpoint *written) {
    Checkpoint read;
    Error error = {0};
    assert_int_equal(checkpoint_write(written, "a.h5", &error), STATUS_OK);
    if (checkpoint_read(&read, "a.h5", &error) != STATUS_OK)
        fail_msg("%s", error.message);
    assert_true(same_checkpoint(written, &read));
    checkpoint_free(&read);
}

static void everything_comes_back(void **state) {
    (void)state;
    Checkpoint sample = sample_checkpoint(5);
    assert_round_trip(&sample);
    assert_false(file_exists("a.h5.partial"));
    strings_free(&sample.info.class_names);
    numbers_free(&sample.info.mean);
    arrays_free(&sample.sections[SECTION_BUFFERS]);
    assert_round_trip(&sample);
    checkpoint_free(&sample);
}

static void texts_may_be_long_and_many(void **state) {
    (void)state;
    Checkpoint sample = sample_checkpoint(5);
    free(sample.info.config);
    sample.info.config = format_text("%100000s", "end");
    strings_append(&sample.info.class_names, sample.info.config);
    assert_round_trip(&sample);
    strings_free(&sample.info.class_names);
    for (int i = 0; i < 21841; i++)
        strings_append(&sample.info.class_names, i % 2 ? "a class " : "");
    assert_round_trip(&sample);
    checkpoint_free(&sample);
}

static void the_same_content_gives_the_same_bytes(void **state) {
    (void)state;
    write_sample("a.h5", 5);
    sleep(1); /* HDF5 would record whole seconds */
    write_sample("b.h5", 5);
    assert_true(same_bytes("a.h5", "b.h5"));
}

static void edit_attribute(const char *path, const char *name, int value) {
    hid_t file = H5Fopen(path, H5F_ACC_RDWR, H5P_DEFAULT);
    hid_t attribute = H5Aopen(file, name, H5P_DEFAULT);
    assert_true(H5Awrite(attribute, H5T_NATIVE_INT, &value) >= 0);
    H5Aclose(attribute);
    H5Fclose(file);
}

static void edit_first_value(const char *path, const char *name, float value) {
    float values[4200];
    hid_t file = H5Fopen(path, H5F_ACC_RDWR, H5P_DEFAULT);
    hid_t dataset = H5Dopen2(file, name, H5P_DEFAULT);
    assert_true(H5Dread(dataset, H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0);
    values[0] = value;
    assert_true(H5Dwrite(dataset, H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0);
    H5Dclose(dataset);
    H5Fclose(file);
}

static void a_newer_format_is_refused(void **state) {
    (void)state;
    write_sample("a.h5", 5);
    edit_attribute("a.h5", "format_version", 2);
    assert_refused(checkpoint_read, "a.h5", "format_version 2");
    assert_refused(weights_read, "a.h5", "format_version 2");
}

static void an_edited_checkpoint_serves_only_as_weights(void **state) {
    (void)state;
    write_sample("a.h5", 5);
    edit_attribute("a.h5", "step", 6);
    assert_refused(checkpoint_read, "a.h5", "checksum");
    write_sample("a.h5", 5);
    edit_first_value("a.h5", "/parameters/fc.weight", 42);
    assert_refused(checkpoint_read, "a.h5", "cohort import");

    Checkpoint weights;
    assert_int_equal(weights_read(&weights, "a.h5", &(Error){0}), STATUS_OK);
    assert_true(weights.fails_checksum);
    assert_near(array_get(arrays_find(&weights.sections[SECTION_PARAMETERS], "fc.weight"), 0), 42,
                0);
    checkpoint_free(&weights);
}

static void values_that_are_not_finite_are_refused_by_name(void **state) {
    (void)state;
    write_sample("a.h5", 5);
    edit_first_value("a.h5", "/buffers/bn1.running_mean", INFINITY);
    assert_refused(checkpoint_read, "a.h5", "bn1.running_mean has values that are not finite");
    write_sample("a.h5", 5);
    edit_first_value("a.h5", "/parameters/fc.weight", NAN);
    assert_refused(weights_read, "a.h5", "fc.weight has values that are not finite");
}

static void values_that_are_not_finite_replace_nothing(void **state) {
    (void)state;
    write_sample("a.h5", 5);
    write_sample("copy.h5", 5);
    Checkpoint diverged = sample_checkpoint(6);
    array_set(&diverged.sections[SECTION_PARAMETERS].items[1], 4199, NAN);
    Error error = {0};
    assert_int_equal(checkpoint_write(&diverged, "a.h5", &error), STATUS_FAILED);
    assert_contains(error.message, "fc.weight");
    assert_true(same_bytes("a.h5", "copy.h5"));
    assert_false(file_exists("a.h5.partial"));
    checkpoint_free(&diverged);
}

static void other_files_are_refused(void **state) {
    (void)state;
    assert_refused(checkpoint_read, "none.h5", "No such file");
    write_text("text.h5", "model: resnet8\n");
    assert_refused(checkpoint_read, "text.h5", "not an HDF5 file");
    assert_refused(checkpoint_read, ".", "is a folder");
    H5Fclose(H5Fcreate("empty.h5", H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT));
    assert_refused(checkpoint_read, "empty.h5", "not a Cohort checkpoint");
    assert_refused(weights_read, "empty.h5", "/parameters is missing");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(everything_comes_back),
        scratch_test(texts_may_be_long_and_many),
        scratch_test(the_same_content_gives_the_same_bytes),
        scratch_test(a_newer_format_is_refused),
        scratch_test(an_edited_checkpoint_serves_only_as_weights),
        scratch_test(values_that_are_not_finite_are_refused_by_name),
        scratch_test(values_that_are_not_finite_replace_nothing),
        scratch_test(other_files_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
