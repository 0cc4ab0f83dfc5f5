/* The input is a file, or else a JSON header and then the tensors' bytes: mutations seldom keep a
 * header's length right, so in that form it is worked out here. */
#include "fuzz.h"

#include "base/memory.h"
#include "io/weights/checkpoint.h"

#include <stdlib.h>
#include <string.h>

static void write_with_length(Input header, Input tensors) {
    uint64_t length = header.size;
    size_t size = sizeof length + header.size + tensors.size;
    uint8_t *file = allocate(size, 1);
    memcpy(mempcpy(mempcpy(file, &length, sizeof length), header.bytes, header.size), tensors.bytes,
           tensors.size);
    input_write((Input){file, size}, "w.safetensors");
    free(file);
}

void try_input(const uint8_t *bytes, size_t size) {
    Input input = {bytes, size}, header = input_take(&input);
    if (header.size < size)
        write_with_length(header, input);
    else
        input_write(header, "w.safetensors");
    Checkpoint weights;
    Error error = {0};
    if (is_accepted(weights_read(&weights, "w.safetensors", &error), &error)) {
        const Arrays *tensors = &weights.sections[SECTION_PARAMETERS];
        for (int i = 0; i < tensors->count; i++)
            require(array_is_finite(&tensors->items[i]), "weights are finite");
    }
    checkpoint_free(&weights);
}
