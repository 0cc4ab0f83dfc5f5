#include "runs.h"

#include "base/memory.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void write_tiny_config(void) {
    write_text("c.yaml", "model: {arch: resnet8, width: 0.25}\n"
                         "batch: {per_device: 2, devices: 4}\n"
                         "data.train: synthetic\n"
                         "data.synthetic: {examples: 48, size: 8, classes: 3}\n"
                         "optim.lr: 0.01\n"
                         "train.steps: 8\n"
                         "run: {dir: run, threads: 1, log_every: 3}\n");
}

void write_pixel_set(const uint8_t *pixels, const uint8_t *labels, int count) {
    uint8_t images[16 + UINT8_MAX] = {0, 0, 8, 3, 0, 0, 0, count, 0, 0, 0, 1, 0, 0, 0, 1};
    uint8_t classes[8 + UINT8_MAX] = {0, 0, 8, 1, 0, 0, 0, count};
    memcpy(images + 16, pixels, count);
    memcpy(classes + 8, labels, count);
    write_bytes(PIXEL_SET, images, 16 + count);
    write_bytes("pixels-labels-idx1-ubyte", classes, 8 + count);
}

double first_value(const char *path, const char *name) {
    Checkpoint checkpoint = read_weights(path);
    const Array *array = arrays_find(&checkpoint.sections[SECTION_PARAMETERS], name);
    if (!array)
        array = arrays_find(&checkpoint.sections[SECTION_BUFFERS], name);
    assert_non_null(array);
    double value = array_get(array, 0);
    checkpoint_free(&checkpoint);
    return value;
}

Checkpoint read_weights(const char *path) {
    Checkpoint checkpoint;
    Error error = {0};
    if (weights_read(&checkpoint, path, &error) != STATUS_OK)
        fail_msg("%s", error.message);
    return checkpoint;
}

double largest_difference(const Arrays *actual, const Arrays *expected) {
    assert_int_equal(actual->count, expected->count);
    double largest = 0;
    for (int t = 0; t < expected->count; t++) {
        const Array *wanted = &expected->items[t], *found = arrays_find(actual, wanted->name);
        if (!found || array_size(found) != array_size(wanted))
            fail_msg("%s is missing, or has another size", wanted->name);
        for (size_t i = 0; i < array_size(wanted); i++) /* reading has refused any NaN */
            largest = fmax(largest, fabs(array_get(found, i) - array_get(wanted, i)));
    }
    return largest;
}

double runs_difference(const char *dir, const char *other_dir) {
    Checkpoint pair[2];
    for (int i = 0; i < 2; i++) {
        char *path = format_text("%s/checkpoint.h5", i ? other_dir : dir);
        assert_int_equal(checkpoint_read(&pair[i], path, &(Error){0}), STATUS_OK);
        free(path);
    }
    assert_int_equal(pair[0].info.step, pair[1].info.step);
    double largest = 0;
    for (int s = 0; s < SECTION_COUNT; s++)
        largest = fmax(largest, largest_difference(&pair[0].sections[s], &pair[1].sections[s]));
    checkpoint_free(&pair[0]);
    checkpoint_free(&pair[1]);
    return largest;
}

json_t *read_json(const char *path) {
    char *text = read_bytes(path, NULL);
    json_t *json = parse_json(text);
    free(text);
    return json;
}

json_t *read_events(const char *dir, const char *kind) {
    char *path = format_text("%s/metrics.jsonl", dir), *text = read_bytes(path, NULL);
    json_t *events = json_array();
    for (char *line = strtok(text, "\n"); line; line = strtok(NULL, "\n")) {
        json_t *event = parse_json(line);
        json_object_del(event, "images_per_second");
        if (strcmp(json_string_value(json_object_get(event, "event")), kind) == 0)
            json_array_append(events, event);
        json_decref(event);
    }
    free(path);
    free(text);
    return events;
}
