/* A mask's file, as people have it: grey, with a palette or in colours. */
#include "base/memory.h"
#include "data/decode/decode.h"
#include "data/labels/masks/masks.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

Status mask_value_from(uint16_t *value, double number, Error *error) {
    if (number != floor(number) || number < LEAST_MASK_VALUE || number > UINT16_MAX)
        return BAD_INPUT(error,
                         "it holds %.9g, which is no class; a mask has whole numbers that count "
                         "from 0",
                         number);
    *value = (uint16_t)(int)number;
    return STATUS_OK;
}

/* Lossy compression is sure to keep an image exactly only if all its pixels are alike. */
static bool is_smeared(const Image *image) {
    const uint8_t *samples = image->samples;
    size_t pixel = image->shape.channels;
    return memcmp(samples, samples + pixel, image_bytes(image) - pixel) != 0;
}

int mask_value_of_colour(const ClassList *list, int colour) {
    int class = numbers_find(&list->colours, colour);
    if (class >= 0)
        return list->ids.count ? (uint16_t)(int)list->ids.values[class] : class;
    return numbers_find(&list->ignored_colours, colour) >= 0 ? IGNORED : UNKNOWN_COLOUR;
}

static Status refuse_colour(const ClassList *list, const double *rgb, int y, int x, Error *error) {
    return BAD_INPUT(error, "its colour %.0f %.0f %.0f, at row %d and column %d, is no class; %s",
                     rgb[0], rgb[1], rgb[2], y, x,
                     list->colours.count
                         ? "add it to data.classes, under the name `ignore` if it is to be left out"
                         : "for colour masks, give data.classes a file with a name, R, G and B on "
                           "each line");
}

/* Without colours in data.classes, three equal channels are grey. */
static Status read_row(uint16_t *values, const double *row, Shape shape, int y,
                       const ClassList *list, Error *error) {
    bool by_colour = shape.channels == 3 && list->colours.count;
    int colour = -1, label = UNKNOWN_COLOUR;
    for (int x = 0; x < shape.width; x++, row += shape.channels) {
        if (!by_colour && shape.channels == 3 && (row[0] != row[1] || row[0] != row[2]))
            return refuse_colour(list, row, y, x, error);
        if (!by_colour) {
            TRY(mask_value_from(&values[x], row[0], error));
            continue;
        }
        int own = (int)row[0] << 16 | (int)row[1] << 8 | (int)row[2];
        if (own != colour)
            label = mask_value_of_colour(list, colour = own);
        if (label == UNKNOWN_COLOUR)
            return refuse_colour(list, row, y, x, error);
        values[x] = label;
    }
    return STATUS_OK;
}

/* Replaces the image by one channel of whole values. */
static Status make_values(Image *image, const ClassList *list, Error *error) {
    Shape shape = image->shape;
    if (shape.channels == 1 && image->type <= SAMPLE_U16)
        return STATUS_OK;
    if (shape.channels != 1 && shape.channels != 3)
        return BAD_INPUT(error, "it has %d channels; save a mask with one, of class numbers",
                         shape.channels);
    if (shape.channels == 3 && image->type != SAMPLE_U8)
        return BAD_INPUT(error, "its colours have more than 8 bits; save it with 8, or as grey");
    Image values = image_create((Shape){shape.height, shape.width, 1}, SAMPLE_U16);
    double *row = allocate((size_t)shape.width * shape.channels, sizeof *row);
    Status status = STATUS_OK;
    for (int y = 0; y < shape.height && status == STATUS_OK; y++) {
        image_get_row(image, y, row);
        status = read_row((uint16_t *)values.samples + (size_t)y * shape.width, row, shape, y, list,
                          error);
    }
    free(row);
    image_replace(image, values);
    return status;
}

/* A program that shrinks PNG files gives a colour mask a palette in any order. So a mask goes by
 * its colours if data.classes has them all. Releases before 0.3 took the indices, if those agreed.
 */
static Status follow_colours(Image *indices, const char *path, DataConfig config,
                             const Source *masks, Error *error) {
    const ClassList *list = &masks->class_list;
    Image labels;
    config.keeps_indices = false;
    bool has_known_colours = image_file_read(path, &config, &labels, error) == STATUS_OK &&
                             labels.shape.channels == 3 &&
                             make_values(&labels, list, error) == STATUS_OK;
    if (has_known_colours && !source_is_as_stored(masks)) {
        image_replace(indices, labels);
        return STATUS_OK;
    }
    Status status = STATUS_OK;
    for (size_t i = 0; has_known_colours && i < shape_size(labels.shape) && !status; i++) {
        int index = mask_value_at(indices, i), label = mask_value_at(&labels, i);
        if (label != index && (label != IGNORED || index < list->names.count))
            status = BAD_INPUT(error, "its index %d has another class's colour", index);
    }
    free(labels.samples);
    return status;
}

/* A mask without an orientation of its own was drawn either on the upright photo or on its stored
 * pixels. Only a quarter turn of an oblong photo shows which. */
static Status lay_on_image(Decoded *mask, const Source *images, int index, Error *error) {
    Shape upright = images->facts[index].shape, own = mask->image.shape;
    int turn = images->turns[index];
    if (!images->config->exif_orientation && orientation_turns(mask->orientation) &&
        !orientation_turns(turn))
        return BAD_INPUT(error,
                         "a TIFF is always turned by its orientation, but its image %s is not; set "
                         "data.exif_orientation=true, or save the mask without one",
                         images->files.items[index]);
    if (orientation_turns(turn) && !orientation_turns(mask->orientation)) {
        bool fits_stored = turn >= 5 ? own.height == upright.width && own.width == upright.height
                                     : same_size(own, upright);
        if (fits_stored && same_size(own, upright) && images->config->exif_orientation)
            return BAD_INPUT(error,
                             "its image %s is turned by an EXIF orientation, and the mask does not "
                             "show whether it was drawn before or after that; set "
                             "data.exif_orientation=false if it lies on the stored pixels, or else "
                             "save the image upright",
                             images->files.items[index]);
        if (fits_stored)
            image_turn_upright(&mask->image, turn);
    }
    if (!same_size(mask->image.shape, upright))
        return BAD_INPUT(error,
                         "it is %d wide and %d high, but its image %s is %d wide and %d high; give "
                         "a mask the size of its image",
                         own.width, own.height, images->files.items[index], upright.width,
                         upright.height);
    return STATUS_OK;
}

static Status read_mask(Decoded *decoded, const Source *masks, int index, Error *error) {
    const Source *images = masks->images;
    const char *path = masks->files.items[index];
    if (access(path, F_OK) != 0)
        return BAD_INPUT(error, "this mask of %s is missing; add it, or remove the image",
                         images->files.items[index]);
    DataConfig config = {.exif_orientation = masks->config->exif_orientation,
                         .keeps_indices = true};
    TRY(image_file_decode(path, &config, decoded, error));
    if (decoded->lossy && (decoded->is_jpeg || !source_is_as_stored(masks)) &&
        is_smeared(&decoded->image))
        return BAD_INPUT(error,
                         "it is a %s, whose compression has smeared its values; save the "
                         "masks as PNG, from their originals",
                         decoded->lossy);
    if (decoded->holds_indices && masks->class_list.colours.count)
        TRY(follow_colours(&decoded->image, path, config, masks, error));
    TRY(make_values(&decoded->image, &masks->class_list, error));
    bool knows_image = images->turns && images->facts[index].shape.channels;
    return knows_image ? lay_on_image(decoded, images, index, error) : STATUS_OK;
}

Status mask_file_read(const Source *masks, int index, Image *mask, Error *error) {
    Decoded decoded = {0};
    Status status = read_mask(&decoded, masks, index, error);
    if (status != STATUS_OK)
        image_free(&decoded.image);
    *mask = decoded.image;
    return status;
}
