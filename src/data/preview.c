#include "data/preview.h"

#include "core/memory.h"
#include "data/class_groups.h"
#include "data/class_names.h"
#include "data/transforms/geometry.h"
#include "io/files.h"

#include <math.h>
#include <png.h>
#include <stdlib.h>
#include <string.h>

#include <stb_easy_font.h>

enum { COLUMNS = 12, GAP = 4, SMALLEST_TILE = 64, LARGEST_TILE = 128 };
enum { TEXT_SCALE = 2, CAPTION_HEIGHT = 24, CAPTION_LETTERS = 64, CAPTION_WIDTH = 480 };
enum { PAPER = 235 };

/* Undoes the normalisation if its values are those of pixels from 0 to 1, so that colours look
 * natural. Other data is drawn with 0 as grey and ±2.5 as white and black. Either way, what reaches
 * the net on the wrong scale comes out flat. */
static double brightness(const DataConfig *config, int channel, double value) {
    double mean = config->mean.values[channel % config->mean.count];
    double std = config->std.values[channel % config->std.count];
    bool is_natural = mean >= 0 && mean <= 1 && std >= 0.05 && std <= 1;
    return fmin(fmax(is_natural ? value * std + mean : 0.5 + value / 5, 0), 1);
}

/* The first three channels are red, green and blue. A single one is grey. */
static Image as_colours(const Data *data, const real *input) {
    Shape shape = data->shape;
    Image image = image_create((Shape){shape.height, shape.width, 3}, SAMPLE_U8);
    uint8_t *samples = image.samples;
    for (size_t i = 0; i < shape_size(image.shape); i++) {
        int channel = min_int((int)(i % 3), shape.channels - 1);
        samples[i] = (uint8_t)lround(
            UINT8_MAX * brightness(data->config, channel, input[i / 3 * shape.channels + channel]));
    }
    return image;
}

/* A small image is enlarged by a whole factor, and a large one shrunk. */
static Shape tile_shape(Shape image) {
    int longest = max_int(image.height, image.width);
    double scale =
        longest > LARGEST_TILE ? (double)LARGEST_TILE / longest : divide_up(SMALLEST_TILE, longest);
    return (Shape){max_int((int)(image.height * scale), 1), max_int((int)(image.width * scale), 1),
                   3};
}

static uint8_t *pixel_at(const Image *image, int y, int x) {
    return (uint8_t *)image->samples + 3 * ((size_t)y * image->shape.width + x);
}

Status data_thumbnail(Image *thumbnail, const Data *data, const Dataset *set, const Draw *draw,
                      int position, Error *error) {
    real *input = allocate(shape_size(data->shape), sizeof *input);
    Status status = data_load(data, set, draw, &position, 1, input, &(Target){0}, error);
    Image colours = as_colours(data, input);
    Shape tile = tile_shape(data->shape);
    *thumbnail = image_resize(&colours, min_int(tile.height, data->shape.height),
                              min_int(tile.width, data->shape.width), INTERPOLATION_BILINEAR);
    free(colours.samples);
    free(input);
    return status;
}

static Status draw_example(Image *sheet, Box box, const Data *data, const Draw *draw, int position,
                           Error *error) {
    Image tile;
    Status status = data_thumbnail(&tile, data, &data->train, draw, position, error);
    for (int y = 0; y < box.height; y++)
        for (int x = 0; x < box.width; x++)
            memcpy(pixel_at(sheet, box.top + y, box.left + x),
                   pixel_at(&tile, y * tile.shape.height / box.height,
                            x * tile.shape.width / box.width),
                   3);
    free(tile.samples);
    return status;
}

/* The font has only ASCII, so accents are left off and other letters become question marks. */
static void spell_in_ascii(char letters[CAPTION_LETTERS + 1], const char *text) {
    char *decomposed = unicode_normalised(text, false);
    int count = 0;
    for (const uint8_t *at = (uint8_t *)decomposed; *at && count < CAPTION_LETTERS; at++)
        if (*at >= ' ' && *at <= '~')
            letters[count++] = (char)*at;
        else if (*at >= 0xc0 && *at != 0xcc && *at != 0xcd) /* those two start an accent */
            letters[count++] = '?';
    letters[count] = '\0';
    free(decomposed);
}

/* stb_easy_font gives each stroke of a text as a rectangle's corners, clockwise from top left. */
static void draw_caption(Image *sheet, int top, const char *text) {
    struct {
        float x, y, unused[2];
    } strokes[CAPTION_LETTERS * 12][4];
    char letters[CAPTION_LETTERS + 1];
    spell_in_ascii(letters, text);
    int count = stb_easy_font_print(0, 0, letters, NULL, strokes, sizeof strokes);
    for (int i = 0; i < count; i++)
        for (int y = (int)strokes[i][0].y * TEXT_SCALE; y < (int)strokes[i][2].y * TEXT_SCALE; y++)
            for (int x = (int)strokes[i][0].x * TEXT_SCALE; x < (int)strokes[i][2].x * TEXT_SCALE;
                 x++)
                if (GAP + x < sheet->shape.width && GAP + y < CAPTION_HEIGHT)
                    memset(pixel_at(sheet, top + GAP + y, GAP + x), 0, 3);
}

void *picture_as_png(const Image *picture, size_t *size) {
    png_image png = {.version = PNG_IMAGE_VERSION,
                     .format = PNG_FORMAT_RGB,
                     .height = picture->shape.height,
                     .width = picture->shape.width};
    *size = PNG_IMAGE_PNG_SIZE_MAX(png);
    void *bytes = allocate(*size, 1);
    if (png_image_write_to_memory(&png, bytes, size, false, picture->samples, 0, NULL))
        return bytes;
    free(bytes);
    return NULL;
}

static Status write_png(const Image *sheet, const char *path, Error *error) {
    size_t size;
    void *bytes = picture_as_png(sheet, &size);
    Status status = bytes ? file_write(path, bytes, size, error)
                          : FAILED(error, "cannot write %s: out of memory", path);
    free(bytes);
    return status;
}

/* The epoch's positions, grouped by the class of their examples. */
static ClassGroups group_positions(const Dataset *set, const Draw *draw) {
    int *labels = allocate(set->count, sizeof *labels);
    for (int i = 0; i < set->count; i++)
        labels[i] = set->labels[draw->order ? draw->order[i] : i];
    ClassGroups groups = class_groups_create(labels, set->count);
    free(labels);
    return groups;
}

static void choose_rows(Numbers *rows, const ClassGroups *groups) {
    Numbers present = {0};
    for (int c = 0; c < groups->classes; c++)
        if (groups->start[c + 1] > groups->start[c])
            numbers_append(&present, c);
    int count = min_int(present.count, PREVIEW_ROWS);
    for (int row = 0; row < count; row++)
        numbers_append(rows, present.values[share_start(present.count, row, count)]);
    numbers_free(&present);
}

Status data_preview(const Data *data, const Draw *draw, const char *path, Numbers *rows,
                    Error *error) {
    if (data->shape.height == 1 && data->shape.width == 1)
        return BAD_INPUT(error, "%s holds vectors, not images, so there is nothing to draw",
                         data->config->train);
    ClassGroups groups = group_positions(&data->train, draw);
    choose_rows(rows, &groups);
    Shape tile = tile_shape(data->shape);
    int row_height = CAPTION_HEIGHT + tile.height + GAP;
    int width = max_int(GAP + COLUMNS * (tile.width + GAP), CAPTION_WIDTH);
    Image sheet = image_create((Shape){rows->count * row_height, width, 3}, SAMPLE_U8);
    memset(sheet.samples, PAPER, image_bytes(&sheet));
    Status status = STATUS_OK;
    for (int row = 0; row < rows->count; row++) {
        int class = (int)rows->values[row], first = groups.start[class];
        draw_caption(&sheet, row * row_height, data->class_names.items[class]);
        for (int i = 0; i < min_int(groups.start[class + 1] - first, COLUMNS) && !status; i++) {
            Box box = {row * row_height + CAPTION_HEIGHT, GAP + i * (tile.width + GAP), tile.height,
                       tile.width};
            status = draw_example(&sheet, box, data, draw, groups.examples[first + i], error);
        }
    }
    if (status == STATUS_OK)
        status = write_png(&sheet, path, error);
    free(sheet.samples);
    class_groups_free(&groups);
    return status;
}
