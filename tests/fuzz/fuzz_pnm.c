/* The input is a PBM, PGM or PPM file. */
#include "fuzz.h"

void try_input(const uint8_t *bytes, size_t size) {
    if (size >= 1 && bytes[0] == 'P') /* other formats have other decoders */
        try_image((Input){bytes, size});
}
