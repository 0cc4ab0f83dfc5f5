/* The input is the class names, then the records, which are read as one file and as CIFAR-100's
 * folder. Mutations seldom keep a whole number of records, so it is also tried cut to one. */
#include "fuzz.h"

#include <unistd.h>

void try_input(const uint8_t *bytes, size_t size) {
    Input input = {bytes, size}, names = input_take(&input);
    input_write(names, "batches.meta.txt");
    input_write(names, "fine_label_names.txt");
    input_write(input, "train.bin");
    try_data_set("train.bin");
    size_t record = size % 2 ? 3073 : 3074;
    require(truncate("train.bin", (off_t)(input.size / record * record)) == 0, "it can be cut");
    try_data_set(size % 2 ? "train.bin" : ".");
}
