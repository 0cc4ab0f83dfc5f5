/* The count of each value in a set's masks, and the mistakes that show in it. */
#pragma once

#include "data/labels/masks/masks.h"

enum { WHITE = UINT8_MAX };

/* How many masks have other values than 0 and 255, or only those; and how many of each have 255. */
enum { LABELLED, LABELLED_WITH_WHITE, BARE, BARE_WITH_WHITE, MASK_KINDS };
enum { TALLY_SIZE = MASK_VALUES + MASK_KINDS };

/* How many pixels of a set's masks have each value. */
typedef struct {
    Dataset *set;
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
Status tally_count(Tally *tally, const Data *data, const DataRequest *request, Error *error);
bool tally_is_label(Tally tally, int value); /* it occurs, and is not ignored */
Summary tally_summary(Tally tally);
/* The position of a mask's value among ids, which may be negative; or −1. */
int mask_value_find(const Numbers *ids, int value);

/* mistakes.c. Whether 255 is ignored only because that is usual, though people also draw in white.
 */
bool white_is_in_doubt(Tally tally);
Status masks_check_white(const Data *data, Tally tally, Error *error);
Status masks_refuse_value(const Data *data, Tally tally, int value, int classes, Error *error);
Status masks_refuse_shades(const Data *data, Tally tally, Error *error);
/* Counts the classes up to the highest value, unless the values do not look like class numbers. */
Status masks_derive_classes(int *classes, const Data *data, Tally tally, AuditPurpose purpose,
                            Error *error);
