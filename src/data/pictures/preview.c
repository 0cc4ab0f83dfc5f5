/* A sheet of training examples as the net gets them. */
#include "data/decode/decode.h"
#include "data/labels/class_names.h"
#include "data/labels/targets.h"
#include "data/output_kinds.h"
#include "data/pictures/picture.h"

#include <stb_easy_font.h>

enum { PAPER = 235 }; /* the grey of a sheet, in every release */
enum { MOST_ROWS = 24, COLUMNS = 12 };
enum { GAP = 4, SMALLEST_TILE = 64, LARGEST_TILE = 128, LARGEST_MASK_TILE = 256 };
enum { TEXT_SCALE = 2, TEXT_HEIGHT = 20, CAPTION_HEIGHT = GAP + TEXT_HEIGHT, CAPTION_WIDTH = 480 };
/* A masked example has three tiles: the image, its mask, and one over the other. */
enum { MASKED_EXAMPLES = 12, MASKED_IN_A_ROW = 2, VIEWS = 3, LEGEND_WIDTH = 190 };

/* A sheet has no note in it. It is known by the chunks that libpng's simple writer gives it, which
 * an editor would not keep, and by its margin of blank paper. */
static bool is_preview(const char *path) {
    enum { SECOND_CHUNK = 37, THIRD_CHUNK = 50 };
    FileHead head = file_head(path);
    SCOPED(image_free) Image sheet = {0};
    if (memcmp(head.bytes + SECOND_CHUNK, "sRGB", 4) != 0 ||
        memcmp(head.bytes + THIRD_CHUNK, "IDAT", 4) != 0 ||
        image_file_read(path, &(DataConfig){0}, &sheet, &(Error){0}) != STATUS_OK)
        return false;
    size_t row = image_bytes(&sheet) / sheet.shape.height;
    for (size_t i = 0; i < image_bytes(&sheet); i += i < row ? 1 : row) /* the top, then the left */
        if (((const uint8_t *)sheet.samples)[i] != PAPER)
            return false;
    return true;
}

const OutputKind PREVIEW_OUTPUT = {"a preview", is_preview};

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
    TEMPORARY real *input = allocate(shape_size(shape), sizeof *input);
    Target target = {0};
    Status status = data_load(data, set, draw, &position, 1, input, &target, error);
    SCOPED(image_free) Image whole = image_create((Shape){shape.height, shape.width, 3}, SAMPLE_U8);
    picture_draw_input(whole.samples, input, shape, data->config);
    *thumbnail =
        (Thumbnail){.picture = image_resize(&whole, height, width, INTERPOLATION_BILINEAR)};
    if (target.mask)
        thumbnail->labels = image_resize_nearest(
            &(Image){{target.height, target.width, 1}, SAMPLE_U16, target.mask}, height, width);
    targets_release(&target, 1);
    return status;
}

void thumbnail_free(Thumbnail *thumbnail) {
    free(thumbnail->picture.samples);
    free(thumbnail->labels.samples);
}

static Image blank_sheet(int height, int width) {
    Image sheet = image_create((Shape){height, width, 3}, SAMPLE_U8);
    memset(sheet.samples, PAPER, image_bytes(&sheet));
    return sheet;
}

/* Stretches `part` over a box that lies inside the sheet. */
static void paste(Image *sheet, const Image *part, Box box) {
    for (int y = 0; y < box.height; y++)
        for (int x = 0; x < box.width; x++)
            memcpy(pixel_at(sheet, box.top + y, box.left + x),
                   pixel_at(part, y * part->shape.height / box.height,
                            x * part->shape.width / box.width),
                   3);
}

/* Black letters, as far as they fit the width. The font has only ASCII, so accents are left off and
 * other letters become question marks. */
static void write_text(Image *sheet, int top, int left, int width, const char *text) {
    enum { LETTERS = 64 };
    char letters[LETTERS + 1] = "", *end = letters;
    for (const uint8_t *at = arena_keep(unicode_normalised(text, false));
         *at && end < letters + LETTERS; at++)
        if (*at >= ' ' && *at <= '~')
            *end++ = (char)*at;
        else if (*at >= 0xc0 && *at != 0xcc && *at != 0xcd) /* those two start an accent */
            *end++ = '?';
    float strokes[LETTERS * 12][4][4]; /* rectangles: x and y of each corner, from top left on */
    int count = stb_easy_font_print(0, 0, letters, NULL, strokes, sizeof strokes);
    for (int i = 0; i < count; i++)
        for (int y = (int)strokes[i][0][1] * TEXT_SCALE; y < (int)strokes[i][2][1] * TEXT_SCALE;
             y++)
            for (int x = (int)strokes[i][0][0] * TEXT_SCALE; x < (int)strokes[i][2][0] * TEXT_SCALE;
                 x++)
                if (x < width && y < TEXT_HEIGHT)
                    memset(pixel_at(sheet, top + y, left + x), 0, 3);
}

/* A mask takes the two places to the right of the box. */
static Status draw_example(Image *sheet, Box box, const Data *data, const Draw *draw, int position,
                           const Palette *palette, Error *error) {
    SCOPED(thumbnail_free) Thumbnail tile = {0};
    TRY(data_thumbnail(&tile, data, &data->train, draw, position, error));
    paste(sheet, &tile.picture, box);
    if (palette && tile.labels.samples) {
        SCOPED(image_free) Image mask = picture_of_labels(&tile.labels, palette);
        box.left += box.width + GAP;
        paste(sheet, &mask, box);
        picture_tint(&tile.picture, &tile.labels, palette);
        box.left += box.width + GAP;
        paste(sheet, &tile.picture, box);
    }
    return STATUS_OK;
}

static Status draw_by_class(Image *sheet, const Data *data, const Draw *draw, const Numbers *rows,
                            Error *error) {
    Shape tile = tile_shape(data, data->shape);
    bool has_numbers = data->config->task == TASK_REGRESS; /* each under its image */
    int row_height = CAPTION_HEIGHT + tile.height + GAP + has_numbers * CAPTION_HEIGHT;
    int across = (has_numbers ? LARGEST_TILE : tile.width) + GAP;
    int width = max_int(GAP + COLUMNS * across, CAPTION_WIDTH);
    *sheet = blank_sheet(rows->count * row_height, width);
    for (int row = 0; row < rows->count; row++) {
        int class = (int)rows->values[row], top = row * row_height;
        write_text(sheet, top + GAP, GAP, width - GAP, data->class_names.items[class]);
        for (int position = 0, drawn = 0; position < data->train.count && drawn < COLUMNS;
             position++) {
            int example = example_at(draw, position);
            if (!example_has_class(&data->train, example, class))
                continue;
            Box box = {top + CAPTION_HEIGHT, GAP + drawn++ * across, tile.height, tile.width};
            TRY(draw_example(sheet, box, data, draw, position, NULL, error));
            const double *numbers = targets_of(data->train.source, data->train.members[example]);
            if (has_numbers)
                write_text(sheet, box.top + box.height + GAP, box.left, LARGEST_TILE,
                           arena_text("%.4g", numbers[class]));
        }
    }
    return STATUS_OK;
}

static Status draw_with_masks(Image *sheet, const Data *data, const Draw *draw,
                              const Numbers *classes, Error *error) {
    enum { SWATCH = 16 };
    Shape tile = tile_shape(data, data->shape);
    int count = min_int(data->train.count, MASKED_EXAMPLES);
    int across = VIEWS * (tile.width + GAP) + 2 * GAP, down = tile.height + 2 * GAP;
    int width = max_int(MASKED_IN_A_ROW * across - GAP, CAPTION_WIDTH),
        columns = width / LEGEND_WIDTH;
    int top = GAP + divide_up(classes->count + 1, columns) * CAPTION_HEIGHT;
    *sheet = blank_sheet(top + divide_up(count, MASKED_IN_A_ROW) * down, width);
    Palette palette = palette_create(data->config, &data->class_names);
    arena_keep(palette.colours);
    for (int i = 0; i <= classes->count; i++) { /* the legend */
        uint16_t label = i < classes->count ? (int)classes->values[i] : IGNORED;
        Box box = {GAP + i / columns * CAPTION_HEIGHT, GAP + i % columns * LEGEND_WIDTH, SWATCH,
                   SWATCH};
        Image swatch =
            image_resize_nearest(&(Image){{1, 1, 1}, SAMPLE_U16, &label}, SWATCH, SWATCH);
        image_replace(&swatch, picture_of_labels(&swatch, &palette));
        paste(sheet, &swatch, box);
        image_free(&swatch);
        write_text(sheet, box.top, box.left + SWATCH + GAP, LEGEND_WIDTH - SWATCH - 3 * GAP,
                   label == IGNORED ? "(ignored)" : data->class_names.items[label]);
    }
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
    SCOPED(numbers_free) Numbers present = {0};
    for (int c = 0; c < data->classes; c++)
        if (data->train.class_sizes[c] > 0)
            numbers_append(&present, c);
    for (int row = 0, rows = min_int(present.count, MOST_ROWS); row < rows; row++)
        numbers_append(classes, present.values[share_start(present.count, row, rows)]);
    SCOPED(image_free) Image sheet = {0};
    TRY((data->config->segments ? draw_with_masks : draw_by_class)(&sheet, data, draw, classes,
                                                                   error));
    size_t size;
    void *bytes = arena_keep(picture_as_png(&sheet, &size));
    return bytes ? file_write(path, bytes, size, error)
                 : FAILED(error, "cannot write %s: out of memory", path);
}
