/* The input is a BMP file. */
#include "fuzz.h"

#include "data/image.h"

#include <math.h>
#include <string.h>

/* A few bytes of run lengths can make a valid image so large that it uses up the fuzzer's time. */
static bool is_slow(const uint8_t *bytes, size_t size) {
    enum { WIDTH_AT = 18, COMPRESSION_AT = 30, RLE_8 = 1, RLE_4 = 2, MANY_PIXELS = 1 << 16 };
    if (size <= COMPRESSION_AT ||
        (bytes[COMPRESSION_AT] != RLE_8 && bytes[COMPRESSION_AT] != RLE_4))
        return false;
    int32_t sides[2];
    memcpy(sides, bytes + WIDTH_AT, sizeof sides);
    double pixels = fabs((double)sides[0] * sides[1]);
    return pixels > MANY_PIXELS && pixels <= MAX_IMAGE_PIXELS;
}

void try_input(const uint8_t *bytes, size_t size) {
    if (size >= 2 && memcmp(bytes, "BM", 2) == 0 && !is_slow(bytes, size))
        try_image((Input){bytes, size});
}
