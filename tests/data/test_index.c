/* The index in a run's folder holds what the scan found. */
#include "commands.h"

#include "base/memory.h"
#include "data/formats/source.h"
#include "data/index/index.h"
#include "io/hdf5_file.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define INDEX "run/data-index.h5"

static void assert_stored(const Source *source, const char *names, const char *rows, size_t words) {
    hid_t file;
    Hdf5Dataset table;
    Strings stored = {0};
    Error error;
    assert_int_equal(hdf5_open(INDEX, &file, &error), STATUS_OK);
    assert_int_equal(hdf5_read_strings(file, names, &stored, &error), STATUS_OK);
    assert_int_equal(hdf5_open_dataset(file, rows, &table, &error), STATUS_OK);
    assert_int_equal(table.shape[0], source->count);
    assert_int_equal(table.shape[1], words);
    uint64_t *values = allocate(source->count * words, sizeof *values);
    assert_true(H5Dread(table.id, H5T_NATIVE_UINT64, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0);
    assert_int_equal(stored.count, max_int(source->files.count, 1));
    for (int i = 0; i < source->count; i++) {
        const char *name = source->files.count ? source->files.items[i] : source->path;
        const Identity *identity = &source->identities[i];
        struct stat about;
        assert_string_equal(stored.items[source->files.count ? i : 0], name);
        assert_memory_equal(values + i * words, identity, words * sizeof *values);
        assert_int_equal(stat(name, &about), 0);
        assert_int_equal(identity->size, about.st_size);
        assert_int_equal(identity->time / 1000000000, about.st_mtime);
    }
    free(values);
    strings_free(&stored);
    H5Fclose(file);
}

static void a_held_out_run_stores_groups_and_sketches(void **state) {
    (void)state;
    write_noise_folders("set/a/p set/a/q set/b/r set/b/s", 2, (Shape){8, 8, 1});
    train_one_step(0, "data.train=set data.val_fraction=0.5 data.group_by=folder");
    DataConfig config = {.train = "set", .val_fraction = 0.5, .group_by = "folder"};
    const Source *source = open_data(config)->data.train.source;
    assert_stored(source, "/train_names", "/train", sizeof(Identity) / sizeof(uint64_t));
    assert_int_equal(source->identities[0].group, source->identities[1].group);
    assert_int_not_equal(source->identities[1].group, source->identities[2].group);
    assert_contains(run_expecting(2, "cohort pack set " INDEX " --force")->err, "a file of a run");
}

static void each_source_has_its_table(void **state) {
    (void)state;
    write_noise_hdf5("val.h5", 4, (Shape){9, 9, 1}, SAMPLE_U8, 2, H5P_DEFAULT);
    write_noise_folders("set/0 set/1", 2, (Shape){8, 8, 1});
    train_one_step(0, "data.train=set data.val=val.h5 data.size=8");
    DataConfig config = {.train = "set", .val = "val.h5", .size = {.side = 8}};
    const Data *data = &open_data(config)->data;
    assert_stored(data->train.source, "/train_names", "/train", 4);
    assert_stored(data->val.source, "/val_names", "/val", 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_held_out_run_stores_groups_and_sketches),
        scratch_test(each_source_has_its_table),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    close_opened();
    return failures;
}
