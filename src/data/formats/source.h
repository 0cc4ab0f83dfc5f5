/* Labelled examples in any format. To add a format, write its reader in this folder, with the
 * functions at the end of this header, and give it a row in source.c. */
#pragma once

#include "base/log.h"
#include "base/temporary.h"
#include "base/text.h"
#include "data/formats/archive.h"
#include "data/image.h"
#include "data/labels/masks/class_list.h"
#include "data/transforms/geometry.h"
#include "io/files.h"

#include <string.h>

enum { MAX_EXAMPLES = 100000000, MAX_LABELS = 100000 };

/* What a format is recognised by. */
typedef struct {
    const char *path;
    bool is_folder, is_text, wants_masks;
    uint64_t size;
    Strings archives;        /* all that a folder has in place of images */
    unsigned char head[512]; /* zeros past the end of the file */
} Probe;

typedef struct {
    bool (*recognises)(const Probe *probe);
    /* Fills in the labels, any class names, and either `files` or `example`. */
    Status (*open)(Source *source, const Probe *probe, Error *error);
    /* For arrays: `count` consecutive examples, one after the other. One thread calls at a time. */
    Status (*read)(Source *source, int first, int count, void *samples, Error *error);
    void (*close)(void *state); /* closes the files that it has open; may be NULL */
} Format;

extern const Format synthetic_format, hdf5_format, idx_format, cifar_format, tar_format,
    mask_folder_format, folder_format, list_format;
/* Fails, and says what to do, for a kind of file that Cohort knows but does not read. */
Status refuse_foreign(const Probe *probe, bool validation, Error *error);

/* The config's keys that say what to read of a list or an HDF5 file, for one of the two sets. */
typedef struct {
    const char *prefix; /* "data." or "data.val_", for messages */
    const char *images, *masks, *folder;
    Strings labels, split;
    /* The validation set borrows the training set's keys, but only where they fit its file. */
    bool borrows_images, borrows_labels;
} Selection;

Selection select_keys(const DataConfig *config, bool validation);

static inline bool names_splits(const Selection *keys) {
    return keys->split.count && !splits_are_all(&keys->split);
}

/* What the scan learned of an example. The fingerprint is made of these bytes. */
typedef struct {
    Shape shape; /* zero if it was not read, or could not be */
    int32_t type;
    uint32_t checksum;
} Facts;

/* What else the scan notes of an example, for the audit. */
typedef struct {
    float low, high;   /* its extreme values, with white as 1; not measured for 8 bits */
    uint8_t is_blank;  /* all its pixels are alike */
    uint8_t dropped;   /* a Dropped */
    uint8_t unused[2]; /* ranks exchange whole words */
} Traits;

struct Source {
    const Format *format;
    const DataConfig *config;
    const char *path;
    bool validation; /* `synthetic` and CIFAR's folder hold a set for either use */
    Selection keys;

    int count;
    int *labels;         /* [count] */
    Strings class_names; /* the texts that `labels` index; empty if the labels are numbers */
    int *typed_labels;   /* [count] if each label was a text: a copy that is never renumbered */
    Image targets;       /* count × 1 × columns, where the labels are tags or numbers */
    bool numbered_otherwise_by_0_1; /* that version would have given the labels other classes */
    Strings groups;                 /* [count] the cells of a list's column of groups, or empty */
    const char *group_column;       /* the value of data.group_by that gives the groups */
    Strings files;                  /* a source is a file for each example, */
    Image example;                  /* or one array of examples with this shape and type */
    int chunk;                      /* examples that the array stores together, or 0 */
    bool slow_to_seek;              /* it reads well only in order */
    bool is_fitted;                 /* pack has scaled or cropped its images */
    void *state;                    /* the format's own, from allocate() */

    Archives archives;  /* that hold its files */
    bool borrows_files; /* their paths are the members' own, or lie in `paths` */
    char *paths;

    /* Where the labels are masks, those are a source of their own, of one-channel images. */
    Source *masks;
    uint8_t *turns;        /* [count] the EXIF orientation that each image was turned by */
    Source *images;        /* these four are set in the source of the masks */
    ClassList class_list;  /* data.classes */
    OptionalLabel ignored; /* the data.ignore_label that `pack` was given */
    uint16_t *value_class; /* [MASK_VALUES] the label that each value of a mask stands for */

    Facts *facts;                /* [count], after the scan */
    struct Identity *identities; /* [count], after the scan; masks have none */
    Traits *traits;              /* [count], after the scan; masks have none */
    struct Shelf *cached;        /* see cache.c; NULL: nothing is cached */
    FILE *spool; /* a plain copy of an array that is too large to cache and slow to seek in */

    const char *index;    /* the request's */
    bool is_unlike_index; /* something had to be found from the data */
    Peers *peers;         /* with which it shares memory, or NULL */
    void **shared;        /* what it holds of that memory */
    int shared_count;
};

/* The request's peers all call it. Call source_close whatever it returns. */
Status source_open(Source **opened, const char *path, bool validation, const DataConfig *config,
                   const DataRequest *request, Error *error);
void source_close(Source *source);
/* Any thread may call this. The image is the caller's, and has finite values. */
Status source_read(Source *source, int index, Image *image, Error *error);
/* An array's `read`, which is tried again after a passing failure. */
Status source_read_array(Source *source, int first, int count, void *samples, Error *error);
Facts facts_of(const Image *image);

/* One copy for each host; see index/shared.c. Every peer calls those that return a status. */
Status source_join_peers(Source *source, Peers *peers, Error *error);
/* Zeroed memory that the host shares, or else NULL. */
Status source_map(Source *source, void **memory, size_t size, Error *error);
/* `variable` is the address of a pointer. It gets the bytes that it points to in the host's first
 * peer, or zeros if it is NULL there, in shared memory if there is any. */
Status source_share(Source *source, void *variable, size_t size, Error *error);
bool source_shares(const Source *source, const void *memory);
void source_release(const Source *source, void *memory); /* frees either kind */

/* The steps that the cache takes for a source. */
static inline Fit source_fit(const Source *source) {
    return fit_for(source->config, source->validation);
}

/* If not, a reader may leave every label 0. */
static inline bool source_needs_labels(const Source *source) {
    return !(source->validation && source->config->ignore_val_labels);
}

/* Whether a run of an earlier release began on it, and so is spared the refusals added since. */
static inline bool source_is_as_stored(const Source *source) {
    const DataConfig *config = source->config;
    return legacy(config->began_with)->accepts_doubtful_data &&
           !(source->validation ? config->anew.val : config->anew.train);
}

/* Puts the name of an example before the message, and returns STATUS_BAD_INPUT. */
Status source_blame(const Source *source, int index, Error *error);
/* return BAD_EXAMPLE(source, index, error, "its label …"); */
#define BAD_EXAMPLE(source, index, error, ...) \
    (error_set(error, __VA_ARGS__), source_blame(source, index, error), STATUS_BAD_INPUT)

/* Passes a status on, and puts "CONTEXT: " before the message of a failure. */
static inline Status within(const char *context, Status status, Error *error) {
    if (status != STATUS_OK)
        error_prefix(error, "%s", context);
    return status;
}

/* Checks a header's count and makes room for the labels. */
Status source_set_count(Source *source, uint64_t count, Error *error);
/* Sets the labels and class names from a text for each example, once the count is set. */
void source_set_texts(Source *source, const Strings *texts);
/* Sets an example's tags, numbers or one-hot label. The caller names the example in a failure. */
Status source_set_values(Source *source, int index, const double *values, int count, Error *error);
/* Once the count is set. Returns the source of the masks, whose `files` or `example` are to be
 * filled in. `format` reads an array, and is NULL for files. */
Source *source_add_masks(Source *source, const Format *format);
/* sizes: N × H × W × C, N × H × W, or N × F for vectors. */
Status source_set_example(Source *source, int rank, const uint64_t *sizes, SampleType type,
                          Error *error);

/* The paths of what folders hold, without what file managers and editors leave. */
typedef struct {
    Strings folders, images;
    int others;       /* files that are not images */
    Strings archives; /* those of them that are named like tars, or other containers of images */
} Listing;

/* Both append, and need listing_free whatever they return. The first takes one folder, in byte
 * order; the second all that is below it, with the images in torchvision's order. */
Status folder_list(const char *path, Listing *listing, Error *error);
Status folder_list_all(const char *path, Listing *listing, Error *error);
void listing_free(Listing *listing);
/* A folder's images, without any masks. The keys for data.val choose their folder and splits. */
Status mask_folder_images(Listing *all, const char *path, DataConfig config, Error *error);
/* In the arena. Empty if the folder has images at any depth. */
Strings archives_in_place_of_images(const char *folder);
/* The deepest folder in a source's one tar that holds all of its images. */
const char *archives_image_folder(const Source *source);
bool is_litter(const char *path); /* whether any part of it is hidden, or left by such a tool */
int compare_paths(const void *first, const void *second); /* torchvision's order, for qsort */
void warn_of_tars(const Listing *listing); /* that have no unpacked folder beside them */
/* Tells the user of those others, if there are any. */
void notice_other_files(const char *path, int others);

/* An ordinary one, or a member of an open archive. */
bool is_file(const char *path);
bool folder_has_file(const char *folder, const char *name);
int stem_length(const char *path);          /* without its ending */
const char *folder_above(const char *path); /* with its slash, or ""; in the arena */
