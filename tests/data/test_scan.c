/* The cache, the fingerprint, and peers that share the scan. */
#include "fixtures.h"

#include "base/memory.h"

#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MEGABYTE = 1 << 20 };

static void write_folder(const char *name, int count, Shape shape) {
    for (int i = 0; i < count; i++) {
        char *path = format_text("%s/%d/%d.jpg", name, i % 3, i);
        Image image = noise_image(shape, SAMPLE_U8, i);
        write_jpeg(path, &image, 0);
        free(image.samples);
        free(path);
    }
}

/* Zero under AddressSanitizer, which has a heap of its own. */
static double heap_megabytes(void) {
    struct mallinfo2 heap = mallinfo2();
    return (double)(heap.uordblks + heap.hblkhd) / MEGABYTE;
}

static void check_small_cache(DataConfig config, double slack) {
    Opened *opened = open_data(config);
    int count = opened->data.train.count, *order = allocate(count, sizeof *order);
    size_t bytes = count * shape_size(opened->data.shape) * sizeof(real);
    data_order(order, &opened->data.train, ORDER_SHUFFLE, 0, 0, 0);
    Draw draw = {.order = order, .augment = true};
    real *expected = load_first(opened, draw, count, NULL);
    uint32_t fingerprint = opened->data.train.fingerprint;
    close_opened();

    double before = heap_megabytes();
    opened = open_with(config, (DataRequest){.train = true, .cache_mb = 1, .threads = 2});
    real *loaded = load_first(opened, draw, count, NULL);
    assert_int_equal(opened->data.train.fingerprint, fingerprint);
    assert_true(memcmp(loaded, expected, bytes) == 0);
    free(loaded);
    assert_true(heap_megabytes() - before < 1 + slack);
    free(expected);
    free(order);
}

static void sets_larger_than_the_cache_load_the_same(void **state) {
    (void)state;
    Shape shape = {64, 64, 3};
    DataConfig config = {"plain.h5", .size.side = 16, .augment.set = 1 << AUGMENT_CROP};
    write_noise_hdf5("plain.h5", 860, shape, SAMPLE_U8, 3, H5P_DEFAULT); /* 10 MB */
    check_small_cache(config, 0.2);                                      /* HDF5's own tables */

    hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_chunk(creation, 4, (hsize_t[]){100, 16, 16, 1});
    H5Pset_deflate(creation, 1);
    write_noise_hdf5(config.train = "chunked.h5", 200, shape, SAMPLE_U8, 3, creation);
    check_small_cache(config, 1.2); /* and its cache of chunks */

    write_folder(config.train = "set", 150, shape);
    config.resize.side = 60;
    check_small_cache(config, 0);
}

static void the_fingerprint_follows_content_and_not_place(void **state) {
    (void)state;
    write_folder("set", 6, (Shape){8, 8, 3});
    uint32_t fingerprint = open_data((DataConfig){.train = "set"})->data.train.fingerprint;
    static const char *const changes[] = {"true", "mv copy/1/4.jpg copy/2/0.jpg",
                                          "cp copy/0/0.jpg copy/0/3.jpg",
                                          "mv copy/0/0.jpg copy/0/9.jpg"};
    for (int i = 0; i < COUNT_OF(changes); i++) {
        run_expecting(0, "rm -rf copy; cp -r set copy; %s", changes[i]);
        assert_int_equal(open_data((DataConfig){.train = "copy"})->data.train.fingerprint ==
                             fingerprint,
                         i == 0);
    }
}

static void a_file_lost_during_training_fails_by_name(void **state) {
    (void)state;
    write_folder("set", 1, (Shape){640, 640, 3});
    Opened *opened =
        open_with((DataConfig){"set", .size.side = 1}, (DataRequest){.train = true, .cache_mb = 1});
    for (int i = 0; i < 2; i++) {
        if (i)
            run_expecting(0, "rm set/0/0.jpg");
        else
            write_grey_png("set/0/0.jpg", 4, 4, 0);
        assert_int_equal(data_load(&opened->data, &opened->data.train, &(Draw){0}, (int[]){0}, 1,
                                   (real[3]){0}, &(Target){0}, &opened->error),
                         STATUS_FAILED);
        assert_contains(opened->error.message,
                        i ? "set/0/0.jpg: No such file" : "0.jpg: it has changed");
    }
}

static void skimming_finds_counts_and_shape(void **state) {
    (void)state;
    write_folder("set", 70, (Shape){8, 6, 3});
    Opened *opened =
        open_with((DataConfig){.train = "set"}, (DataRequest){.train = true, .skim = true});
    assert_int_equal(opened->data.train.count, 70);
    assert_int_equal(opened->data.classes, 3);
    assert_memory_equal(&opened->data.shape, (&(Shape){8, 6, 3}), sizeof(Shape));
    assert_int_equal(opened->config.mean.count, 0);
}

/* Threads stand in for ranks. A peer that skipped a sum would leave the others waiting. */
enum { PEERS = 3 };

typedef struct Peer {
    Peers peers;
    struct Peer *all;
    pthread_barrier_t *barrier;
    double *values;
    Opened opened;
    Status status;
} Peer;

static void sum_over_threads(Peers *peers, double *values, size_t count) {
    Peer *self = (Peer *)peers;
    self->values = values;
    pthread_barrier_wait(self->barrier);
    for (size_t i = 0; i < count && peers->rank == 0; i++) {
        for (int rank = 1; rank < PEERS; rank++)
            values[i] += self->all[rank].values[i];
        for (int rank = 1; rank < PEERS; rank++)
            self->all[rank].values[i] = values[i];
    }
    pthread_barrier_wait(self->barrier);
}

static void *open_as_peer(void *argument) {
    Peer *peer = argument;
    DataRequest request = {.train = true, .threads = 1, .peers = &peer->peers};
    Error *error = &peer->opened.error;
    Status own = data_open(&peer->opened.data, &peer->opened.config, &request, error);
    peer->status = peers_finish(&peer->peers, own, error);
    return NULL;
}

/* The second peer sees `other` in place of "set". With no `message`, all must succeed. */
static void check_peers(char *other, const char *message) {
    const Opened *alone = open_data((DataConfig){.train = "set"});
    Peer all[PEERS];
    pthread_t threads[PEERS];
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, PEERS);
    for (int rank = 0; rank < PEERS; rank++) {
        all[rank] = (Peer){{rank, PEERS, .sum = sum_over_threads},
                           all,
                           &barrier,
                           .opened.config.train = rank == 1 ? other : "set"};
        pthread_create(&threads[rank], NULL, open_as_peer, &all[rank]);
    }
    for (int rank = 0; rank < PEERS; rank++)
        pthread_join(threads[rank], NULL);
    for (int rank = 0; rank < PEERS; rank++) {
        Opened *opened = &all[rank].opened;
        assert_int_equal(all[rank].status, message ? STATUS_BAD_INPUT : STATUS_OK);
        if (message) {
            assert_contains(opened->error.message, message);
        } else {
            assert_int_equal(opened->data.train.fingerprint, alone->data.train.fingerprint);
            assert_memory_equal(opened->config.mean.values, alone->config.mean.values,
                                3 * sizeof(double));
            assert_memory_equal(opened->config.std.values, alone->config.std.values,
                                3 * sizeof(double));
        }
        data_close(&opened->data);
        numbers_free(&opened->config.mean);
        numbers_free(&opened->config.std);
    }
}

static void peers_reach_one_result_or_one_verdict(void **state) {
    (void)state;
    write_folder("set", 2, (Shape){8, 8, 3}); /* fewer than the peers */
    check_peers("set", NULL);
    write_folder("set", 12, (Shape){8, 8, 3});
    check_peers("set", NULL);
    check_peers("absent", "rank 1: cannot open the data absent");
    run_expecting(0, "cp -r set copy; : >copy/1/4.jpg");
    check_peers("copy", "/1/4.jpg");
    run_expecting(0, "rm copy/1/4.jpg");
    check_peers("copy", "this rank has  data.train: 11 examples");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(sets_larger_than_the_cache_load_the_same),
        scratch_test(the_fingerprint_follows_content_and_not_place),
        scratch_test(a_file_lost_during_training_fails_by_name),
        scratch_test(skimming_finds_counts_and_shape),
        scratch_test(peers_reach_one_result_or_one_verdict),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
