#include "fuzz.h"

#include "base/arena.h"
#include "base/memory.h"
#include "data/data.h"
#include "data/decode/decode.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int accepted;

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    size_t mark = arena_mark();
    try_input(bytes, size);
    arena_release(mark);
    return 0;
}

Input input_take(Input *input) {
    static const char MARK[] = "<next>";
    const uint8_t *mark = memmem(input->bytes, input->size, MARK, strlen(MARK));
    Input part = {input->bytes, mark ? (size_t)(mark - input->bytes) : input->size};
    size_t used = part.size + (mark ? strlen(MARK) : 0);
    *input = (Input){input->bytes + used, input->size - used};
    return part;
}

void input_write(Input input, const char *path) {
    unlink(path); /* some file systems flush a file that is overwritten */
    FILE *file = fopen(path, "wb");
    require(file && fwrite(input.bytes, 1, input.size, file) == input.size && fclose(file) == 0,
            "the input can be written");
}

void require(bool holds, const char *promise) {
    if (holds)
        return;
    fprintf(stderr, "broken: %s\n", promise);
    abort();
}

bool is_accepted(Status status, const Error *error) {
    require(status == STATUS_OK || (status == STATUS_BAD_INPUT && *error->message),
            "a refusal has status 2 and a message");
    accepted += status == STATUS_OK;
    return status == STATUS_OK;
}

int accepted_count(void) {
    return accepted;
}

void try_image(Input file) {
    static const DataConfig CONFIGS[] = {{.background = BACKGROUND_WHITE}, {.keeps_indices = true}};
    input_write(file, "image");
    for (int i = 0; i < COUNT_OF(CONFIGS); i++) {
        Image image;
        Error error = {0};
        if (!is_accepted(image_file_read("image", &CONFIGS[i], &image, &error), &error))
            continue;
        require(shape_size(image.shape) > 0, "an image has pixels");
        /* AddressSanitizer checks that the samples are as many as the shape says. */
        (void)((volatile uint8_t *)image.samples)[image_bytes(&image) - 1];
        free(image.samples);
    }
}

void try_data_set(const char *path) {
    DataConfig config = {.train = (char *)path};
    Data data;
    Error error = {0};
    if (is_accepted(data_open(&data, &config, &(DataRequest){.train = true}, &error), &error)) {
        real *image = allocate(shape_size(data.shape), sizeof *image);
        Target target;
        int last = data.train.count - 1;
        Status status = data_load(&data, &data.train, &(Draw){0}, &last, 1, image, &target, &error);
        require(status == STATUS_OK, "a set that opens can be loaded");
        require(target.label >= 0 && target.label < data.classes, "a label is a class");
        for (size_t i = 0; i < shape_size(data.shape); i++)
            require(isfinite(image[i]), "pixels are finite");
        free(image);
    }
    data_close(&data);
    numbers_free(&config.mean);
    numbers_free(&config.std);
}
