/* What becomes of an image's alpha channel. */
#include "base/temporary.h"
#include "data/decode/decode.h"

#include <math.h>

enum { MOST_ROWS_COMPARED = 32 };

const char *background_names(int index) {
    static const char *const names[] = {"none", "black", "white"};
    return index < COUNT_OF(names) ? names[index] : NULL;
}

/* colour = colour · alpha + background · (1 − alpha) */
static void put_on_background(Image *image, bool is_premultiplied, Background background) {
    size_t colours = image->shape.channels - 1, size = shape_size(image->shape);
    double white = sample_white(image->type), paper = background == BACKGROUND_WHITE ? white : 0;
    for (size_t pixel = 0; pixel < size; pixel += colours + 1) {
        double alpha = image_value(image, pixel + colours) / white;
        for (size_t i = pixel; i < pixel + colours; i++)
            image_set_value(image, i,
                            image_value(image, i) * (is_premultiplied ? 1 : alpha) +
                                paper * (1 - alpha));
    }
}

static bool alpha_varies(const Image *image) {
    size_t sample = sample_bytes(image->type), pixel = sample * image->shape.channels;
    const char *samples = image->samples;
    for (size_t at = pixel - sample, end = image_bytes(image) - pixel; at < end; at += pixel)
        for (size_t byte = at; byte < at + sample; byte++)
            if (samples[byte] != samples[byte + pixel])
                return true;
    return false;
}

/* Something is lost if the opaque and the transparent parts have the same mean colour, as with
 * black strokes on transparent black. An object that is cut out on a plain background still shows
 * without alpha. */
static Dropped what_only_alpha_shows(const Image *image) {
    int channels = image->shape.channels, colours = channels - 1;
    size_t size = (size_t)image->shape.width * channels;
    TEMPORARY double *row = allocate(size + 2 * (size_t)channels, sizeof *row);
    double *opaque = row + size, *clear = opaque + channels; /* sums; the last is the weights' */
    double white = sample_white(image->type), least = 1, most = 0, contrast = 0, detail = 0;
    int step = divide_up(image->shape.height, MOST_ROWS_COMPARED);
    for (int y = step / 2; y < image->shape.height; y += step) {
        image_get_row(image, y, row);
        for (const double *pixel = row; pixel < row + size; pixel += channels) {
            double alpha = pixel[colours] / white;
            least = alpha < least ? alpha : least;
            most = alpha > most ? alpha : most;
            for (int c = 0; c < colours && pixel > row; c++)
                detail += fabs(pixel[c] - pixel[c - channels]) / colours;
            for (int c = 0; c < channels; c++) {
                opaque[c] += alpha * (c < colours ? pixel[c] : white);
                clear[c] += (1 - alpha) * (c < colours ? pixel[c] : white);
            }
        }
    }
    for (int c = 0; c < colours && most > least; c++)
        contrast = fmax(contrast, fabs(opaque[c] / opaque[colours] - clear[c] / clear[colours]));
    detail /= opaque[colours] + clear[colours]; /* between neighbours, with white as 1 */
    if (most - least <= 0.25 || contrast >= 0.05)
        return DROPPED_NOTHING;
    return detail < 0.01 ? DROPPED_SHAPE : DROPPED_OUTLINE;
}

static void remove_last_channel(Image *image) {
    size_t sample = sample_bytes(image->type), kept = sample * --image->shape.channels;
    const char *from = image->samples;
    for (char *to = image->samples, *end = to + image_bytes(image); to < end; from += sample)
        for (size_t byte = 0; byte < kept; byte++)
            *to++ = *from++;
}

void resolve_alpha(Decoded *decoded) {
    Image *image = &decoded->image;
    const DataConfig *config = decoded->config;
    if (decoded->alpha == ALPHA_NONE || config->channels == image->shape.channels)
        return;
    if (config->background != BACKGROUND_NONE)
        put_on_background(image, decoded->alpha == ALPHA_PREMULTIPLIED, config->background);
    else if ((decoded->dropped_alpha_varies = alpha_varies(image)))
        decoded->dropped =
            decoded->alpha_may_be_a_band ? DROPPED_BAND : what_only_alpha_shows(image);
    remove_last_channel(image);
}
