#include "exchange/state.h"

#include "base/arena.h"
#include "base/memory.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

const char *state_shape_misfit(const char *path, const Array *array, int rank, const int *shape) {
    const char *has = arena_keep(array_shape_text(array->rank, array->shape));
    const char *needs = arena_keep(array_shape_text(rank, shape));
    return arena_text("%s: %s has the shape %s, but the model needs %s", path, array->name, has,
                      needs);
}

static Status load_tensor(const Tensor *tensor, Weights weights, const Array *array,
                          const char *name, const char *path, const char *remedy, Error *error) {
    if (!array)
        return BAD_INPUT(error, "%s has no tensor %s; %s", path, name, remedy);
    if (array->rank != tensor->rank ||
        memcmp(array->shape, tensor->shape, tensor->rank * sizeof(int)) != 0)
        return BAD_INPUT(error, "%s; %s",
                         state_shape_misfit(path, array, tensor->rank, tensor->shape), remedy);
    tensor_from_array(tensor, weights, array);
    if (!tensor_is_finite(tensor, weights))
        return BAD_INPUT(error, "%s: %s has values too large for float32; use cohort-f64", path,
                         name);
    for (size_t i = 0; tensor->role == ROLE_VARIANCE && i < tensor->size; i++)
        if (array_get(array, i) < 0)
            return BAD_INPUT(error, "%s: %s holds a negative variance; %s", path, name, remedy);
    return STATUS_OK;
}

/* safetensors has no sections, so a tensor may be in either. */
static const Array *find_weight(const Arrays *sections, const char *name) {
    const Array *array = arrays_find(&sections[0], name);
    return array ? array : arrays_find(&sections[1], name);
}

bool weights_have_statistics(const Arrays *tensors) {
    for (int i = 0; i < tensors->count; i++)
        if (text_ends_with(tensors->items[i].name, ".running_var"))
            return true;
    return false;
}

bool state_may_lack(const Tensor *tensor, const Arrays *tensors, const Strings *reset) {
    return tensor->role == ROLE_COUNTER ||
           (reset && text_ends_with(tensor->name, ".tau") && weights_have_statistics(tensors));
}

bool state_may_ignore(const char *name, const Registry *registry, const Strings *reset) {
    if (!reset || !(strstr(name, ".running_") || strstr(name, ".num_batches_tracked")))
        return false;
    char *gamma = format_text("%.*s.weight", (int)(strrchr(name, '.') - name), name);
    bool has_the_norm = registry_find(registry, gamma) != NULL;
    free(gamma);
    return has_the_norm || !registry->buffer_size;
}

static const char *find_unknown(const Registry *registry, const Checkpoint *weights,
                                const Strings *reset, bool are_initial) {
    for (Section section = SECTION_PARAMETERS; section <= SECTION_BUFFERS; section++)
        for (int i = 0; i < weights->sections[section].count; i++) {
            const char *name = weights->sections[section].items[i].name;
            if (!registry_find(registry, name) && !(reset && name_has_any_prefix(name, reset)) &&
                !state_may_ignore(name, registry, are_initial ? reset : NULL))
                return name;
        }
    return NULL;
}

static bool has_counters(const Registry *registry, const Checkpoint *weights) {
    for (int i = 0; i < registry->count; i++)
        if (registry->tensors[i]->role == ROLE_COUNTER &&
            find_weight(weights->sections, registry->tensors[i]->name))
            return true;
    return false;
}

static Status load(Registry *registry, const Checkpoint *weights, const char *path,
                   const Strings *reset, bool are_initial, uint32_t seed, bool counts,
                   const char *remedy, Error *error) {
    registry->weights = weights_create(registry);
    for (int i = 0; i < registry->count; i++) {
        Tensor *tensor = registry->tensors[i];
        const Array *array = weights ? find_weight(weights->sections, tensor->name) : NULL;
        if (!weights || (reset && name_has_any_prefix(tensor->name, reset)) ||
            (!array && state_may_lack(tensor, weights->sections, are_initial ? reset : NULL) &&
             !(tensor->role == ROLE_COUNTER && counts))) {
            tensor_initialize(tensor, registry->weights, seed);
            continue;
        }
        TRY(load_tensor(tensor, registry->weights, array, tensor->name, path, remedy, error));
        tensor->pretrained = are_initial;
    }
    const char *unknown = weights ? find_unknown(registry, weights, reset, are_initial) : NULL;
    return unknown ? BAD_INPUT(error, "%s has the tensor %s, which the model lacks; %s", path,
                               unknown, remedy)
                   : STATUS_OK;
}

Status state_load(Registry *registry, const Checkpoint *weights, const char *path,
                  const Strings *reset, uint32_t seed, Error *error) {
    /* A built-in model has all the counters or none. If it has some, the others were lost. */
    return load(registry, weights, path, reset, reset != NULL, seed,
                weights && has_counters(registry, weights),
                reset ? "check model.arch and norm.type, or name its layer in model.reset"
                      : "check model.arch, model.width, model.classes and norm.type",
                error);
}

Status state_load_net(Registry *registry, const Checkpoint *weights, const char *path,
                      const Strings *reset, bool are_initial, uint32_t seed, Error *error) {
    return load(registry, weights, path, reset, are_initial, seed, false,
                arena_text("check the net's layers and its `unused`, norm.type and data.size%s",
                           are_initial ? ", or name its layer in model.reset" : ""),
                error);
}

Status state_load_average(const Registry *registry, Weights average, const Checkpoint *checkpoint,
                          const char *path, Error *error) {
    for (int i = 0; i < registry->count; i++) {
        const Tensor *tensor = registry->tensors[i];
        TRY(load_tensor(tensor, average,
                        find_weight(&checkpoint->sections[SECTION_EMA_PARAMETERS], tensor->name),
                        tensor->name, path, "its moving average needs a run with optim.ema",
                        error));
    }
    return STATUS_OK;
}

/* An optimiser's state, such as its momentum, is laid out like the parameters. */
static Weights slot_weights(const Optimizer *optimizer, int slot) {
    return (Weights){.parameters = optimizer->slots[slot]};
}

static char *slot_name(const Optimizer *optimizer, int slot, const Tensor *tensor) {
    return format_text("%s.%s", tensor->name, optimizer->slot_names[slot]);
}

Status state_load_optimizer(Optimizer *optimizer, const Checkpoint *checkpoint, const char *path,
                            Error *error) {
    const Registry *registry = optimizer->registry;
    for (int i = 0; i < registry->count; i++) {
        const Tensor *tensor = registry->tensors[i];
        for (int slot = 0; slot < optimizer->slot_count && tensor_is_trainable(tensor); slot++) {
            const char *name = arena_keep(slot_name(optimizer, slot, tensor));
            TRY(load_tensor(tensor, slot_weights(optimizer, slot),
                            arrays_find(&checkpoint->sections[SECTION_OPTIMIZER], name), name, path,
                            "to start from its weights, use model.init and a new run.dir", error));
        }
    }
    if (!optimizer->config->ema)
        return STATUS_OK;
    return state_load_average(registry, optimizer->average, checkpoint, path, error);
}

static void put(CheckpointWriter *writer, Section section, const Tensor *tensor, Weights weights,
                char *other_name) {
    Array array = tensor_to_array(tensor, weights);
    if (other_name) {
        free(array.name);
        array.name = other_name;
    }
    checkpoint_put(writer, section, &array);
    array_free(&array);
}

void state_put_buffers(CheckpointWriter *writer, Section section, const Registry *registry,
                       double *buffers) {
    for (int i = 0; buffers && i < registry->count; i++)
        if (registry->tensors[i]->role != ROLE_PARAMETER)
            put(writer, section, registry->tensors[i], (Weights){.buffers = buffers}, NULL);
}

void state_put(CheckpointWriter *writer, const Registry *registry, const Optimizer *optimizer) {
    for (int i = 0; i < registry->count; i++) {
        const Tensor *tensor = registry->tensors[i];
        bool is_buffer = tensor->role != ROLE_PARAMETER;
        put(writer, is_buffer ? SECTION_BUFFERS : SECTION_PARAMETERS, tensor, registry->weights,
            NULL);
        if (!optimizer)
            continue;
        for (int slot = 0; slot < optimizer->slot_count && tensor_is_trainable(tensor); slot++)
            put(writer, SECTION_OPTIMIZER, tensor, slot_weights(optimizer, slot),
                slot_name(optimizer, slot, tensor));
        if (optimizer->config->ema)
            put(writer, is_buffer ? SECTION_EMA_BUFFERS : SECTION_EMA_PARAMETERS, tensor,
                optimizer->average, NULL);
    }
}
