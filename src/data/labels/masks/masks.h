/* From a mask's file to its labels. A mask is read as values of 8 or 16 bits, as they are stored,
 * and cached so. What they mean is settled once all have been seen. */
#pragma once

#include "data/formats/source.h"

enum { MASK_VALUES = 1 << 16, MAX_MASK_CLASSES = 4096, UNKNOWN_COLOUR = -1 };

/* files.c. The mask lies on its upright image, and a colour mask gives class ids or IGNORED.
 * After a failure there are no samples, and the message leaves it to the caller to name the file.
 */
Status mask_file_read(const Source *masks, int index, Image *mask, Error *error);
/* The id of the class with this colour, IGNORED or UNKNOWN_COLOUR. */
int mask_value_of_colour(const ClassList *list, int colour);
/* Fails unless the number is whole and fits 16 bits. */
Status mask_value_from(uint16_t *value, double number, Error *error);

static inline int mask_value_at(const Image *mask, size_t pixel) {
    return mask->type == SAMPLE_U8 ? ((const uint8_t *)mask->samples)[pixel]
                                   : ((const uint16_t *)mask->samples)[pixel];
}

/* palettes.c. Fails unless an index has one meaning in all the masks and in those that the model
 * was trained on. Sets data->palette. Every peer calls it. */
Status masks_check_palettes(Data *data, const ClassList *list, Peers *peers, Error *error);

/* values.c. After the scan: decides data.ignore_label and the classes, as far as the request and
 * the config leave them open, and fails if a value is no class. Every peer calls it. */
Status masks_settle(Data *data, DataConfig *config, const DataRequest *request, Error *error);
/* An example's labels at the mask's own size, in 16 bits. The caller frees the samples. */
Status mask_labels(Image *labels, const Data *data, const Dataset *set, int example, Error *error);
/* mistakes.c. Puts the name of the first mask with this value before the message. Returns
 * STATUS_BAD_INPUT. */
Status masks_blame_value(const Data *data, const Dataset *set, int value, Error *error);
