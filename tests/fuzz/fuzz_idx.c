/* The input is an images file, then a labels file. Either may be gzipped. */
#include "fuzz.h"

void try_input(const uint8_t *bytes, size_t size) {
    Input input = {bytes, size};
    input_write(input_take(&input), "t-images-idx3-ubyte");
    input_write(input, "t-labels-idx1-ubyte");
    try_data_set("t-images-idx3-ubyte");
}
