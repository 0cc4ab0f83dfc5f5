/* A net is an array of layers, walked forward, then back to the earliest trainable one.
 * Add layers with the functions of layers/layers.h, then plan and allocate; a chunk allocates
 * nothing. Several nets may share one registry, say one to train and one to evaluate. */
#pragma once

#include "core/kernels/kernels.h"
#include "core/norm.h"
#include "core/peers.h"
#include "core/registry.h"

typedef enum {
    NET_TRAIN,   /* batch statistics and dropout; keeps what the backward pass needs */
    NET_MEASURE, /* batch statistics; forward only */
    NET_INFER,   /* stored statistics, folded into the convolutions; forward only */
} NetMode;

/* The examples that go through the net together: whole norm groups, or a share of one. */
typedef struct {
    int examples;
    int norm_batch_size; /* consecutive examples that share batch statistics */
    Peers *peers;        /* if the one group straddles ranks, those ranks */

    /* Norms add each group's mean and spread, times its weight, to `batch_statistics`, which is
     * laid out like the buffers. The spread is what the running variance follows, or in NET_MEASURE
     * E[x²]. */
    const double *running_weights; /* [examples / norm_batch_size] */
    double *batch_statistics;      /* or NULL */

    double stored_share; /* NET_MEASURE: how much of the stored statistics to blend in */
    double progress;     /* of the run, from 0 to 1, for Renorm's limits */

    uint32_t seed; /* dropout depends on these three alone */
    int epoch;
    const int *positions; /* [examples] */
} Chunk;

/* What the time of a step goes to. */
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

typedef struct {
    /* Optional: reserves memory, once the largest chunk is known. */
    void (*plan)(Layer *layer);
    void (*forward)(Layer *layer, const Chunk *chunk);
    /* Adds to the parameters' gradients, and writes or adds to the input's if that has one. */
    void (*backward)(Layer *layer, const Chunk *chunk);
    Phase phase;
    /* backward may get one buffer as both gradients; with a skip, the skip inherits it instead. */
    bool in_place;
} LayerType;

/* Each layer's own struct begins with this. */
struct Layer {
    const LayerType *type;
    Net *net;
    Layer *input, *skip; /* skip is added to the result */
    Shape shape;         /* of the output */

    /* What the layer says of itself. */
    bool trainable;
    bool reads_input, reads_output; /* in backward */
    bool foldable;                  /* a convolution before it can do its work */
    double multiply_adds;           /* for one example, forward */
    bool pools_examples;            /* its statistics span a norm group */
    size_t state_size;              /* bytes kept from forward to backward */
    char *name;

    /* What the planner decides. */
    int index;
    bool runs_backward;
    bool adds_gradient;      /* a later layer has already written the input's gradient */
    bool folded;             /* the next layer runs this one */
    real *output, *gradient; /* [examples][shape] */
    void *state;
};

typedef struct {
    NetMode mode;
    Kernels kernels;
    int threads;
    int norm_batch; /* examples in a whole norm group */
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

/* Decides where everything lies for chunks of up to `capacity` examples, and sets `bytes`. */
void net_plan(Net *net, int capacity);
/* Plans, and takes the memory. */
Status net_allocate(Net *net, int capacity, Error *error);
/* Gives the memory back, until the next net_allocate. */
void net_release(Net *net);
/* The part of `bytes` that is workspace. */
size_t net_scratch_bytes(const Net *net);
/* For a layer's `plan`: asks for this many reals of workspace for each thread. */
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
