/* IDX, CIFAR's binary files, HDF5 and the synthetic set. */
#include "fixtures.h"

#include "base/memory.h"

#include <math.h>
#include <stdlib.h>

static const char IMAGES[] = "\0\0\x08\x03\0\0\0\x02\0\0\0\x02\0\0\0\x03"
                             "abcdefghijkl";
static const char LABELS[] = "\0\0\x08\x01\0\0\0\x02\x04\x01";

static void write_idx(void) {
    run_expecting(0, "rm -f *-ubyte*");
    write_bytes("t-images-idx3-ubyte", IMAGES, sizeof IMAGES - 1);
    write_bytes("t-labels-idx1-ubyte", LABELS, sizeof LABELS - 1);
}

static void idx_reads_gzipped_or_not(void **state) {
    (void)state;
    static const char *const zipped[] = {"none", "t-images*", "t-labels*", "t-*"};
    for (int i = 0; i < COUNT_OF(zipped); i++) {
        write_idx();
        run("gzip %s", zipped[i]);
        Opened *opened = open_data((DataConfig){
            .train = i % 2 ? "t-images-idx3-ubyte.gz" : "t-images-idx3-ubyte", UNNORMALISED});
        assert_memory_equal(&opened->data.shape, (&(Shape){2, 3, 1}), sizeof(Shape));
        assert_int_equal(opened->data.classes, 5);
        Target targets[2];
        real *pixels = load_first(opened, (Draw){0}, 2, targets);
        for (int k = 0; k < 12; k++)
            assert_near(pixels[k] * 255, 'a' + k, 1e-4);
        assert_int_equal(targets[0].label, 4);
        assert_int_equal(targets[1].label, 1);
        free(pixels);
    }
}

static void bad_idx_is_refused(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"truncate -s -1 t-images*", "less than its header promises"},
        {"echo >>t-images-idx3-ubyte", "more than its header says"},
        {"rm t-labels*", "the labels of t-images-idx3-ubyte: cannot open t-labels-idx1-ubyte"},
        {"printf '\\0\\0\\10\\1\\0\\0\\0\\1\\0' >t-labels-idx1-ubyte", "has 2 images, but"},
        {"cp t-labels* t-images*", "holds labels"},
        {"printf '\\0\\0\\10\\3\\377\\377\\377\\377\\0\\0\\0\\34\\0\\0\\0\\34' | gzip "
         ">t-images-idx3-ubyte",
         "less than its header promises"},
        {"gzip <t-images-idx3-ubyte | head -c -3 >cut; mv cut t-images-idx3-ubyte", "damaged"},
        {"echo an archive | gzip >t-images-idx3-ubyte", "unpack it"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        write_idx();
        run_expecting(0, "%s", cases[i][0]);
        assert_contains(refusal((DataConfig){.train = "t-images-idx3-ubyte"}), cases[i][1]);
    }
}

/* Two records, labelled `label` and 0. Sample k of the three planes is k % 251. */
static void write_cifar(const char *path, int label_bytes, int label) {
    size_t record = label_bytes + 3072;
    uint8_t *bytes = allocate(2, record);
    for (int k = 0; k < 2 * 3072; k++)
        bytes[k / 3072 * record + label_bytes + k % 3072] = k % 3072 % 251;
    bytes[0] = 19; /* CIFAR-100's coarse label */
    bytes[label_bytes - 1] = label;
    write_bytes(path, bytes, 2 * record);
    free(bytes);
}

static void cifar_reads_as_folder_or_file(void **state) {
    (void)state;
    run_expecting(
        0, "mkdir ten hundred; printf '%%s\\n' a b c d e f g h i j '' >ten/batches.meta.txt");
    for (int i = 1; i <= 5; i++) {
        char *path = format_text("ten/data_batch_%d.bin", i);
        write_cifar(path, 1, i);
        free(path);
    }
    write_cifar("ten/test_batch.bin", 1, 9);
    Opened *opened = open_data((DataConfig){.train = "ten", .val = "ten", UNNORMALISED});
    assert_int_equal(opened->data.train.count, 10);
    assert_int_equal(opened->data.train.labels[8], 5);
    assert_int_equal(opened->data.val.labels[0], 9);
    assert_int_equal(opened->data.classes, 10);
    assert_string_equal(opened->data.class_names.items[9], "j");

    write_cifar("hundred/train.bin", 2, 99);
    opened = open_data((DataConfig){.train = "hundred/train.bin", UNNORMALISED});
    assert_int_equal(opened->data.train.labels[0], 99);
    real *pixels = load_first(opened, (Draw){0}, 2, NULL);
    for (int k = 0; k < 2 * 3072; k++)
        assert_near(pixels[k] * 255, (k % 3 * 1024 + k % 3072 / 3) % 251, 1e-4);
    free(pixels);

    write_cifar("ten/data_batch_2.bin", 1, 10);
    assert_contains(refusal((DataConfig){.train = "ten"}), "example 2: its label is 10");
    run_expecting(0, "truncate -s -1 ten/data_batch_2.bin");
    assert_contains(refusal((DataConfig){.train = "ten"}), "data_batch_2.bin is cut short");
}

static void hdf5_reads_every_depth(void **state) {
    (void)state;
    Shape shape = {3, 5, 2};
    for (SampleType type = SAMPLE_U8; type <= SAMPLE_F64; type++) {
        write_noise_hdf5("a.h5", 4, shape, type, 2, H5P_DEFAULT);
        real *pixels =
            load_first(open_data((DataConfig){.train = "a.h5", UNNORMALISED}), (Draw){0}, 4, NULL);
        Image last = noise_image(shape, type, 3);
        for (int k = 0; k < 30; k++)
            assert_near(pixels[90 + k],
                        sample_at(&last, k / 10, k / 2 % 5, k % 2) / sample_white(type), 1e-7);
        free(last.samples);
        free(pixels);
    }
}

static void vectors_get_a_mean_for_each_feature(void **state) {
    (void)state;
    double features[] = {1e9 - 1, 5, 0, 1e9 + 1, 5, 1};
    put_hdf5("a.h5", "images", H5T_NATIVE_DOUBLE, 2, (hsize_t[]){2, 3}, features, H5P_DEFAULT);
    put_hdf5("a.h5", "labels", H5T_NATIVE_FLOAT, 1, (hsize_t[]){2}, (float[]){0, 1}, H5P_DEFAULT);
    Opened *opened = open_data((DataConfig){.train = "a.h5"});
    assert_memory_equal(&opened->data.shape, (&(Shape){1, 1, 3}), sizeof(Shape));
    real *values = load_first(opened, (Draw){0}, 2, NULL), expected[] = {-1, 0, -1, 1, 0, 1};
    for (int i = 0; i < 6; i++)
        assert_near(values[i], expected[i], 1e-7);
    free(values);
    assert_contains(refusal((DataConfig){.train = "a.h5", .augment.set = 1 << AUGMENT_FLIP}),
                    "holds vectors");
}

static void bad_hdf5_names_the_example(void **state) {
    (void)state;
    DataConfig config = {.train = "a.h5"};
    write_noise_hdf5("a.h5", 2, (Shape){1, 2, 1}, SAMPLE_U8, 2, H5P_DEFAULT);
    assert_contains(refusal_with(config, (DataRequest){.train = true, .classes = 1}),
                    "a.h5, example 1: its label is 1, but");
    static const double labels[] = {-1, 1.7, 0x1p40, NAN};
    for (int i = 0; i < COUNT_OF(labels); i++) {
        put_hdf5("a.h5", "labels", H5T_NATIVE_DOUBLE, 1, (hsize_t[]){2}, (double[]){0, labels[i]},
                 H5P_DEFAULT);
        assert_contains(refusal(config), "a.h5, example 1: its label is");
    }
    put_hdf5("a.h5", "labels", H5T_NATIVE_INT, 1, (hsize_t[]){3}, (int[3]){0}, H5P_DEFAULT);
    assert_contains(refusal(config), "2 images but 3 labels");

    hsize_t sizes[] = {3, 1, 2};
    put_hdf5("a.h5", "images", H5T_NATIVE_FLOAT, 3, sizes, (float[6]){[5] = INFINITY}, H5P_DEFAULT);
    assert_contains(refusal(config), "a.h5, example 2: it holds inf");
    put_hdf5("a.h5", "images", H5T_NATIVE_INT, 3, sizes, (int[6]){0}, H5P_DEFAULT);
    assert_contains(refusal(config), "signed or wide integers");
    put_hdf5("a.h5", "images", H5T_NATIVE_UINT8, 3, (hsize_t[]){1 << 20, 1024, 1024}, NULL,
             H5P_DEFAULT);
    assert_contains(refusal(config), "not wholly written");
}

static void hdf5_cannot_lead_to_other_files(void **state) {
    (void)state;
    DataConfig config = {.train = "a.h5"};
    hsize_t sizes[] = {2, 2, 2, 1};
    write_noise_hdf5("other.h5", 2, (Shape){2, 2, 1}, SAMPLE_U8, 2, H5P_DEFAULT);
    write_noise_hdf5("a.h5", 2, (Shape){2, 2, 1}, SAMPLE_U8, 2, H5P_DEFAULT);
    hid_t stored = H5Pcreate(H5P_DATASET_CREATE), mapped = H5Pcreate(H5P_DATASET_CREATE);
    hid_t space = H5Screate_simple(4, sizes, NULL);
    H5Pset_external(stored, "other.h5", 0, 8);
    H5Pset_virtual(mapped, space, "other.h5", "images", space);
    put_hdf5("a.h5", "images", H5T_NATIVE_UINT8, 4, sizes, NULL, stored);
    assert_contains(refusal(config), "another file");
    put_hdf5("a.h5", "images", H5T_NATIVE_UINT8, 4, sizes, NULL, mapped);
    assert_contains(refusal(config), "another file");

    close_opened();
    hid_t file = H5Fopen("a.h5", H5F_ACC_RDWR, H5P_DEFAULT);
    H5Ldelete(file, "images", H5P_DEFAULT);
    H5Lcreate_external("other.h5", "images", file, "images", H5P_DEFAULT, H5P_DEFAULT);
    H5Fclose(file);
    assert_contains(refusal(config), "another file");
}

/* Mean squared steps across and down, which no flip or shift changes, and the channels' means. */
static void describe(const real *image, double *features) {
    for (int y = 0; y < 15; y++)
        for (int i = y * 48; i < y * 48 + 45; i++) {
            features[i % 3] += image[i] / 225;
            features[3] += pow(image[i + 3] - image[i], 2) / 675;
            features[4] += pow(image[i + 48] - image[i], 2) / 675;
        }
}

static void synthetic_classes_carry_over_to_new_examples(void **state) {
    (void)state;
    Opened *opened = open_data(
        (DataConfig){"synthetic", "synthetic", {100, 3, 10, {.side = 16}}, .channels = 0});
    assert_int_not_equal(opened->data.train.fingerprint, opened->data.val.fingerprint);
    real *train = load_first(opened, (Draw){0}, 10, NULL), val[768];
    int right = 0;
    for (int i = 0; i < 100; i++) {
        Target target;
        assert_int_equal(data_load(&opened->data, &opened->data.val, &(Draw){0}, &i, 1, val,
                                   &target, &opened->error),
                         STATUS_OK);
        double features[5] = {0}, best = INFINITY;
        int nearest = 0;
        describe(val, features);
        for (int c = 0; c < 10; c++) {
            double other[5] = {0}, distance = 0;
            describe(train + (size_t)c * 768, other);
            for (int k = 0; k < 5; k++)
                distance += pow(features[k] - other[k], 2);
            nearest = distance < best ? c : nearest;
            best = fmin(best, distance);
        }
        right += nearest == target.label;
    }
    assert_in_range(right, 80, 100);
    free(train);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(idx_reads_gzipped_or_not),
        scratch_test(bad_idx_is_refused),
        scratch_test(cifar_reads_as_folder_or_file),
        scratch_test(hdf5_reads_every_depth),
        scratch_test(vectors_get_a_mean_for_each_feature),
        scratch_test(bad_hdf5_names_the_example),
        scratch_test(hdf5_cannot_lead_to_other_files),
        cmocka_unit_test(synthetic_classes_carry_over_to_new_examples),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
