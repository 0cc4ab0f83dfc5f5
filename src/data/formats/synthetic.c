/* Seeded images that a small net learns in a few steps. A class is a tint and two stripe patterns,
 * along and across; an example shifts the stripes and adds noise. So flips and crops keep the
 * class, and norms that remove the tint still see the stripes. */
#include "core/memory.h"
#include "core/random.h"
#include "data/formats/format.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static Status open_synthetic(Source *source, const Probe *probe, Error *error) {
    (void)probe;
    const DataConfig *config = source->config;
    int size = config->synthetic.size, classes = config->synthetic.classes;
    if (image_shape_from(&source->example.shape, size, size, config->synthetic.channels, error)) {
        error_prefix(error, "data.synthetic");
        return STATUS_BAD_INPUT;
    }
    TRY(source_set_count(source, config->synthetic.examples, error));
    for (int i = 0; i < source->count; i++)
        TRY(source_set_label(source, i, i % classes, error));
    return STATUS_OK;
}

static double draw_around(Random *random, double centre, double reach) {
    return centre + reach * (2 * random_uniform(random) - 1);
}

static void draw_stripes(double *wave, int size, int kind, Random *random) {
    static const double cycles_per_pixel[] = {0.11, 0.42, 0.21, 0.32};
    double phase = random_uniform(random);
    for (int i = 0; i < size; i++)
        wave[i] = cos(2 * M_PI * (cycles_per_pixel[kind % 4] * i + phase));
}

static void draw_example(const Source *source, int index, uint8_t *samples) {
    int size = source->example.shape.width, channels = source->example.shape.channels;
    int label = source->labels[index];
    Random class = random_stream(0, "synthetic class", label, 0);
    Random random = random_stream(0, "synthetic example", source->validation, index);
    double *across = allocate(2 * (size_t)size, sizeof *across), *down = across + size;
    draw_stripes(across, size, label, &random);
    draw_stripes(down, size, label + label / 4, &random);
    for (int c = 0; c < channels; c++) {
        /* The reaches and strengths add up to less than 128, so no sample is clipped. */
        double tint = draw_around(&random, draw_around(&class, 128, 36), 8);
        double strength_across = draw_around(&class, 22, 8),
               strength_down = draw_around(&class, 22, 8);
        uint8_t *sample = samples + c;
        for (int y = 0; y < size; y++)
            for (int x = 0; x < size; x++, sample += channels)
                *sample = (uint8_t)draw_around(
                    &random, tint + strength_across * across[x] + strength_down * down[y], 23);
    }
    free(across);
}

static Status read_synthetic(Source *source, int first, int count, void *samples, Error *error) {
    (void)error;
    for (int i = 0; i < count; i++)
        draw_example(source, first + i, (uint8_t *)samples + i * image_bytes(&source->example));
    return STATUS_OK;
}

const Format synthetic_format = {NULL, open_synthetic, read_synthetic, NULL};
