/* A net is an array of layers. Forward runs them in order, and backward runs them in reverse, as
 * far as the first trainable one. Add layers with the functions of layers/layers.h, then call
 * net_allocate: running the net allocates nothing. Several nets may share one registry of tensors,
 * say one to train and one to evaluate. */
#pragma once

#include "core/kernels/kernels.h"
#include "core/norm.h"
#include "core/peers.h"
#include "core/registry.h"

typedef enum {
    NET_TRAIN,   /* model.train(): batch statistics and dropout, and a backward pass follows */
    NET_MEASURE, /* batch statistics, but no dropout and no backward pass */
    NET_INFER,   /* model.eval(): running statistics, folded into the convolutions */
} NetMode;

/* A chunk is the slice of a step's examples that goes through the net at once. It holds whole norm
 * batches (examples that share batch statistics), or this rank's part of a single one. */
typedef struct {
    int examples;
    int norm_batch_size; /* of this chunk's examples, how many in a row are one norm batch */
    Peers *peers;        /* the ranks that hold the norm batch's other parts, or NULL */

    /* Each BatchNorm adds every norm batch's mean and variance, times that norm batch's weight, to
     * `batch_statistics`, which is laid out like the buffers. running_update then applies the sums.
     * Renorm adds σ in place of the variance, and NET_MEASURE adds E[x²]. */
    const double *running_weights; /* [examples / norm_batch_size] */
    double *batch_statistics;      /* or NULL */

    double stored_share; /* NET_MEASURE: the share of the running statistics to blend in */
    double progress;     /* through the run, from 0 to 1, which sets Renorm's limits */

    /* A dropout mask depends only on these three and on the layer's name. */
    uint32_t seed;
    int epoch;
    const int *positions; /* [examples] each example's place in the epoch */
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
    LAYER_MAX_POOL,
    LAYER_AVERAGE_POOL,
    LAYER_GLOBAL_POOL,
    LAYER_SHORTCUT,
    LAYER_DROPOUT,
} LayerKind;

typedef struct {
    LayerKind kind;
    /* Optional: sets state_size and reserves scratch memory, once the largest chunk is known. */
    void (*plan)(Layer *layer);
    void (*forward)(Layer *layer, const Chunk *chunk);
    /* Adds to the parameters' gradients, and gives the input its gradient if that has a buffer. */
    void (*backward)(Layer *layer, const Chunk *chunk);
    Phase phase;
    /* backward honours `adds_gradient`, so later layers may read the same input. */
    bool can_add_gradient;
    /* backward works even if the input's gradient and its own are one buffer. A layer with a skip
     * needs this: there the skip takes the buffer over, since an addition passes dy on as it is. */
    bool in_place;
} LayerType;

/* Each kind's own struct begins with this. */
struct Layer {
    const LayerType *type;
    Net *net;
    char *name; /* as in PyTorch's named_modules() */
    Layer *input;
    Shape shape; /* of the output */
    Layer *skip; /* a layer whose output is added to the result, or NULL */
    bool relu;   /* applied last, after that addition */

    /* Set by the layer. */
    bool trainable;
    bool reads_input, reads_output; /* backward needs these activations, so they are kept */
    bool foldable;        /* a fixed scale and shift, which a convolution before it can apply */
    double multiply_adds; /* of the forward pass, for one example */
    bool pools_examples;  /* it takes statistics over a norm batch */
    size_t state_size;    /* bytes that it keeps from forward to backward */

    /* Set by the planner. */
    int index;
    bool runs_backward;
    bool adds_gradient; /* a later layer has already written the input's gradient: add to it */
    bool folded;        /* a convolution that the next layer runs, with its own work fused in */
    real *output, *gradient; /* [examples][shape]; `gradient` is that of the output */
    void *state;
};

typedef struct {
    NetMode mode;
    Kernels kernels;
    int threads;
    int norm_batch; /* examples in a whole norm batch, over all ranks */
} NetSettings;

struct Net {
    NetSettings settings;
    Registry *registry;
    Layer **layers; /* the first only holds the images */
    int count;
    Status status; /* of adding layers: the first failure stays, with its message in `error` */
    Error *error;

    int capacity; /* examples in the largest chunk */
    Workspace workspace;
    size_t bytes;
    char *arena;
    double seconds[PHASE_COUNT];
};

/* Returns the layer that holds the images. */
Layer *net_begin(Net *net, const NetSettings *settings, Registry *registry, Shape input,
                 Error *error);
/* Appends a zeroed layer of `size` bytes, whose struct begins with a Layer. */
void *net_add(Layer *input, const LayerType *type, size_t size, const char *name, Shape shape);
void net_free(Net *net);

/* How many layers read this one's output, as their input or their skip. */
int net_count_readers(const Layer *layer);

/* Plans the memory for chunks of up to `capacity` examples, and sets `bytes`. Fails if the chunk is
 * too large for the kernels, or if the layers are wired in a way that backward cannot handle. */
Status net_plan(Net *net, int capacity, Error *error);
/* The memory for one example's activations and gradients. It replaces the plan. */
size_t net_example_bytes(Net *net);
/* Plans, and takes the memory. */
Status net_allocate(Net *net, int capacity, Error *error);
/* Gives the memory back, until the next net_allocate. */
void net_release(Net *net);
/* The part of `bytes` that is the kernels' scratch memory. */
size_t net_scratch_bytes(const Net *net);
/* For a layer's `plan`: asks for this many reals of scratch memory for each thread. */
void net_reserve_scratch(Net *net, size_t size);

/* Fill the first layer's output, go forward, fill the last layer's gradient, go backward. */
void net_forward(Net *net, const Chunk *chunk);
void net_backward(Net *net, const Chunk *chunk);

static inline Layer *net_images(const Net *net) {
    return net->layers[0];
}

static inline Layer *net_logits(const Net *net) {
    return net->layers[net->count - 1];
}

static inline real *parameter_of(const Layer *layer, const Tensor *tensor) {
    return layer->net->registry->weights.parameters + tensor->offset;
}

static inline double *buffer_of(const Layer *layer, const Tensor *tensor) {
    return layer->net->registry->weights.buffers + tensor->offset;
}

/* NULL unless the tensor is trainable. */
static inline real *gradient_of(const Layer *layer, const Tensor *tensor) {
    return tensor_is_trainable(tensor) ? layer->net->registry->gradients + tensor->offset : NULL;
}
