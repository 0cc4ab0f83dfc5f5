/* Runs a target on the files that are named by absolute paths, without libFuzzer. */
#include "fuzz.h"

#include "support/support.h"

#include <stdlib.h>

int main(int argc, char **argv) {
    void *scratch;
    require(enter_scratch(&scratch) == 0, "there is a scratch folder");
    for (int i = 1; i < argc; i++) {
        size_t size;
        char *bytes = read_bytes(argv[i], &size);
        LLVMFuzzerTestOneInput((const uint8_t *)bytes, size);
        free(bytes);
    }
    require(accepted_count() > 0, "some seed is valid");
    return leave_scratch(&scratch);
}
