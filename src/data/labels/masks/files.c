/* A mask's file, as people have it: grey, with a palette or in colours. */
#include "data/decode/decode.h"
#include "data/labels/class_names.h"
#include "data/labels/masks/masks.h"

#include <math.h>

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
    size_t pixel = image->shape.channels;
    return memcmp(image->samples, (char *)image->samples + pixel, image_bytes(image) - pixel) != 0;
}

/* A lossy mask in black and white still shows which of the two each pixel was. */
static bool restore_black_and_white(Image *image) {
    enum { QUARTER = 64 };
    uint8_t *samples = image->samples;
    size_t quarters[4] = {0};
    for (size_t i = 0; i < image_bytes(image); i++) {
        quarters[samples[i] / QUARTER]++;
        samples[i] = samples[i] < 2 * QUARTER ? 0 : WHITE;
    }
    return quarters[3] > 4 * (quarters[1] + quarters[2]);
}

int mask_value_of_colour(const ClassList *list, int colour) {
    int class = numbers_find(&list->colours, colour);
    if (class >= 0)
        return list->ids.count ? (uint16_t)(int)list->ids.values[class] : class;
    return numbers_find(&list->ignored_colours, colour) >= 0 ? IGNORED : UNKNOWN_COLOUR;
}

/* Without colours in data.classes, three equal channels are grey. */
static Status read_colours(uint16_t *values, const Image *image, const Source *masks,
                           Error *error) {
    const ClassList *list = &masks->class_list;
    const uint8_t *rgb = image->samples;
    for (int p = 0, width = image->shape.width; p < image->shape.height * width; p++, rgb += 3) {
        int value = p && memcmp(rgb, rgb - 3, 3) == 0 ? values[p - 1]
                    : list->colours.count
                        ? mask_value_of_colour(list, rgb[0] << 16 | rgb[1] << 8 | rgb[2])
                    : rgb[0] == rgb[1] && rgb[0] == rgb[2] ? rgb[0]
                    : masks->config->foreground.is_nonzero ? 1
                                                           : UNKNOWN_COLOUR;
        if (value == UNKNOWN_COLOUR)
            return BAD_INPUT(
                error, "its colour %d %d %d, at row %d and column %d, is no class; %s", rgb[0],
                rgb[1], rgb[2], p / width, p % width,
                list->colours.count
                    ? "add it to data.classes, under the name `ignore` if it is to be left out"
                    : "for colour masks, give data.classes a file with a name, R, G and B on each "
                      "line");
        values[p] = value;
    }
    return STATUS_OK;
}

/* Replaces the image by one channel of whole values. */
static Status make_values(Image *image, const Source *masks, Error *error) {
    Shape shape = image->shape;
    if (shape.channels == 1 && image->type <= SAMPLE_U16)
        return STATUS_OK;
    if (shape.channels != 1 && shape.channels != 3)
        return BAD_INPUT(error, "it has %d channels; save a mask with one, of class numbers",
                         shape.channels);
    if (shape.channels == 3 && image->type != SAMPLE_U8)
        return BAD_INPUT(error, "its colours have more than 8 bits; save it with 8, or as grey");
    Image values = image_create((Shape){shape.height, shape.width, 1}, SAMPLE_U16);
    Status status =
        shape.channels == 3 ? read_colours(values.samples, image, masks, error) : STATUS_OK;
    for (size_t p = 0; shape.channels == 1 && p < shape_size(shape) && status == STATUS_OK; p++)
        status = mask_value_from((uint16_t *)values.samples + p, image_value(image, p), error);
    image_replace(image, values);
    return status;
}

/* A program that shrinks PNG files gives a colour mask a palette in any order. So a mask goes by
 * its colours if data.classes has them all. Before 0.3 it went by its indices, if those agreed. */
static Status follow_colours(Image *indices, const char *path, const Source *masks, Error *error) {
    const ClassList *list = &masks->class_list;
    DataConfig config = {.exif_orientation = masks->config->exif_orientation};
    SCOPED(image_free) Image labels = {0};
    if (image_file_read(path, &config, &labels, error) || labels.shape.channels != 3 ||
        make_values(&labels, masks, error))
        return STATUS_OK;
    if (!source_is_as_stored(masks))
        image_replace(indices, image_convert(&labels, 1, SAMPLE_U16));
    for (size_t i = 0; source_is_as_stored(masks) && i < shape_size(labels.shape); i++) {
        int index = mask_value_at(indices, i), label = mask_value_at(&labels, i);
        if (label != index && (label != IGNORED || index < list->names.count))
            return BAD_INPUT(error, "its index %d has another class's colour", index);
    }
    return STATUS_OK;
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

Status mask_file_read(const Source *masks, int index, Image *mask, Error *error) {
    *mask = (Image){0};
    const Source *images = masks->images;
    const char *path = masks->files.items[index];
    if (label_matches(path, "*.@(json|xml|txt)"))
        return BAD_INPUT(error, "it may hold polygons or run lengths; draw them into a PNG mask");
    if (!folder_has_file("", path))
        return BAD_INPUT(error, "this mask of %s is missing; add it, or remove the image",
                         images->files.items[index]);
    DataConfig config = {.exif_orientation = masks->config->exif_orientation,
                         .keeps_indices = true};
    if (text_ends_with(path, ".gif") && source_is_as_stored(masks) &&
        masks->config->skip_unreadable)
        return BAD_INPUT(error, "the run began with a release that read no GIF");
    SCOPED(decoded_free) Decoded decoded = {0};
    TRY(image_file_decode(path, &config, &decoded, error));
    if (decoded.lossy && (strcmp(decoded.lossy, "JPEG") == 0 || !source_is_as_stored(masks)) &&
        is_smeared(&decoded.image) &&
        !(masks->config->foreground.is_nonzero && restore_black_and_white(&decoded.image)))
        return BAD_INPUT(error,
                         "it is a %s, whose compression has smeared its values; save the "
                         "masks as PNG, from their originals. If they are black and white, "
                         "data.foreground=nonzero reads them",
                         decoded.lossy);
    if (decoded.dropped_alpha_varies && !source_is_as_stored(masks) &&
        decoded.image.type == SAMPLE_U8 && !is_smeared(&decoded.image))
        return BAD_INPUT(error, "its mask is in the alpha channel, and its colours are all alike; "
                                "save that channel as a grey PNG");
    if (decoded.holds_indices && masks->class_list.colours.count)
        TRY(follow_colours(&decoded.image, path, masks, error));
    Status status = make_values(&decoded.image, masks, error);
    TRY(decoded.dropped_alpha_varies
            ? within("a mask in the alpha channel is not read", status, error)
            : status);
    if (images->turns && images->facts[index].shape.channels)
        TRY(lay_on_image(&decoded, images, index, error));
    *mask = decoded.image;
    decoded.image.samples = NULL;
    return STATUS_OK;
}
