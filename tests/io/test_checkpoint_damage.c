/* Damage anywhere in a checkpoint is detected or harmless. The test takes a sample of the places;
 * with DAMAGE_STRIDE=1 in the environment it tries every one. */
#include "sample.h"

#include <stdlib.h>
#include <string.h>

enum { USUAL_STRIDE = 101 };

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>

/* HDF5 leaks a header whose checksum is wrong. */
const char *__lsan_default_suppressions(void) {
    return "leak:libhdf5";
}
#endif

typedef struct {
    Checkpoint original;
    char *bytes;
    size_t size, stride;
    int detected, harmless;
} Trial;

static Trial start_trial(void) {
    const char *stride = getenv("DAMAGE_STRIDE");
    Trial trial = {.original = sample_checkpoint(5),
                   .stride = stride ? strtoul(stride, NULL, 10) : USUAL_STRIDE};
    write_sample("good.h5", 5);
    trial.bytes = read_bytes("good.h5", &trial.size);
    return trial;
}

static void try_file(Trial *trial, const char *bytes, size_t size) {
    write_bytes("damaged.h5", bytes, size);
    Checkpoint read;
    Error error = {0};
    /* weights_read forgives edits, so it must not take damage for one. */
    ReadFile *read_file = (trial->detected + trial->harmless) % 2 ? checkpoint_read : weights_read;
    Status status = read_file(&read, "damaged.h5", &error);
    if (status == STATUS_OK) {
        assert_true(same_checkpoint(&trial->original, &read));
        trial->harmless++;
    } else {
        assert_int_equal(status, STATUS_BAD_INPUT);
        assert_contains(error.message, "damaged.h5");
        trial->detected++;
    }
    checkpoint_free(&read);
}

static void end_trial(Trial *trial) {
    print_message("%zu bytes: %d detected, %d harmless\n", trial->size, trial->detected,
                  trial->harmless);
    assert_true(trial->detected > trial->harmless);
    checkpoint_free(&trial->original);
    free(trial->bytes);
}

static void flipped_bits(void **state) {
    (void)state;
    Trial trial = start_trial();
    for (size_t bit = 0; bit < 8 * trial.size; bit += trial.stride) {
        trial.bytes[bit / 8] ^= 1 << bit % 8;
        try_file(&trial, trial.bytes, trial.size);
        trial.bytes[bit / 8] ^= 1 << bit % 8;
    }
    end_trial(&trial);
}

static void zeroed_blocks(void **state) {
    (void)state;
    Trial trial = start_trial();
    char *copy = malloc(trial.size);
    for (size_t block = 8; block <= 4096; block *= 8)
        for (size_t start = 0; start < trial.size; start += block * (1 + trial.stride / block)) {
            memcpy(copy, trial.bytes, trial.size);
            memset(copy + start, 0, start + block < trial.size ? block : trial.size - start);
            try_file(&trial, copy, trial.size);
        }
    free(copy);
    end_trial(&trial);
}

static void truncations(void **state) {
    (void)state;
    Trial trial = start_trial();
    for (size_t lost = 1; lost <= trial.size; lost += trial.stride)
        try_file(&trial, trial.bytes, trial.size - lost);
    end_trial(&trial);
}

/* Zeros are valid under HDF5's Fletcher-32, so only the file's own checksum sees this. */
static void a_wholly_zeroed_chunk(void **state) {
    (void)state;
    Trial trial = start_trial();
    const Array *array = arrays_find(&trial.original.sections[SECTION_PARAMETERS], "fc.weight");
    char *chunk = memmem(trial.bytes, trial.size, array->data, array_bytes(array));
    assert_non_null(chunk);
    memset(chunk, 0, array_bytes(array) + sizeof(uint32_t));
    write_bytes("damaged.h5", trial.bytes, trial.size);
    assert_refused(checkpoint_read, "damaged.h5", "fails its checksum");
    checkpoint_free(&trial.original);
    free(trial.bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(flipped_bits),
        scratch_test(zeroed_blocks),
        scratch_test(truncations),
        scratch_test(a_wholly_zeroed_chunk),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
