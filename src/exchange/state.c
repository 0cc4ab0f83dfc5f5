#include "exchange/state.h"

#include "base/arena.h"
#include "base/text.h"
#include "io/files.h"

#include <string.h>

const char *state_misfit(const char *path, const Array *array, const Tensor *tensor) {
    if (!array)
        return arena_text("%s has no tensor %s", path, tensor->name);
    if (array->rank == tensor->rank &&
        !memcmp(array->shape, tensor->shape, array->rank * sizeof(int)))
        return NULL;
    return arena_text("%s: %s has the shape %s, but the model needs %s", path, array->name,
                      (char *)arena_keep(array_shape_text(array->rank, array->shape)),
                      (char *)arena_keep(array_shape_text(tensor->rank, tensor->shape)));
}

static Status load_tensor(const Tensor *tensor, Weights weights, const Array *array,
                          const char *path, const char *remedy, Error *error) {
    const char *misfit = state_misfit(path, array, tensor);
    if (misfit)
        return BAD_INPUT(error, "%s; %s", misfit, remedy);
    tensor_from_array(tensor, weights, array);
    if (!tensor_is_finite(tensor, weights))
        return BAD_INPUT(error, "%s: %s has values too large for float32; use cohort-f64", path,
                         tensor->name);
    for (size_t i = 0; tensor->role == ROLE_VARIANCE && i < tensor->size; i++)
        if (array_get(array, i) < 0)
            return BAD_INPUT(error, "%s: %s holds a negative variance; %s", path, tensor->name,
                             remedy);
    return STATUS_OK;
}

/* safetensors has no sections, so a tensor may be among the parameters or the buffers. */
static const Array *find_weight(const Arrays sections[2], const char *name) {
    const Array *array = arrays_find(&sections[0], name);
    return array ? array : arrays_find(&sections[1], name);
}

bool weights_have_statistics(const Arrays *tensors) {
    for (int i = 0; i < tensors->count; i++)
        if (text_ends_with(tensors->items[i].name, ".running_var"))
            return true;
    return false;
}

bool state_may_lack(const Tensor *tensor, const Arrays *tensors, bool are_initial) {
    return tensor->role == ROLE_COUNTER || (are_initial && text_ends_with(tensor->name, ".tau") &&
                                            weights_have_statistics(tensors));
}

bool state_may_ignore(const char *name, const Registry *registry, bool are_initial) {
    if (!are_initial || !(strstr(name, ".running_") || strstr(name, ".num_batches_tracked")))
        return false;
    FilePath gamma = path_format("%.*s.weight", (int)(strrchr(name, '.') - name), name);
    return !registry->buffer_size || registry_find(registry, gamma.text);
}

Status state_load_from(Registry *registry, StateSource source, Error *error) {
    const Arrays *sections = source.weights ? source.weights->sections : NULL;
    const Strings *fresh = source.fresh ? source.fresh : &(Strings){0};
    /* A file has all the counters or none. If it has some, the others were lost. */
    bool has_counters = false;
    for (int i = 0; sections && i < registry->count; i++)
        has_counters |= registry->tensors[i]->role == ROLE_COUNTER &&
                        find_weight(sections, registry->tensors[i]->name);
    registry->weights = weights_create(registry);
    for (int i = 0; i < registry->count; i++) {
        Tensor *tensor = registry->tensors[i];
        const Array *array = sections ? find_weight(sections, tensor->name) : NULL;
        if (!sections || name_has_any_prefix(tensor->name, fresh) ||
            (!array && state_may_lack(tensor, sections, source.are_initial) &&
             !(tensor->role == ROLE_COUNTER && has_counters))) {
            tensor_initialize(tensor, registry->weights, source.seed);
            continue;
        }
        TRY(load_tensor(tensor, registry->weights, array, source.path, source.remedy, error));
        tensor->pretrained = source.are_initial;
    }
    for (Section section = 0; sections && section <= SECTION_BUFFERS; section++)
        for (int i = 0; i < sections[section].count; i++) {
            const char *name = sections[section].items[i].name;
            if (!registry_find(registry, name) && !name_has_any_prefix(name, fresh) &&
                !state_may_ignore(name, registry, source.are_initial))
                return BAD_INPUT(error, "%s has the tensor %s, which the model lacks; %s",
                                 source.path, name, source.remedy);
        }
    return STATUS_OK;
}

Status state_load(Registry *registry, const Checkpoint *weights, const char *path,
                  const Strings *reset, uint32_t seed, Error *error) {
    const char *remedy = reset ? "check model.arch and norm.type, or name its layer in model.reset"
                               : "check model.arch, model.width, model.classes and norm.type";
    return state_load_from(registry, (StateSource){weights, path, remedy, reset, reset, seed},
                           error);
}

Status state_load_average(const Registry *registry, Weights average, const Checkpoint *checkpoint,
                          const char *path, Error *error) {
    const Arrays *sections = &checkpoint->sections[SECTION_EMA_PARAMETERS];
    for (int i = 0; i < registry->count; i++) {
        const Tensor *tensor = registry->tensors[i];
        TRY(load_tensor(tensor, average, find_weight(sections, tensor->name), path,
                        "its moving average needs a run with optim.ema", error));
    }
    return STATUS_OK;
}

/* An optimiser's state, such as its momentum, is laid out like the parameters. */
static Weights slot_weights(const Optimizer *optimizer, int slot) {
    return (Weights){.parameters = optimizer->slots[slot]};
}

Status state_load_optimizer(Optimizer *optimizer, const Checkpoint *checkpoint, const char *path,
                            Error *error) {
    const Registry *registry = optimizer->registry;
    for (int i = 0; i < registry->count; i++)
        for (int slot = 0;
             slot < optimizer->slot_count && tensor_is_trainable(registry->tensors[i]); slot++) {
            Tensor state = *registry->tensors[i];
            state.name = arena_text("%s.%s", state.name, optimizer->slot_names[slot]);
            TRY(load_tensor(&state, slot_weights(optimizer, slot),
                            arrays_find(&checkpoint->sections[SECTION_OPTIMIZER], state.name), path,
                            "run.only_best drops the optimiser's state; to start from its weights, "
                            "use model.init and a new run.dir",
                            error));
        }
    if (!optimizer->config->ema)
        return STATUS_OK;
    return state_load_average(registry, optimizer->average, checkpoint, path, error);
}

static void put(CheckpointWriter *writer, Section section, const Tensor *tensor, Weights weights,
                const char *slot_name) {
    SCOPED(array_free) Array array = tensor_to_array(tensor, weights);
    if (slot_name)
        text_append(&array.name, ".%s", slot_name);
    checkpoint_put(writer, section, &array);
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
        bool is_buffer = tensor->role != ROLE_PARAMETER; /* whose section follows the parameters' */
        put(writer, SECTION_PARAMETERS + is_buffer, tensor, registry->weights, NULL);
        for (int slot = 0; slot < optimizer->slot_count && tensor_is_trainable(tensor); slot++)
            put(writer, SECTION_OPTIMIZER, tensor, slot_weights(optimizer, slot),
                optimizer->slot_names[slot]);
        if (optimizer->config->ema)
            put(writer, SECTION_EMA_PARAMETERS + is_buffer, tensor, optimizer->average, NULL);
    }
}
