/* What a reader of one data format fills in, and the functions that help it. To add a format, write
 * its reader in this folder and give it a row in ../source.c. */
#pragma once

#include "data/image.h"

#include <stdio.h>

enum { MAX_EXAMPLES = 100000000, MAX_LABELS = 100000 };

/* What a format is recognised by. */
typedef struct {
    const char *path;
    bool is_folder, is_text;
    uint64_t size;
    unsigned char head[512]; /* zeros past the end of the file */
} Probe;

typedef struct {
    bool (*recognises)(const Probe *probe);
    /* Fills in the labels, any class names, and either `files` or `example`. */
    Status (*open)(Source *source, const Probe *probe, Error *error);
    /* For arrays: `count` consecutive examples, one after the other. One thread calls at a time. */
    Status (*read)(Source *source, int first, int count, void *samples, Error *error);
    void (*close)(void *state); /* NULL: free() */
} Format;

extern const Format synthetic_format, hdf5_format, idx_format, cifar_format, folder_format,
    list_format;

/* What the scan learned of an example. */
typedef struct {
    Shape shape; /* zero if it was not read, or could not be */
    int32_t type;
    uint32_t checksum;
} Facts;

struct Source {
    const Format *format;
    const DataConfig *config;
    const char *path;
    bool validation; /* `synthetic` and CIFAR's folder hold a set for either use */

    int count;
    int *labels;         /* [count] */
    Strings class_names; /* empty if the classes are only numbered */
    Strings files;       /* a source is a file for each example, */
    Image example;       /* or one array of examples with this shape and type */
    int chunk;           /* examples that the array stores together, or 0 */
    bool slow_to_seek;   /* it reads well only in order */
    void *state;         /* the format's own */

    Facts *facts;  /* [count], after the scan */
    Image *cached; /* [count], see cache.h */
    FILE *spool;   /* a plain copy of an array that is too large to cache and slow to seek in */
};

/* If not, a reader may leave every label 0. */
static inline bool source_needs_labels(const Source *source) {
    return !(source->validation && source->config->ignore_val_labels);
}

/* Puts the name of an example before the message, and returns STATUS_BAD_INPUT. */
Status source_blame(const Source *source, int index, Error *error);

/* Checks a header's count and makes room for the labels. */
Status source_set_count(Source *source, uint64_t count, Error *error);
Status source_set_label(Source *source, int index, double label, Error *error);
/* sizes: N × H × W × C, N × H × W, or N × F for vectors. */
Status source_set_example(Source *source, int rank, const uint64_t *sizes, SampleType type,
                          Error *error);
