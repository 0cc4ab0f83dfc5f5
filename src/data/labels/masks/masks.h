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

/* values.c. After the scan: decides data.ignore_label and the classes, as far as the request and
 * the config leave them open, and fails if a value is no class. Every peer calls it. */
Status masks_settle(Data *data, DataConfig *config, const DataRequest *request, Error *error);
/* An example's labels at the mask's own size, in 16 bits. The caller frees the samples. */
Status mask_labels(Image *labels, const Data *data, const Dataset *set, int example, Error *error);
/* tally.c. The name of the first mask with this value, for a message. */
const char *mask_with_value(const Data *data, const Dataset *set, int value);

enum { WHITE = UINT8_MAX };

/* How many masks have other values than 0 and 255, or only those; and how many of each have 255. */
enum { LABELLED, LABELLED_WITH_WHITE, BARE, BARE_WITH_WHITE, MASK_KINDS };
enum { TALLY_SIZE = MASK_VALUES + MASK_KINDS };

typedef struct {
    int32_t colour, index; /* the colour is or'ed with HAS_COLOUR, or 0 if there is no such use */
    int32_t example;       /* the validation set's come after the training set's */
} PaletteUse;

/* Two colours of each index, one that data.classes lacks, and one that it gives another index. */
enum { PALETTE_USES = 2 * PALETTE_INDICES + 2 };

/* All that takes a pass over the masks, which is why a run's index keeps it. */
typedef struct MaskCensus {
    uint64_t seal, is_recalled;
    struct {
        double pixels[2][TALLY_SIZE]; /* of the training and the validation set */
        PaletteUse uses[PALETTE_USES];
    } found;
} MaskCensus;

/* How many pixels of a set's masks have each value. */
typedef struct {
    Data *data;
    Dataset *set;
    Source *masks;  /* the set's */
    double *pixels; /* [MASK_VALUES], and then the [MASK_KINDS] */
    bool is_sample; /* of a few masks only */
} Tally;

/* What the labels of a set come to. */
typedef struct {
    int values, highest;
    bool is_binary;     /* only 0 and 255 */
    double all, others; /* pixels; and those with another label than these two */
} Summary;

/* tally.c. Every peer calls the first. */
Status tally_count(Tally *tally, const DataRequest *request, Error *error);
bool tally_is_label(Tally tally, int value); /* it occurs, and is not ignored */
Summary tally_summary(Tally tally);
/* The position of a mask's value among ids, which may be negative; or −1. */
int mask_value_find(const Numbers *ids, int value);

/* These two refuse masks in which an ignored 255 looks like a class. */
Status masks_check_white(Tally tally, Error *error);
Status masks_check_spacing(Tally tally, Error *error);
Status masks_refuse_value(Tally tally, int value, int classes, Error *error);
/* Counts the classes up to the highest value, unless the values do not look like class numbers. */
Status masks_derive_classes(int *classes, Tally tally, AuditPurpose purpose, Error *error);

/* palettes.c. Fails unless an index has one meaning in all the masks and in those that the model
 * was trained on. Sets data->palette. Every peer calls it. */
Status masks_check_palettes(Tally tally, Peers *peers, Error *error);
