/* From the files that a config names to batches of normalised images. */
#pragma once

#include "base/error.h"
#include "base/hashes.h"
#include "base/peers.h"
#include "base/release.h"
#include "base/types.h"

#include <strings.h>

enum { MAX_CHANNELS = 16384 }; /* or features of a vector; a config holds a mean and std for each */

typedef enum { ORDER_SHUFFLE, ORDER_SEQUENTIAL, ORDER_BALANCED, ORDER_BY_CLASS } Order;
ChoiceNames order_names;

typedef enum {
    AUGMENT_CROP,
    AUGMENT_FLIP,
    AUGMENT_VFLIP,
    AUGMENT_RESIZED_CROP,
    AUGMENT_ERASE,
    AUGMENT_MIXUP,
    AUGMENT_CUTMIX,
    AUGMENT_SCALE,
    AUGMENT_ROTATE,
    AUGMENT_COLOR_JITTER,
    AUGMENT_TRIVIAL,
} Augmentation;
ChoiceNames augmentation_names;

typedef struct {
    double low, high;
} Ends;

/* data.augment. transforms/augment.h lists the parameters. */
typedef struct {
    unsigned set;     /* bit 1 << Augmentation */
    unsigned changed; /* a bit for each parameter that does not have its usual value */
    Ends parameters[32];
} Augmentations;

static inline bool augments(const Augmentations *augment, Augmentation augmentation) {
    return augment->set >> augmentation & 1;
}

typedef enum { INTERPOLATION_BILINEAR, INTERPOLATION_BICUBIC } Interpolation;
ChoiceNames interpolation_names;

/* Where the centre is cropped when the margin is an odd number of pixels. */
typedef enum { ROUND_TO_EVEN, ROUND_DOWN } CropRounding;
ChoiceNames crop_rounding_names;

typedef enum { LAYOUT_NHWC, LAYOUT_NCHW } ImageLayout;
ChoiceNames image_layout_names;

typedef enum { BACKGROUND_NONE, BACKGROUND_BLACK, BACKGROUND_WHITE } Background;
ChoiceNames background_names;

/* One way of bringing an image to a size: the four keys of these names. */
typedef struct {
    Size resize, size;
    Interpolation interpolation;
    CropRounding crop_rounding;
} Fit;

/* What `pack` did to a set's images, perhaps more than once. */
enum { MAX_PACKINGS = 4 };
typedef struct {
    Fit fits[MAX_PACKINGS];
    int count;
    Background background;
    int ignores_exif;
} Packing;

/* Of a training set's values, with white as 1. */
typedef struct {
    int depths; /* 8, 16 and 32 bits, or'ed; 0: nothing is known */
    double low, high;
    double dimmest; /* the least of the images' peaks */
} ValueRange;

/* The colour that palette masks give each index: 0xRRGGBB | HAS_COLOUR, or 0 if there is no one
 * colour. */
enum { PALETTE_INDICES = 256, HAS_COLOUR = 1 << 24 };
typedef struct {
    int colours[PALETTE_INDICES];
} MaskPalette;

/* See history.h. */
typedef struct {
    Packing packing;
    ValueRange range;
    MaskPalette palette;
} History;

/* data.ignore_label: `auto`, `none` or a number. Masks are held in 16 bits, so −1 is 65535. */
typedef struct {
    bool is_decided, exists;
    int value;
} OptionalLabel;
enum { LEAST_MASK_VALUE = INT16_MIN };

/* data.foreground: the values of the masks that make one class, against all the others. */
typedef struct {
    bool is_nonzero;
    Numbers values;
} Foreground;

/* Whether data.train or data.val, which may be NULL, asks for the made-up images. */
bool is_synthetic(const char *path);

/* Whether data.split or data.val_split asks for every row. */
static inline bool splits_are_all(const Strings *splits) {
    return splits->count == 1 && strcasecmp(splits->items[0], "all") == 0;
}

typedef struct {
    char *train, *val; /* NULL: none */
    struct {
        int examples, channels, classes;
        Size size;
    } synthetic;
    int channels;        /* 0: from the data */
    double val_fraction; /* 0: none, as it always is with `val` */
    int folds, fold;     /* 0 folds: none, as with either of those */
    char *group_by;      /* NULL: auto */
    Order order;
    int class_run;
    Augmentations augment;
    Numbers mean, std;               /* empty: from the training set */
    Numbers target_mean, target_std; /* the same; a trained model without them has 0 and 1 */
    Size resize, size;
    Size val_resize, val_size; /* for evaluation; if one is not set, training's serves */
    Interpolation interpolation;
    CropRounding crop_rounding;
    bool exif_orientation, skip_unreadable;
    Background background;
    ImageLayout layout;
    Strings classes; /* empty: from the data */
    OptionalLabel ignore_label;
    Foreground foreground;

    /* Which columns, rows or HDF5 data sets of a file to read. NULL or empty: the usual ones. */
    char *images, *val_images, *masks, *val_masks;
    Strings labels, val_labels;
    char *image_folder, *val_image_folder;
    char *split_column;
    Strings split, val_split;

    /* These are not keys. */
    History history;
    TaskKind task;          /* model.task, and never `auto` */
    bool segments;          /* the labels are masks, as the model segments */
    bool keeps_indices;     /* a file is decoded to its stored numbers, as a mask must be */
    bool ignore_val_labels; /* for work that needs only the images of `val` */
    bool audited;           /* by a sweep, for all of its runs */
    Release began_with;     /* the request's, set by data_open */
    struct {
        bool classes, train, val;
    } anew;                 /* given to a stored model, in place of its own */
    bool ignore_is_assumed; /* the user has not said what 255 means in these masks */
    bool as_version_0_1;    /* set by data_open for a run that began when less could be read */
} DataConfig;

/* The key by which a part of data.train is held out, or NULL. */
static inline const char *hold_out_key(const DataConfig *config) {
    return config->folds ? "data.folds" : config->val_fraction > 0 ? "data.val_fraction" : NULL;
}

/* A regression model's output z stands for z·std + mean. */
typedef struct {
    double mean, std;
} TargetScale;

static inline TargetScale target_scale(const DataConfig *config, int target) {
    const Numbers *mean = &config->target_mean, *std = &config->target_std;
    return (TargetScale){mean->count ? mean->values[target % mean->count] : 0,
                         std->count ? std->values[target % std->count] : 1};
}

/* Hears how far a loop over the examples has come. `report` may be NULL. */
typedef struct {
    void (*report)(void *context, const char *task, int done, int total);
    void *context;
} DataProgress;

/* What the audit of the data does with a finding. See audit.h. */
typedef enum {
    AUDIT_NONE,
    AUDIT_TO_SCORE,  /* leaves out the checks of the labels */
    AUDIT_TO_PACK,   /* knows no mean and std */
    AUDIT_TO_RESUME, /* only warns, as the run has accepted its data */
    AUDIT_TO_TRAIN,
} AuditPurpose;

/* The classes of a trained classifier. */
typedef struct {
    Strings names;    /* empty: there is none */
    Numbers values;   /* as Data.class_values */
    bool are_guessed; /* its file had no names, so they are 0, 1, 2 and so on */
} KnownClasses;

/* What the caller needs of the data, and what it already knows. */
typedef struct {
    bool train, val;      /* which sets to open; `val` may turn out not to exist */
    int classes;          /* if not 0, labels must lie below it */
    KnownClasses model;   /* the model's, to which the labels are matched */
    KnownClasses initial; /* model.init's, if its classifier is kept */
    uint32_t train_fingerprint, val_fingerprint; /* that a checkpoint expects, or 0 */
    Release began_with;                          /* of the run that the data is opened for */
    Hashes trained_on;                           /* borrowed: the images that the model has seen */
    AuditPurpose audit;
    uint32_t model_fingerprints[2]; /* of the training and validation sets that the model had */
    Shape shape;                    /* if not zero, the input that a trained model was made for */
    bool takes_more_bands; /* images with more than data.channels set it, the mean and the std */
    int cache_mb;          /* 0: auto */
    int threads;
    const char *index; /* where an earlier launch may have stored its scan; or NULL */
    Peers *peers;      /* share the scan; NULL alone */
    bool skim; /* counts, shape and classes only, from a few examples: nothing can be loaded */
    DataProgress progress;
} DataRequest;

typedef struct Source Source;
typedef struct Cache Cache;

typedef struct {
    int count;            /* 0: there is no such set */
    int *labels;          /* [count]; all 0 if they are masks, tags or numbers */
    double *class_sizes;  /* [classes] examples, or pixels of the masks */
    uint32_t fingerprint; /* of pixels and labels: the same for any rank count, path and cache */
    Source *source;
    int *members; /* [count] indices into the source, which two sets may share */
} Dataset;

typedef struct {
    const DataConfig *config;
    Dataset train, val;
    Shape shape; /* of an example as the net sees it in training */
    int classes;
    Strings class_names; /* [classes]; the labels' numbers where the data has no names */
    /* Validation images that are also training images. They were left out of the validation set if
     * the model has seen them, and otherwise out of the training set. */
    int seen_by_model, seen_in_train;
    bool is_training_score; /* all are, so none was left out */
    Numbers class_values;   /* [classes] the number for each in masks and lists; empty: its index */
    MaskPalette palette;    /* of masks that are read by their indices */
    struct MaskCensus *census; /* in the arena; NULL without masks */
    int threads;
    Cache *cache;
} Data;

/* Opens and audits the sets, and fills in `channels`, `mean`, `std` and `classes` where the config
 * leaves them open. Every peer calls it. Call data_close whatever it returns. */
Status data_open(Data *data, DataConfig *config, const DataRequest *request, Error *error);
void data_close(Data *data);

/* One epoch's ordering of a set. order: [set->count] */
void data_order(int *order, const Dataset *set, Order kind, int class_run, uint32_t seed,
                int epoch);

/* How examples are drawn from a set. */
typedef struct {
    const int *order; /* the example at each position; NULL: file order */
    bool augment;     /* as in training, which needs the fields below */
    uint32_t seed;
    int epoch;
    int step_batch; /* mixing partners come from the same step; 0: no mixing */
} Draw;

static inline int example_at(const Draw *draw, int position) {
    return draw->order ? draw->order[position] : position;
}

/* The shape in which an example reaches the net. That is data->shape in training. Otherwise it
 * follows data.val_size, but segmentation takes each image whole, with its mask at its own size. */
Shape data_shape_at(const Data *data, const Dataset *set, const Draw *draw, int position);

/* Loads the examples at `count` positions, which must be of one shape. Where the set has masks, the
 * targets start zeroed, may be loaded into again, and need targets_release in the end.
 * images: [count][height][width][channels], or NULL for the targets alone */
Status data_load(const Data *data, const Dataset *set, const Draw *draw, const int *positions,
                 int count, real *images, Target *targets, Error *error);
void targets_release(Target *targets, int count);
