/* Input past a limit exits 2, with little memory and time. tests/config has the config's own. */
#include "data/fixtures.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* AddressSanitizer cannot start under a cap on address space, but has a cap of its own. */
#if SANITIZED
#define MEMORY_CAP "export ASAN_OPTIONS=$ASAN_OPTIONS:hard_rss_limit_mb=600"
#else
#define MEMORY_CAP "ulimit -v 800000"
#endif

#define TRAIN "train /dev/null train.steps=1 "

static void assert_refused(const char *arguments, const char *cause) {
    const Outcome *outcome = run(
        MEMORY_CAP "; ulimit -t 5; OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 cohort %s", arguments);
    assert_contains(outcome->err, cause);
    assert_int_equal(outcome->status, 2);
    assert_false(file_exists("runs"));
}

/* The rest of the file is a hole, which takes no space. */
static void write_sparse(const char *path, const void *start, size_t length, off_t size) {
    write_bytes(path, start, length);
    assert_int_equal(truncate(path, size), 0);
}

static void sizes_in_a_config(void **state) {
    (void)state;
    assert_refused("train /dev/zero", "limit of 1048576 bytes");
    assert_refused(TRAIN "data.train=synthetic model.arch=resnet152 model.width=64", "limit");
    assert_refused(TRAIN "data.train=synthetic model.arch=resnet50 model.classes=300000",
                   "fc.weight would hold");
    assert_refused(TRAIN "data.train=synthetic data.synthetic.size=16384", "limit");
    assert_refused(TRAIN "data.train=synthetic data.resize=16384", "limit");
    assert_refused(TRAIN "data.train=synthetic data.size=16384", "limit");
    assert_refused(TRAIN "data.train=synthetic batch.per_device=65536 batch.devices=65536",
                   "limit");
    assert_refused(TRAIN "data.train=synthetic data.std=[1,0,1]", "data.std");
}

static void a_sweep_of_a_million_runs(void **state) {
    (void)state;
    write_text("base.yaml", "data.train: synthetic\ntrain.steps: 1\n");
    write_text("sweep.yaml", "base: base.yaml\nseeds: &ten [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]\n"
                             "grid: {optim.lr: *ten, model.width: *ten, batch.devices: *ten,\n"
                             "       batch.per_device: *ten, batch.accumulate: *ten}\n");
    assert_refused("sweep sweep.yaml", "limit of 10000 runs");
}

static void idx_and_cifar_files(void **state) {
    (void)state;
    const char many[] = "\0\0\x08\x02\x7f\0\0\0\0\0\0\x01", labels[] = "\0\0\x08\x01\x7f\0\0\0";
    write_bytes("images", many, 12);
    assert_refused(TRAIN "data.train=images", "less than its header promises");
    write_sparse("images", many, 12, 12 + 0x7f000000);
    write_sparse("labels", labels, 8, 8 + 0x7f000000);
    assert_refused(TRAIN "data.train=images", "limit of 100000000");
    write_sparse("images", "\0\0\x08\x03\0\0\0\x01\0\0\x80\0\0\0\x80\0", 16, 16 + (1 << 30));
    assert_refused(TRAIN "data.train=images", "32768x32768x1 is empty or over the limit");
    write_sparse("large.bin", "\1", 1, 3073 * 100000001L);
    assert_refused(TRAIN "data.train=large.bin", "limit of 100000000");
}

static void hdf5_headers(void **state) {
    (void)state;
    put_hdf5("set.h5", "images", H5T_NATIVE_UINT8, 3, (hsize_t[]){1 << 26, 1024, 1024}, NULL,
             H5P_DEFAULT);
    assert_refused(TRAIN "data.train=set.h5", "not wholly written");
    hid_t file = H5Fcreate("weights.h5", H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
    H5Gclose(H5Gcreate2(file, "parameters", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    H5Fclose(file);
    put_hdf5("weights.h5", "parameters/fc.bias", H5T_NATIVE_FLOAT, 1, (hsize_t[]){1 << 29}, NULL,
             H5P_DEFAULT);
    assert_refused("import weights.h5 out.h5", "not wholly written");
}

static void write_header(const char *header, size_t length) {
    FILE *file = fopen("w.safetensors", "wb");
    fwrite(&length, sizeof length, 1, file);
    fputs(header, file);
    fclose(file);
}

static void safetensors_headers(void **state) {
    (void)state;
    const char *arguments = "import w.safetensors out.h5";
    write_header("{}", (size_t)1 << 40);
    assert_refused(arguments, "limit of 16 MiB");
    const char *large = "{\"w\": {\"dtype\": \"F32\", \"shape\": [536870912], "
                        "\"data_offsets\": [0, 2147483648]}}";
    write_header(large, strlen(large));
    assert_refused(arguments, "w is cut short");
    static char deep[1000000] = "{\"w\":";
    memset(deep + 5, '[', sizeof deep - 6);
    write_header(deep, strlen(deep));
    assert_refused(arguments, "maximum parsing depth");
}

static void lists_and_folders(void **state) {
    (void)state;
    char rows[600];
    memset(rows, '\n', sizeof rows);
    write_sparse("list.csv", rows, sizeof rows, 1 + (1L << 30));
    assert_refused(TRAIN "data.train=list.csv", "limit of 1073741824 bytes");
    run_expecting(0, "mkdir -p deep/class/$(seq -s / 70)");
    assert_refused(TRAIN "data.train=deep", "64");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(sizes_in_a_config),   scratch_test(a_sweep_of_a_million_runs),
        scratch_test(idx_and_cifar_files), scratch_test(hdf5_headers),
        scratch_test(safetensors_headers), scratch_test(lists_and_folders),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
