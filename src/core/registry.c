#include "core/registry.h"

#include "base/memory.h"
#include "core/random.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { ALIGNMENT = 16 }; /* in reals, so that a vector of weights lies in one cache line */

bool name_has_prefix(const char *name, const char *prefix) {
    size_t length = strlen(prefix);
    return strncmp(name, prefix, length) == 0 && (name[length] == '.' || name[length] == '\0');
}

bool name_has_any_prefix(const char *name, const Strings *prefixes) {
    for (int i = 0; i < prefixes->count; i++)
        if (name_has_prefix(name, prefixes->items[i]))
            return true;
    return false;
}

Tensor *registry_find(const Registry *registry, const char *name) {
    for (int i = 0; i < registry->count; i++)
        if (strcmp(registry->tensors[i]->name, name) == 0)
            return registry->tensors[i];
    return NULL;
}

Tensor *registry_declare(Registry *registry, const char *layer, Tensor tensor) {
    tensor.name = format_text("%s%s%s", layer, *layer ? "." : "", tensor.name);
    Tensor *declared = registry_find(registry, tensor.name);
    if (declared) {
        free(tensor.name);
        return declared;
    }
    tensor.frozen = tensor.frozen || name_has_any_prefix(tensor.name, &registry->freeze);
    tensor.size = 1;
    for (int axis = 0; axis < tensor.rank; axis++)
        tensor.size *= tensor.shape[axis];
    declared = allocate(1, sizeof *declared);
    *declared = tensor;
    registry->tensors = reallocate(registry->tensors, registry->count + 1, sizeof(Tensor *));
    return registry->tensors[registry->count++] = declared;
}

static void place(Tensor *tensor, size_t *end, size_t alignment) {
    tensor->offset = *end;
    *end += (tensor->size + alignment - 1) / alignment * alignment;
}

void registry_lay_out(Registry *registry) {
    for (int i = 0; i < registry->count; i++)
        if (tensor_is_trainable(registry->tensors[i]))
            place(registry->tensors[i], &registry->trainable_size, ALIGNMENT);
    registry->parameter_size = registry->trainable_size;
    for (int i = 0; i < registry->count; i++) {
        Tensor *tensor = registry->tensors[i];
        if (tensor->role != ROLE_PARAMETER)
            place(tensor, &registry->buffer_size, 1);
        else if (tensor->frozen)
            place(tensor, &registry->parameter_size, ALIGNMENT);
    }
}

void registry_free(Registry *registry) {
    for (int i = 0; i < registry->count; i++) {
        free(registry->tensors[i]->name);
        free(registry->tensors[i]);
    }
    free(registry->tensors);
    free(registry->gradients);
    weights_free(&registry->weights);
    *registry = (Registry){0};
}

Weights weights_create(const Registry *registry) {
    return (Weights){allocate_reals(registry->parameter_size),
                     allocate(registry->buffer_size, sizeof(double))};
}

Weights weights_copy(const Registry *registry, Weights weights) {
    Weights copy = weights_create(registry);
    memcpy(copy.parameters, weights.parameters, registry->parameter_size * sizeof(real));
    memcpy(copy.buffers, weights.buffers, registry->buffer_size * sizeof(double));
    return copy;
}

void weights_free(Weights *weights) {
    free(weights->parameters);
    free(weights->buffers);
    *weights = (Weights){0};
}

static double get(const Tensor *tensor, Weights weights, size_t index) {
    index += tensor->offset;
    return tensor->role == ROLE_PARAMETER ? weights.parameters[index] : weights.buffers[index];
}

static void set(const Tensor *tensor, Weights weights, size_t index, double value) {
    index += tensor->offset;
    if (tensor->role == ROLE_PARAMETER)
        weights.parameters[index] = value;
    else
        weights.buffers[index] = tensor->role == ROLE_COUNTER ? value : (real)value;
}

/* Where the element that PyTorch has at `index` is stored. */
static size_t stored_index(const Tensor *tensor, size_t index) {
    if (!tensor->taps)
        return index;
    size_t taps = tensor->taps, outs = tensor->shape[0], ins = tensor->size / outs / taps;
    return (index % taps * ins + index / taps % ins) * outs + index / taps / ins;
}

/* Filter 2k is the kth orthonormal DCT-II basis function over channels, rows and columns, and
 * filter 2k + 1 is its negative, so that a ReLU loses nothing. Photos' patches are nearly
 * uncorrelated in this basis, so with a norm after it the convolution whitens them. */
static double dct_value(const Tensor *tensor, size_t index) {
    size_t filter_size = tensor->size / tensor->shape[0], filter = index / filter_size;
    double value = filter % 2 ? -1 : 1;
    for (size_t axis = 3, basis = filter / 2; axis > 0; axis--) {
        int length = tensor->shape[axis], at = index % length, frequency = basis % length;
        value *=
            sqrt((frequency ? 2.0 : 1.0) / length) * cos(M_PI * (at + 0.5) * frequency / length);
        index /= length;
        basis /= length;
    }
    return value;
}

void tensor_initialize(const Tensor *tensor, Weights weights, uint32_t seed) {
    Initializer initial = tensor->initial;
    Random random = random_stream(seed, tensor->name, 0, 0);
    for (size_t i = 0; i < tensor->size; i++) {
        double value = initial.constant;
        if (initial.normal)
            value += initial.normal * random_normal(&random);
        if (initial.uniform)
            value += initial.uniform * (2 * random_uniform(&random) - 1);
        set(tensor, weights, i, value);
    }
    for (size_t i = 0; initial.dct && i < tensor->size; i++)
        set(tensor, weights, stored_index(tensor, i), initial.dct * dct_value(tensor, i));
}

bool tensor_is_finite(const Tensor *tensor, Weights weights) {
    for (size_t i = 0; i < tensor->size; i++)
        if (!isfinite(get(tensor, weights, i)))
            return false;
    return true;
}

Array tensor_to_array(const Tensor *tensor, Weights weights) {
    Array array =
        array_create(tensor->name, tensor->role == ROLE_COUNTER ? ELEMENT_I64 : ELEMENT_REAL,
                     tensor->rank, tensor->shape);
    for (size_t i = 0; i < tensor->size; i++)
        array_set(&array, i, get(tensor, weights, stored_index(tensor, i)));
    return array;
}

void tensor_from_array(const Tensor *tensor, Weights weights, const Array *array) {
    for (size_t i = 0; i < tensor->size; i++)
        set(tensor, weights, stored_index(tensor, i), array_get(array, i));
}
