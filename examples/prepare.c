#include "prepare.h"

#include <err.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <jpeglib.h> /* after stdio.h, which it needs */

#include <jerror.h> /* after jpeglib.h, whose settings decide which messages exist */
#include <libexif/exif-data.h>

typedef struct {
    int height, width, channels;
    unsigned char *samples; /* H×W×C */
} Image;

static void *zeros(size_t count, size_t size) {
    void *memory = count && size ? calloc(count, size) : NULL;
    if (!memory)
        errx(1, "cannot allocate %zu × %zu bytes", count, size);
    return memory;
}

static Image black_image(int height, int width, int channels) {
    return (Image){height, width, channels, zeros((size_t)height * width, channels)};
}

static unsigned char *pixel(Image image, int y, int x) {
    return image.samples + ((size_t)y * image.width + x) * image.channels;
}

static void give_up(j_common_ptr jpeg) {
    char cause[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, cause);
    errx(2, "%s: %s; give a whole JPEG file in grey or RGB", (char *)jpeg->client_data, cause);
}

/* libjpeg only warns of a file that is cut short, and makes the missing pixels up. */
static void hear_message(j_common_ptr jpeg, int level) {
    int code = jpeg->err->msg_code;
    if (level < 0 && (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER ||
                      code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC))
        give_up(jpeg);
}

static Image read_jpeg(const char *path, int channels) {
    FILE *file = fopen(path, "rb");
    if (!file)
        err(2, "%s", path);
    struct jpeg_error_mgr errors;
    struct jpeg_decompress_struct jpeg = {.err = jpeg_std_error(&errors),
                                          .client_data = (void *)path};
    errors.error_exit = give_up;
    errors.emit_message = hear_message;
    jpeg_create_decompress(&jpeg);
    jpeg_stdio_src(&jpeg, file);
    jpeg_read_header(&jpeg, TRUE);
    if (channels != 3 && (channels != 1 || jpeg.num_components != 1))
        errx(2, "%s has %d channels, but the model takes %d; convert the image", path,
             jpeg.num_components, channels);
    jpeg.out_color_space = channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_start_decompress(&jpeg);
    Image image = black_image(jpeg.output_height, jpeg.output_width, channels);
    for (int y = 0; y < image.height; y++)
        jpeg_read_scanlines(&jpeg, &(JSAMPROW){pixel(image, y, 0)}, 1);
    jpeg_destroy_decompress(&jpeg);
    fclose(file);
    return image;
}

static int read_orientation(const char *path) {
    ExifData *exif = exif_data_new_from_file(path);
    if (!exif)
        return 1;
    ExifEntry *entry = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
    int orientation = entry && entry->format == EXIF_FORMAT_SHORT && entry->size >= 2
                          ? exif_get_short(entry->data, exif_data_get_byte_order(exif))
                          : 1;
    exif_data_unref(exif);
    return orientation;
}

/* From here on, a function that returns an image frees the one that it was given.
 * Orientations 2 to 8 are the ways to mirror the columns and the rows, and then swap them. */
static Image turn_upright(Image image, int orientation) {
    if (orientation < 2 || orientation > 8)
        return image;
    bool swaps = orientation >= 5;
    bool mirrors_x = orientation == 2 || orientation == 3 || orientation >= 7;
    bool mirrors_y = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
    Image out = black_image(swaps ? image.width : image.height, swaps ? image.height : image.width,
                            image.channels);
    for (int y = 0; y < image.height; y++)
        for (int x = 0; x < image.width; x++)
            memcpy(swaps ? pixel(out, x, y) : pixel(out, y, x),
                   pixel(image, mirrors_y ? image.height - 1 - y : y,
                         mirrors_x ? image.width - 1 - x : x),
                   image.channels);
    free(image.samples);
    return out;
}

/* A triangle, or Keys' cubic with a = −0.5. */
static double filter(double x, bool cubic) {
    if (!cubic)
        return fmax(1 - x, 0);
    return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5 : 0;
}

/* Pillow's antialiased resize of one axis, whose weights have 22 binary places. */
static Image resize_axis(Image image, bool down, int size, bool cubic) {
    int inputs = down ? image.height : image.width, lines = down ? image.width : image.height;
    Image out = black_image(down ? size : lines, down ? lines : size, image.channels);
    double scale = (double)inputs / size, stretch = fmax(scale, 1);
    double radius = (cubic ? 2 : 1) * stretch, *weights = zeros(inputs, sizeof *weights);
    for (int i = 0; i < size; i++) {
        double centre = (i + 0.5) * scale, total = 0;
        int first = fmax(centre - radius + 0.5, 0), end = fmin(centre + radius + 0.5, inputs);
        for (int k = first; k < end; k++)
            total += weights[k] = filter(fabs(k - centre + 0.5) / stretch, cubic);
        for (int k = first; k < end; k++)
            weights[k] = round(weights[k] / total * 0x1p22) * 0x1p-22;
        for (int line = 0; line < lines; line++)
            for (int c = 0; c < image.channels; c++) {
                double sum = 0.5;
                for (int k = first; k < end; k++)
                    sum += weights[k] * (down ? pixel(image, k, line) : pixel(image, line, k))[c];
                (down ? pixel(out, i, line) : pixel(out, line, i))[c] = fmin(fmax(sum, 0), 255);
            }
    }
    free(weights);
    free(image.samples);
    return out;
}

static Image resize(Image image, json_t *size, bool cubic) {
    int height, width;
    if (json_is_integer(size)) { /* the short side */
        double side = json_number_value(size), shortest = fmin(image.height, image.width);
        height = side * image.height / shortest;
        width = side * image.width / shortest;
    } else if (json_unpack(size, "[ii]", &height, &width) != 0)
        return image;
    /* The order of the axes shows in the rounding. */
    if (image.height > height && image.height - height > 2 * (image.width - width))
        return resize_axis(resize_axis(image, true, height, cubic), false, width, cubic);
    return resize_axis(resize_axis(image, false, width, cubic), true, height, cubic);
}

static int half_margin(int margin, bool to_even) {
    return margin > 0 && to_even ? (int)nearbyint(margin / 2.0) : margin / 2;
}

/* The centre, padded with black if the image is too small. */
static Image crop(Image image, json_t *size, bool to_even) {
    int height, width;
    if (json_is_integer(size))
        height = width = json_integer_value(size);
    else if (json_unpack(size, "[ii]", &height, &width) != 0)
        return image;
    int top = half_margin(image.height - height, to_even);
    int left = half_margin(image.width - width, to_even);
    Image out = black_image(height, width, image.channels);
    for (int y = top; y < top + height; y++)
        for (int x = left; x < left + width; x++)
            if (y >= 0 && y < image.height && x >= 0 && x < image.width)
                memcpy(pixel(out, y - top, x - left), pixel(image, y, x), image.channels);
    free(image.samples);
    return out;
}

static bool says(const json_t *step, const char *key, const char *word) {
    const char *value = json_string_value(json_object_get(step, key));
    return value && strcmp(value, word) == 0;
}

Input prepare(const char *path, const Preparation *how) {
    Image image = read_jpeg(path, json_array_size(how->mean));
    if (json_is_true(how->exif_orientation))
        image = turn_upright(image, read_orientation(path));
    size_t i;
    json_t *step;
    json_array_foreach (how->steps, i, step) {
        bool cubic = says(step, "interpolation", "bicubic");
        image = resize(image, json_object_get(step, "resize"), cubic);
        image = crop(image, json_object_get(step, "size"), says(step, "crop_rounding", "even"));
    }
    size_t pixels = (size_t)image.height * image.width;
    float *values = zeros(pixels * image.channels, sizeof *values);
    for (int c = 0; c < image.channels; c++) {
        double mean = json_number_value(json_array_get(how->mean, c));
        double std = json_number_value(json_array_get(how->std, c));
        for (i = 0; i < pixels; i++)
            values[c * pixels + i] = (image.samples[i * image.channels + c] / 255.0 - mean) / std;
    }
    free(image.samples);
    return (Input){image.channels, image.height, image.width, values};
}
