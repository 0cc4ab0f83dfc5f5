#include "data/index/scan.h"

#include <string.h>

#define FIND_EXTREMES(Type)                                                                     \
    do {                                                                                        \
        const Type *samples = image->samples;                                                   \
        Type low = samples[0], high = low;                                                      \
        _Pragma("omp simd reduction(min:low) reduction(max:high)") for (size_t i = 0; i < size; \
                                                                        i++) {                  \
            low = samples[i] < low ? samples[i] : low;                                          \
            high = samples[i] > high ? samples[i] : high;                                       \
        }                                                                                       \
        traits.low = (float)(low / sample_white(image->type));                                  \
        traits.high = (float)(high / sample_white(image->type));                                \
    } while (0)

Traits traits_of(const Image *image, Dropped dropped) {
    const uint8_t *bytes = image->samples;
    size_t size = shape_size(image->shape), length = image_bytes(image);
    size_t pixel = image->shape.channels * sample_bytes(image->type);
    Traits traits = {.low = 0, .high = 1, .dropped = dropped};
    traits.is_blank = length > pixel && memcmp(bytes, bytes + pixel, length - pixel) == 0;
    if (image->type == SAMPLE_U16)
        FIND_EXTREMES(uint16_t);
    else if (image->type == SAMPLE_F32)
        FIND_EXTREMES(float);
    else if (image->type == SAMPLE_F64)
        FIND_EXTREMES(double);
    return traits;
}
