/* Seeded images that a small net learns in a few steps. A class is a tint and two stripe patterns,
 * along and across; an example shifts the stripes and adds noise. So flips and crops keep the
 * class, and norms that remove the tint still see the stripes. For segmentation, a box in each
 * image shows a second class. */
#include "core/random.h"
#include "data/formats/source.h"
#include "data/labels/class_names.h"

#include <math.h>

typedef struct {
    Box box;
    int label;
} Patch;

/* The whole image, and the box in it. */
static Patch patch_of(const Source *source, int index, bool is_inner) {
    Shape shape = source->example.shape;
    int classes = source->config->synthetic.classes;
    if (!is_inner)
        return (Patch){{0, 0, shape.height, shape.width}, index % classes};
    Random random = random_stream(0, "synthetic box", source->validation, index);
    Box box = {.height = divide_up(2 * shape.height, 3), .width = divide_up(2 * shape.width, 3)};
    box.top = random_below(&random, shape.height - box.height + 1);
    box.left = random_below(&random, shape.width - box.width + 1);
    return (Patch){box, random_below(&random, classes)};
}

static void draw_mask(const Source *masks, Patch patch, uint16_t *mask) {
    for (int y = patch.box.top; y < patch.box.top + patch.box.height; y++)
        for (int x = patch.box.left; x < patch.box.left + patch.box.width; x++)
            mask[(size_t)y * masks->example.shape.width + x] = patch.label;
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

static void draw_patch(const Source *source, int index, Patch patch, uint8_t *samples) {
    size_t width = source->example.shape.width;
    int channels = source->example.shape.channels, label = patch.label;
    Box box = patch.box;
    Random class = random_stream(0, "synthetic class", label, 0);
    Random random = random_stream(0, "synthetic example", source->validation, index);
    TEMPORARY double *across = allocate((size_t)box.width + box.height, sizeof *across);
    double *down = across + box.width;
    draw_stripes(across, box.width, label, &random);
    draw_stripes(down, box.height, label + label / 4, &random);
    for (int c = 0; c < channels; c++) {
        /* The reaches and strengths add up to less than 128, so no sample is clipped. */
        double tint = draw_around(&random, draw_around(&class, 128, 36), 8);
        double strength_across = draw_around(&class, 22, 8);
        double strength_down = draw_around(&class, 22, 8);
        for (int y = 0; y < box.height; y++)
            for (int x = 0; x < box.width; x++)
                samples[((box.top + y) * width + box.left + x) * channels + c] =
                    (uint8_t)draw_around(
                        &random, tint + strength_across * across[x] + strength_down * down[y], 23);
    }
}

/* Reads the images, and the source of their masks too. */
static Status read_synthetic(Source *source, int first, int count, void *samples, Error *error) {
    (void)error;
    uint8_t *image = samples;
    for (int i = first; i < first + count; i++, image += image_bytes(&source->example))
        for (int is_inner = 0; is_inner <= source->config->segments; is_inner++)
            if (source->images)
                draw_mask(source, patch_of(source, i, is_inner), (void *)image);
            else
                draw_patch(source, i, patch_of(source, i, is_inner), image);
    return STATUS_OK;
}

static Status open_synthetic(Source *source, const Probe *probe, Error *error) {
    const DataConfig *config = source->config;
    Shape size = shape_cropped((Shape){0, 0, 1}, config->synthetic.size);
    TRY(within("data.synthetic",
               image_shape_from(&source->example.shape, size.height, size.width,
                                config->synthetic.channels, error),
               error));
    TRY(source_set_count(source, config->synthetic.examples, error));
    if (probe->wants_masks) {
        source_add_masks(source, &synthetic_format)->example = (Image){size, SAMPLE_U16, NULL};
        class_names_pad(&source->class_names, config->synthetic.classes);
    }
    for (int i = 0; i < source->count && !config->segments; i++)
        source->labels[i] = patch_of(source, i, false).label;
    return STATUS_OK;
}

const Format synthetic_format = {NULL, open_synthetic, read_synthetic, NULL};
