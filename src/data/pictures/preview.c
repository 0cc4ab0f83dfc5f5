#include "data/pictures/preview.h"

#include "base/arena.h"
#include "base/memory.h"
#include "data/labels/class_groups.h"
#include "io/files.h"

#include <stdlib.h>
#include <string.h>

enum { COLUMNS = 12, GAP = 4, SMALLEST_TILE = 64, LARGEST_TILE = 128, LARGEST_MASK_TILE = 256 };
enum { CAPTION_HEIGHT = GAP + PICTURE_TEXT_HEIGHT, CAPTION_WIDTH = 480 };
/* A masked example has three tiles: the image, its mask, and one over the other. */
enum { MASKED_EXAMPLES = 12, MASKED_IN_A_ROW = 2, VIEWS = 3, LEGEND_WIDTH = 190 };

/* A small image is enlarged by a whole factor, and a large one shrunk. */
static Shape tile_shape(const Data *data, Shape image) {
    int longest = max_int(image.height, image.width);
    int largest = data->config->segments ? LARGEST_MASK_TILE : LARGEST_TILE;
    double scale =
        longest > largest ? (double)largest / longest : divide_up(SMALLEST_TILE, longest);
    return (Shape){max_int((int)(image.height * scale), 1), max_int((int)(image.width * scale), 1),
                   3};
}

Status data_thumbnail(Thumbnail *thumbnail, const Data *data, const Dataset *set, const Draw *draw,
                      int position, Error *error) {
    Shape shape = data_shape_at(data, set, draw, position), tile = tile_shape(data, shape);
    int height = min_int(tile.height, shape.height), width = min_int(tile.width, shape.width);
    real *input = allocate(shape_size(shape), sizeof *input);
    Target target = {0};
    Status status = data_load(data, set, draw, &position, 1, input, &target, error);
    Image whole = picture_of_input(input, shape, data->config);
    *thumbnail =
        (Thumbnail){.picture = image_resize(&whole, height, width, INTERPOLATION_BILINEAR)};
    if (target.mask)
        thumbnail->labels = image_resize_nearest(
            &(Image){{target.height, target.width, 1}, SAMPLE_U16, target.mask}, height, width);
    targets_release(&target, 1);
    free(whole.samples);
    free(input);
    return status;
}

void thumbnail_free(Thumbnail *thumbnail) {
    free(thumbnail->picture.samples);
    free(thumbnail->labels.samples);
}

static Image blank_sheet(int height, int width) {
    Image sheet = image_create((Shape){height, width, 3}, SAMPLE_U8);
    memset(sheet.samples, PREVIEW_PAPER, image_bytes(&sheet));
    return sheet;
}

/* A mask takes the two places to the right of the box. */
static Status draw_example(Image *sheet, Box box, const Data *data, const Draw *draw, int position,
                           const Palette *palette, Error *error) {
    SCOPED(thumbnail_free) Thumbnail tile = {0};
    TRY(data_thumbnail(&tile, data, &data->train, draw, position, error));
    picture_paste(sheet, &tile.picture, box);
    if (palette && tile.labels.samples) {
        Image mask = picture_of_labels(&tile.labels, palette);
        box.left += box.width + GAP;
        picture_paste(sheet, &mask, box);
        free(mask.samples);
        picture_tint(&tile.picture, &tile.labels, palette);
        box.left += box.width + GAP;
        picture_paste(sheet, &tile.picture, box);
    }
    return STATUS_OK;
}

static Status write_png(const Image *sheet, const char *path, Error *error) {
    size_t size;
    void *bytes = arena_keep(picture_as_png(sheet, &size));
    return bytes ? file_write(path, bytes, size, error)
                 : FAILED(error, "cannot write %s: out of memory", path);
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

static void choose_classes(Numbers *chosen, const Data *data) {
    Numbers present = {0};
    for (int c = 0; c < data->classes; c++)
        if (data->train.class_sizes[c] > 0)
            numbers_append(&present, c);
    int count = min_int(present.count, PREVIEW_ROWS);
    for (int row = 0; row < count; row++)
        numbers_append(chosen, present.values[share_start(present.count, row, count)]);
    numbers_free(&present);
}

static Status draw_by_class(Image *sheet, const Data *data, const Draw *draw, const Numbers *rows,
                            Error *error) {
    SCOPED(class_groups_free) ClassGroups groups = group_positions(&data->train, draw);
    Shape tile = tile_shape(data, data->shape);
    int row_height = CAPTION_HEIGHT + tile.height + GAP;
    int width = max_int(GAP + COLUMNS * (tile.width + GAP), CAPTION_WIDTH);
    *sheet = blank_sheet(rows->count * row_height, width);
    for (int row = 0; row < rows->count; row++) {
        int class = (int)rows->values[row], first = groups.start[class];
        picture_write_text(sheet,
                           (Box){row * row_height + GAP, GAP, PICTURE_TEXT_HEIGHT, width - GAP},
                           data->class_names.items[class]);
        for (int i = 0; i < min_int(groups.start[class + 1] - first, COLUMNS); i++) {
            Box box = {row * row_height + CAPTION_HEIGHT, GAP + i * (tile.width + GAP), tile.height,
                       tile.width};
            TRY(draw_example(sheet, box, data, draw, groups.examples[first + i], NULL, error));
        }
    }
    return STATUS_OK;
}

static void draw_legend_entry(Image *sheet, int place, int label, const char *name,
                              const Palette *palette) {
    enum { SWATCH = 16 };
    int columns = sheet->shape.width / LEGEND_WIDTH;
    Box box = {GAP + place / columns * CAPTION_HEIGHT, GAP + place % columns * LEGEND_WIDTH, SWATCH,
               SWATCH};
    uint16_t labels[SWATCH * SWATCH];
    for (int i = 0; i < COUNT_OF(labels); i++)
        labels[i] = label;
    Image swatch = picture_of_labels(&(Image){{SWATCH, SWATCH, 1}, SAMPLE_U16, labels}, palette);
    picture_paste(sheet, &swatch, box);
    free(swatch.samples);
    picture_write_text(sheet,
                       (Box){box.top, box.left + SWATCH + GAP, PICTURE_TEXT_HEIGHT,
                             LEGEND_WIDTH - SWATCH - 3 * GAP},
                       name);
}

static Status draw_with_masks(Image *sheet, const Data *data, const Draw *draw,
                              const Numbers *classes, Error *error) {
    Shape tile = tile_shape(data, data->shape);
    int count = min_int(data->train.count, MASKED_EXAMPLES);
    int across = VIEWS * (tile.width + GAP) + 2 * GAP, down = tile.height + 2 * GAP;
    int width = max_int(MASKED_IN_A_ROW * across - GAP, CAPTION_WIDTH);
    int top = GAP + divide_up(classes->count + 1, width / LEGEND_WIDTH) * CAPTION_HEIGHT;
    *sheet = blank_sheet(top + divide_up(count, MASKED_IN_A_ROW) * down, width);
    Palette palette = palette_create(data->config, &data->class_names);
    for (int i = 0; i < classes->count; i++) {
        int class = (int)classes->values[i];
        draw_legend_entry(sheet, i, class, data->class_names.items[class], &palette);
    }
    draw_legend_entry(sheet, classes->count, IGNORED, "(ignored)", &palette);
    arena_keep(palette.colours);
    for (int i = 0; i < count; i++) {
        Box box = {top + i / MASKED_IN_A_ROW * down, GAP + i % MASKED_IN_A_ROW * across,
                   tile.height, tile.width};
        TRY(draw_example(sheet, box, data, draw, i, &palette, error));
    }
    return STATUS_OK;
}

Status data_preview(const Data *data, const Draw *draw, const char *path, Numbers *classes,
                    Error *error) {
    if (data->shape.height == 1 && data->shape.width == 1)
        return BAD_INPUT(error, "%s holds vectors, not images, so there is nothing to draw",
                         data->config->train);
    choose_classes(classes, data);
    SCOPED(image_free) Image sheet = {0};
    TRY((data->config->segments ? draw_with_masks : draw_by_class)(&sheet, data, draw, classes,
                                                                   error));
    return write_png(&sheet, path, error);
}
