#include "sample.h"

#include "base/memory.h"

#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

static void add(Arrays *arrays, const char *name, ElementType type, int rank, const int *shape) {
    Array array = array_create(name, type, rank, shape);
    for (size_t i = 0; i < array_size(&array); i++)
        array_set(&array, i, 10 * sin((double)i + arrays->count + 1));
    arrays_append(arrays, array);
}

Checkpoint sample_checkpoint(int step) {
    Checkpoint sample = {.format_version = CHECKPOINT_FORMAT_VERSION};
    CheckpointInfo *info = &sample.info;
    *info = (CheckpointInfo){.step = step,
                             .total_steps = 1000,
                             .epoch = step / 8.0,
                             .best_top1 = 62.5,
                             .config = format_text("model:\n  arch: resnet8\n"),
                             .input = {8, 6, 2},
                             .train_fingerprint = 0xfedcba98,
                             .val_fingerprint = 7};
    strings_append(&info->class_names, "cat");
    strings_append(&info->class_names, "Möwe, \"grau\"");
    for (int channel = 0; channel < 2; channel++) {
        numbers_append(&info->mean, 0.485 + channel);
        numbers_append(&info->std, 1.0 / (3 + channel));
    }
    Arrays *sections = sample.sections;
    add(&sections[SECTION_PARAMETERS], "conv1.weight", ELEMENT_F32, 4, (int[]){4, 2, 3, 3});
    add(&sections[SECTION_PARAMETERS], "fc.weight", ELEMENT_F32, 2, (int[]){2, 2100}); /* chunked */
    add(&sections[SECTION_BUFFERS], "bn1.num_batches_tracked", ELEMENT_I64, 0, NULL);
    add(&sections[SECTION_BUFFERS], "bn1.running_mean", ELEMENT_F64, 1, (int[]){4});
    for (int i = 0; i < 10; i++) { /* more than a group keeps in its header */
        char name[] = {(char)('a' + i), '\0'};
        add(&sections[SECTION_OPTIMIZER], name, ELEMENT_F32, 1, (int[]){2});
    }
    add(&sections[SECTION_EMA_PARAMETERS], "fc.bias", ELEMENT_F32, 1, (int[]){2});
    return sample;
}

void write_sample(const char *path, int step) {
    Checkpoint sample = sample_checkpoint(step);
    assert_int_equal(checkpoint_write(&sample, path, &(Error){0}), STATUS_OK);
    checkpoint_free(&sample);
}

bool same_array(const Array *a, const Array *b) {
    return a && b && a->type == b->type && a->rank == b->rank &&
           !memcmp(a->shape, b->shape, a->rank * sizeof *a->shape) &&
           !memcmp(a->data, b->data, array_bytes(a));
}

static bool same_numbers(const Numbers *a, const Numbers *b) {
    bool same = a->count == b->count;
    for (int i = 0; same && i < a->count; i++)
        same = a->values[i] == b->values[i];
    return same;
}

static bool same_info(const CheckpointInfo *a, const CheckpointInfo *b) {
    bool same =
        a->step == b->step && a->total_steps == b->total_steps && a->epoch == b->epoch &&
        a->best_top1 == b->best_top1 && !strcmp(a->config, b->config) &&
        !memcmp(&a->input, &b->input, sizeof a->input) && same_numbers(&a->mean, &b->mean) &&
        same_numbers(&a->std, &b->std) && a->train_fingerprint == b->train_fingerprint &&
        a->val_fingerprint == b->val_fingerprint && a->class_names.count == b->class_names.count;
    for (int i = 0; same && i < a->class_names.count; i++)
        same = !strcmp(a->class_names.items[i], b->class_names.items[i]);
    return same;
}

bool same_checkpoint(const Checkpoint *a, const Checkpoint *b) {
    bool same = a->format_version == b->format_version && same_info(&a->info, &b->info);
    for (int section = 0; same && section < SECTION_COUNT; section++) {
        const Arrays *ours = &a->sections[section], *theirs = &b->sections[section];
        same = ours->count == theirs->count;
        for (int i = 0; same && i < ours->count; i++)
            same = same_array(&ours->items[i], arrays_find(theirs, ours->items[i].name));
    }
    return same;
}

void assert_refused(ReadFile *read, const char *path, const char *cause) {
    Checkpoint checkpoint;
    Error error = {0};
    assert_int_equal(read(&checkpoint, path, &error), STATUS_BAD_INPUT);
    assert_contains(error.message, path);
    assert_contains(error.message, cause);
    checkpoint_free(&checkpoint);
}

int start_capture(void) {
    int original = dup(STDERR_FILENO), file = open("stderr", O_WRONLY | O_CREAT | O_TRUNC, 0666);
    dup2(file, STDERR_FILENO);
    close(file);
    return original;
}

char *end_capture(int capture) {
    dup2(capture, STDERR_FILENO);
    close(capture);
    return read_bytes("stderr", NULL);
}
