/* A net is an array of layers. Forward runs them in order, and backward runs them in reverse, as
 * far as the first trainable one. Add layers with the functions of layers/layers.h, then call
 * net_allocate: running the net allocates nothing. Several nets may share one registry of tensors,
 * say one to train and one to evaluate. */
#pragma once

#include "base/peers.h"
#include "core/kernels/kernels.h"
#include "core/norm.h"
#include "core/registry.h"

typedef enum {
    NET_TRAIN,   /* model.train(): batch statistics and dropout, and a backward pass follows */
    NET_MEASURE, /* BatchNorm as in train(), all else as in eval(): to measure statistics */
    NET_INFER,   /* model.eval(): running statistics, folded into the convolutions */
} NetMode;

/* How a chunk divides into norm batches, the examples that share batch statistics. */
typedef struct {
    int size;                   /* of the chunk's examples, how many in a row are one norm batch */
    const BatchWeight *weights; /* [examples / size] */
    Peers
        *peers; /* if the chunk is this rank's part of one norm batch, all the ranks with a part */
} NormBatches;

/* A chunk is the slice of a step's examples that goes through the net at once. */
typedef struct {
    int examples;
    NormBatches per_device, synced; /* for BatchNorm and Renorm, and for SyncBN */

    /* A BatchNorm does not update its running statistics itself. It adds each norm batch's mean and
     * variance, times that norm batch's weight, to `batch_statistics`, at the offsets that its
     * running_mean and running_var have in Weights.buffers. At the end of the step, running_update
     * applies the sums. Renorm adds σ in place of the variance, and NET_MEASURE adds E[x²]. */
    double *batch_statistics; /* or NULL */

    /* NET_MEASURE normalises with stored_share·running + (1 − stored_share)·batch statistics. */
    double stored_share;
    double progress; /* through the run, from 0 to 1, which sets Renorm's limits */

    /* A dropout mask depends only on these three and on the layer's name. */
    uint32_t seed;
    int epoch;
    const int *positions; /* [examples] each example's index in the epoch's shuffled order */

    /* Optional: backward calls it to say that it is done with Registry.gradients from `first` on.
     */
    void (*gradients_done)(void *context, size_t first);
    void *context;
} Chunk;

/* The parts of a step that `cohort bench` times. */
typedef enum {
    PHASE_DATA,
    PHASE_CONVOLUTIONS,
    PHASE_NORMS,
    PHASE_OTHER,
    PHASE_COMMUNICATION,
    PHASE_UPDATE,
    PHASE_COUNT,
} Phase;

typedef struct Net Net;
typedef struct Layer Layer;

/* What a layer computes. layers/layers.h has the struct with each kind's parameters. */
typedef enum {
    LAYER_IMAGES,
    LAYER_CONV,
    LAYER_LINEAR,
    LAYER_NORM,
    LAYER_POINTWISE,
    LAYER_MULTIPLY,
    LAYER_LAYER_NORM,
    LAYER_POOL,
    LAYER_GLOBAL_POOL,
    LAYER_PAD,
    LAYER_FLATTEN,
    LAYER_DROPOUT,
    LAYER_CAST,
    LAYER_UPSAMPLE,
    LAYER_BILINEAR,
} LayerKind;

typedef struct {
    LayerKind kind;
    /* Optional: sets state_size and reserves scratch memory, once the largest chunk is known. */
    void (*plan)(Layer *layer);
    void (*forward)(Layer *layer, const Chunk *chunk);
    /* Adds to the parameters' gradients, and gives each input but a skip its gradient, if that has
     * a buffer. Where one layer is several of its inputs, it must go from the last to the first. */
    void (*backward)(Layer *layer, const Chunk *chunk);
    Phase phase;
    bool in_place; /* backward works even if dx and dy are one buffer */
    /* A second input is a skip: it is added to the result, before the activation. Backward must
     * then leave the gradient of that sum in dy, which the net passes on to the skip. */
    bool takes_skip;
    /* Optional: computes the output again, cheaply and to the same bits, so that a large net need
     * not keep it until backward. It is torch.utils.checkpoint for one layer. */
    void (*recompute)(Layer *layer, const Chunk *chunk);
    /* Optional, for streams.h: computes a piece of the output into the buffer; and does the first
     * stage of backward on a piece of dy, with the buffer to spare. */
    void (*compute)(const void *layer, void *buffer, Piece piece);
    void (*take_gradient)(const void *layer, void *buffer, Piece piece);
} LayerType;

typedef struct {
    Layer *layer;
    /* When several layers read one output, their gradients must be summed, as autograd does. The
     * planner sets this if another reader's comes first, so that backward must do `dx +=`. */
    bool adds_gradient;
} LayerInput;

/* Each kind's own struct begins with this. */
struct Layer {
    const LayerType *type;
    Net *net;
    char *name;         /* as in PyTorch's named_modules() */
    LayerInput *inputs; /* earlier layers, each of which any number of others may read too */
    int input_count;
    Shape shape;           /* of the output */
    Precision precision;   /* of the output and its gradient */
    Activation activation; /* applied last */
    double negative_slope; /* of a leaky ReLU */

    /* Set by the layer. */
    bool trainable;
    bool reads_input; /* backward needs the first input, as with ctx.save_for_backward(x) */
    /* It only scales and shifts each channel, as BatchNorm does in eval(). In inference, a
     * convolution just before it then does that work too: see `folded`. */
    bool foldable;
    double multiply_adds; /* of the forward pass, for one example */
    bool pools_examples;  /* it takes statistics over a norm batch */
    size_t state_size;    /* bytes that it keeps from forward to backward */
    size_t packed_size;   /* reals that inference keeps from pass to pass: filters, or factors */

    /* Set by the planner. */
    int index;
    bool runs_backward;
    /* A convolution that net_forward passes over. The foldable layer after it runs it, and has its
     * own scale, shift, skip and activation applied to each result before that is stored. */
    bool folded;
    /* See layers/streams.h. A norm that streams keeps no mask, and an unstored output is computed
     * by each of its readers. */
    bool streams, unstored;
    const Layer
        *norm; /* of a streaming convolution: its only reader, if that is a norm and is next */
    void *output, *gradient; /* [examples][shape]; `gradient` is that of the output */
    MaskWord *mask; /* [examples][mask_words]: where the activation passed; NULL if not needed */
    void *state;
    real *packed;
    int full_passes; /* since net_allocate; the count stops once `packed` is filled */
    /* If not 0, the output is dropped after forward, and computed again into `second_output` just
     * before the backward pass of the layer with this index. */
    int recomputed_before;
    void *first_output, *second_output;
};

typedef struct {
    NetMode mode;
    Kernels kernels;
    int threads;
    int norm_batch;      /* examples in a whole norm batch, over all ranks */
    Precision precision; /* what convolutions cast their input to, as under torch.autocast */
    /* Layers are recomputed if backward would otherwise need more values than this. 0: never. */
    size_t recompute_above;
    bool keeps_filters; /* inference packs them once, which takes more memory than the weights do */
    bool rounds_as_before; /* see ConvShape */
} NetSettings;

struct Net {
    NetSettings settings;
    Registry *registry;
    Layer **layers; /* the first only holds the images */
    int count;
    Layer *head; /* the last layer with weights, which depend on the number of classes */
    /* For Grad-CAM, in inference: backward runs as far as this layer's gradient. Its output and the
     * images are kept. Or NULL. */
    Layer *probe;
    Status status; /* of adding layers: the first failure stays, with its message in `error` */
    Error *error;

    int capacity; /* examples in the largest chunk */
    Workspace workspace;
    double *sums; /* that streaming layers pass to each other */
    size_t sums_bytes, packed_bytes, bytes;
    char *arena;
    double seconds[PHASE_COUNT];
};

/* Returns the layer that holds the images. */
Layer *net_begin(Net *net, const NetSettings *settings, Registry *registry, Shape input,
                 Error *error);
/* Appends a zeroed layer of `size` bytes, whose struct begins with a Layer. */
void *net_add(Layer *input, const LayerType *type, size_t size, const char *name, Shape shape);
/* Gives the layer one more input, unless that is NULL. */
void layer_add_input(Layer *layer, Layer *input);
void net_free(Net *net);

/* How often this layer is the input of one that comes after `after`, and of any. */
int net_count_readers_after(const Layer *layer, const Layer *after);
static inline int net_count_readers(const Layer *layer) {
    return net_count_readers_after(layer, layer);
}

/* Plans the memory for chunks of up to `capacity` examples, and sets `bytes`. Fails if the chunk is
 * too large for the kernels, or if the layers are wired in a way that backward cannot handle. */
Status net_plan(Net *net, int capacity, Error *error);
/* The memory for one example's activations and gradients. It replaces the plan. */
size_t net_example_bytes(Net *net);
/* Plans, and takes the memory. An inference net needs this again once its weights have changed. */
Status net_allocate(Net *net, int capacity, Error *error);
/* Gives the memory back, until the next net_allocate. */
void net_release(Net *net);
/* The part of `bytes` that is not for examples: scratch memory and packed filters. */
size_t net_scratch_bytes(const Net *net);
/* For a layer's `plan`: asks for this many reals of scratch memory for each thread. */
void net_reserve_scratch(Net *net, size_t size);

/* Fill the first layer's output, go forward, fill the last layer's gradient, go backward. Those two
 * layers always hold `real`s. */
void net_forward(Net *net, const Chunk *chunk);
void net_backward(Net *net, const Chunk *chunk);

static inline Layer *input_of(const Layer *layer) {
    return layer->inputs[0].layer;
}

/* The layer whose output is added to this one's result, or NULL. */
static inline Layer *skip_of(const Layer *layer) {
    return layer->type->takes_skip && layer->input_count > 1 ? layer->inputs[1].layer : NULL;
}

/* Whether the next layer calls this one's take_gradient, as the last to write to that gradient. */
static inline bool gradient_is_taken(const Layer *layer) {
    const Layer *next = layer->unstored ? layer->net->layers[layer->index + 1] : NULL;
    return next && layer->runs_backward && input_of(next) == layer &&
           next->type->kind != LAYER_MULTIPLY;
}

static inline Layer *net_images(const Net *net) {
    return net->layers[0];
}

static inline Layer *net_logits(const Net *net) {
    return net->layers[net->count - 1];
}

/* Example n of the net's input, of its output, and of the output's gradient. */
static inline real *image_of(const Net *net, int n) {
    return (real *)net_images(net)->output + n * shape_size(net_images(net)->shape);
}

static inline real *logits_of(const Net *net, int n) {
    return (real *)net_logits(net)->output + n * shape_size(net_logits(net)->shape);
}

static inline real *logits_gradient_of(const Net *net, int n) {
    return (real *)net_logits(net)->gradient + n * shape_size(net_logits(net)->shape);
}

/* The kernels that read and write this layer's output. */
static inline const Kernels *kernels_of(const Layer *layer) {
    const Kernels *kernels = &layer->net->settings.kernels;
    return layer->precision == PRECISION_BF16 ? kernels->bf16 : kernels;
}

static inline real *parameter_of(const Layer *layer, const Tensor *tensor) {
    return layer->net->registry->weights.parameters + tensor->offset;
}

static inline double *buffer_of(const Layer *layer, const Tensor *tensor) {
    return layer->net->registry->weights.buffers + tensor->offset;
}

/* NULL unless the tensor is trainable. */
static inline real *gradient_of(const Layer *layer, const Tensor *tensor) {
    return layer->trainable && tensor_is_trainable(tensor)
               ? layer->net->registry->gradients + tensor->offset
               : NULL;
}
