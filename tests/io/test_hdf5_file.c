/* Files as other programs write them, with HDF5's defaults. */
#include "sample.h"

#include "base/memory.h"
#include "io/hdf5_file.h"

#include <stdlib.h>

static const double VALUES[] = {1, -2, 3, 100};
static const hsize_t COUNT = 4, HALF = 2;

static hid_t create(const char *path) {
    hid_t file = H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
    H5Gclose(H5Gcreate2(file, "parameters", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    return file;
}

/* A list of four values, of which the first `written` are written. */
static void put(hid_t file, const char *name, hid_t type, hid_t creation, hsize_t written) {
    hid_t space = H5Screate_simple(1, &COUNT, NULL);
    hid_t dataset = H5Dcreate2(file, name, type, space, H5P_DEFAULT, creation, H5P_DEFAULT);
    assert_true(dataset >= 0);
    H5Sselect_hyperslab(space, H5S_SELECT_SET, &(hsize_t){0}, NULL, &written, NULL);
    if (written)
        assert_true(H5Dwrite(dataset, H5T_NATIVE_DOUBLE, space, space, H5P_DEFAULT, VALUES) >= 0);
    H5Dclose(dataset);
    H5Sclose(space);
}

static void assert_tensor_refused(hid_t creation, hsize_t written, const char *cause) {
    hid_t file = create("w.h5");
    put(file, "parameters/a", H5T_IEEE_F32LE, creation, written);
    H5Fclose(file);
    assert_refused(weights_read, "w.h5", "/parameters/a");
    assert_refused(weights_read, "w.h5", cause);
}

static hid_t chunked(void) {
    hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_chunk(creation, 1, &HALF);
    return creation;
}

static void weights_may_have_any_type_of_number(void **state) {
    (void)state;
    hid_t half = H5Tcopy(H5T_IEEE_F32LE), compressed = chunked(), file = create("w.h5");
    H5Tset_fields(half, 15, 10, 5, 0, 10);
    H5Tset_size(half, 2);
    H5Tset_ebias(half, 15);
    H5Pset_deflate(compressed, 1);
    put(file, "parameters/module.a", half, H5P_DEFAULT, COUNT);
    put(file, "parameters/module.b", H5T_IEEE_F32BE, compressed, COUNT);
    put(file, "parameters/module.c", H5T_IEEE_F64LE, H5P_DEFAULT, COUNT);
    put(file, "parameters/module.d", H5T_STD_I8LE, H5P_DEFAULT, COUNT);
    H5Fclose(file);

    Checkpoint weights;
    assert_int_equal(weights_read(&weights, "w.h5", &(Error){0}), STATUS_OK);
    assert_int_equal(weights.format_version, 0);
    const ElementType types[] = {ELEMENT_F32, ELEMENT_F32, ELEMENT_F64, ELEMENT_I64};
    for (int i = 0; i < COUNT_OF(types); i++) {
        const Array *array =
            arrays_find(&weights.sections[SECTION_PARAMETERS], (char[]){(char)('a' + i), '\0'});
        assert_non_null(array);
        assert_int_equal(array->type, types[i]);
        for (size_t j = 0; j < COUNT; j++)
            assert_near(array_get(array, j), VALUES[j], 0);
    }
    checkpoint_free(&weights);
}

static void no_other_file_is_read(void **state) {
    (void)state;
    hid_t other = create("other.h5");
    put(other, "parameters/a", H5T_IEEE_F32LE, H5P_DEFAULT, COUNT);
    H5Fclose(other);

    hid_t file = create("w.h5");
    H5Lcreate_external("other.h5", "/parameters", file, "buffers", H5P_DEFAULT, H5P_DEFAULT);
    H5Fclose(file);
    assert_refused(weights_read, "w.h5", "/buffers is kept in another file");

    file = create("w.h5");
    H5Lcreate_external("other.h5", "/parameters", file, "door", H5P_DEFAULT, H5P_DEFAULT);
    H5Lcreate_soft("/door/a", file, "parameters/a", H5P_DEFAULT, H5P_DEFAULT);
    H5Fclose(file);
    assert_refused(weights_read, "w.h5", "/parameters/a is kept in another file");

    hid_t external = H5Pcreate(H5P_DATASET_CREATE), virtual = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_external(external, "raw", 0, COUNT * sizeof(float));
    assert_tensor_refused(external, COUNT, "another file");
    hid_t space = H5Screate_simple(1, &COUNT, NULL);
    H5Pset_virtual(virtual, space, "other.h5", "/parameters/a", space);
    assert_tensor_refused(virtual, 0, "another file");
}

static void unwritten_data_is_not_read_as_zeros(void **state) {
    (void)state;
    assert_tensor_refused(H5P_DEFAULT, 0, "not wholly written");
    assert_tensor_refused(chunked(), 0, "not wholly written");
    assert_tensor_refused(chunked(), HALF, "not wholly written");
}

static size_t pass_through(unsigned flags, size_t count, const unsigned values[], size_t bytes,
                           size_t *room, void **buffer) {
    (void)flags, (void)count, (void)values, (void)room, (void)buffer;
    return bytes;
}

static void a_missing_filter_is_named(void **state) {
    (void)state;
    enum { FILTER = 300 }; /* in the range for tests */
    H5Zregister(&(H5Z_class2_t){H5Z_CLASS_T_VERS, FILTER, 1, 1, "squash", .filter = pass_through});
    hid_t creation = chunked(), file = create("w.h5");
    H5Pset_filter(creation, FILTER, H5Z_FLAG_OPTIONAL, 0, NULL);
    put(file, "parameters/a", H5T_IEEE_F32LE, creation, COUNT);
    H5Fclose(file);
    H5Zunregister(FILTER);
    assert_refused(weights_read, "w.h5", "needs the filter \"squash\"");
}

static void strings_may_have_variable_length(void **state) {
    (void)state;
    const char *names[] = {"Möwe", ""};
    hid_t file = create("w.h5"), type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, H5T_VARIABLE);
    H5Tset_cset(type, H5T_CSET_UTF8);
    hid_t dataset = H5Dcreate2(file, "parameters/a", type, H5Screate_simple(1, &HALF, NULL),
                               H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, names);
    H5Dclose(dataset);
    put(file, "numbers", H5T_STD_I8LE, H5P_DEFAULT, COUNT);

    Strings strings = {0};
    Error error = {0};
    assert_int_equal(hdf5_read_strings(file, "/parameters/a", &strings, &error), STATUS_OK);
    assert_int_equal(strings.count, 2);
    assert_string_equal(strings.items[0], names[0]);
    assert_string_equal(strings.items[1], names[1]);
    assert_int_equal(hdf5_read_strings(file, "/numbers", &strings, &error), STATUS_BAD_INPUT);
    assert_contains(error.message, "w.h5: /numbers must be a list of strings");
    strings_free(&strings);
    H5Fclose(file);
    assert_refused(weights_read, "w.h5", "/parameters/a is not a tensor of numbers");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(weights_may_have_any_type_of_number), scratch_test(no_other_file_is_read),
        scratch_test(unwritten_data_is_not_read_as_zeros), scratch_test(a_missing_filter_is_named),
        scratch_test(strings_may_have_variable_length),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
