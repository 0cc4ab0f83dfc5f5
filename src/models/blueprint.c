#include "models/blueprint.h"

#include "base/arena.h"
#include "models/kinds.h"

#include <math.h>

const Spec DEFAULT_SPEC = {.out_channels = 1,
                           .groups = 1,
                           .dilation.side = 1,
                           .output_size.side = 1,
                           .padding = {(double[]){0}, 1},
                           .shape = {(double[]){0}, 1},
                           .bias = true,
                           .affine = true,
                           .count_include_pad = true,
                           .gain = 1,
                           .negative_slope = 0.01,
                           .p = 0.5,
                           .momentum = NAN,
                           .value = NAN};

/* A list with room for one more. It moves whenever its count reaches a power of two. */
static Spec **grown(Spec **list, size_t count) {
    if (count & (count - 1))
        return list;
    Spec **longer = arena_allocate(2 * count + 1, sizeof(Spec *));
    return count ? memcpy(longer, list, count * sizeof(Spec *)) : longer;
}

static Spec *append(Blueprint *blueprint, SpecKind kind, const char *name) {
    Spec *spec = arena_allocate(1, sizeof *spec);
    *spec = DEFAULT_SPEC;
    spec->blueprint = blueprint;
    spec->kind = kind;
    spec->index = blueprint->count;
    spec->is_named = name != NULL;
    spec->name = name ? name : arena_text("%s_%d", kind_name(kind), spec->index);
    blueprint->specs = grown(blueprint->specs, blueprint->count);
    return blueprint->specs[blueprint->count++] = spec;
}

Spec *blueprint_begin(const char *name, const char *origin) {
    Blueprint *blueprint = arena_allocate(1, sizeof *blueprint);
    *blueprint = (Blueprint){.name = name, .origin = origin};
    return append(blueprint, KIND_INPUT, "input");
}

Spec *spec_add(Spec *input, SpecKind kind, const char *name) {
    Spec *spec = append(input->blueprint, kind, name);
    spec_add_input(spec, input);
    return spec;
}

void spec_add_input(Spec *spec, Spec *input) {
    spec->inputs = grown(spec->inputs, spec->input_count);
    spec->inputs[spec->input_count++] = input;
    input->readers++;
}

Spec *spec_join(Spec *first, SpecKind kind, Spec *second) {
    Spec *spec = spec_add(first, kind, NULL);
    spec_add_input(spec, second);
    return spec;
}

static bool is_one_pixel(Size size) {
    return size.side == 1 || (size.height == 1 && size.width == 1);
}

const Blueprint *blueprint_finish(Blueprint *blueprint) {
    for (int i = 1; i < blueprint->count; i++) {
        Spec *spec = blueprint->specs[i];
        spec->is_vector = spec->kind != KIND_RESIZE && spec->kind != KIND_CONV_TRANSPOSE;
        spec->has_fixed_size = true;
        for (int n = 0; n < spec->input_count; n++) {
            const Spec *source = spec->like ? spec->like : spec->inputs[n];
            spec->is_vector &= source->is_vector;
            spec->has_fixed_size &= source->has_fixed_size;
        }
        bool adapts = spec->kind == KIND_ADAPTIVE_AVG_POOL || spec->kind == KIND_ADAPTIVE_MAX_POOL;
        if (adapts || spec->kind == KIND_FLATTEN)
            spec->is_vector = is_one_pixel(spec->output_size);
        spec->has_fixed_size |= adapts || spec->is_vector || size_is_set(spec->size);
    }
    return blueprint;
}

const Spec *blueprint_head(const Blueprint *blueprint) {
    for (int i = blueprint->count - 1; i > 0; i--)
        if (blueprint->specs[i]->kind <= KIND_LINEAR)
            return blueprint->specs[i];
    return NULL;
}

int blueprint_count(const Blueprint *blueprint, SpecKind kind) {
    int count = 0;
    for (int i = 1; i < blueprint->count; i++)
        count += blueprint->specs[i]->kind == kind;
    return count;
}

bool spec_can_standardize(const Spec *spec) {
    return spec->kind == KIND_CONV && !spec->inputs[0]->is_vector &&
           spec != blueprint_head(spec->blueprint);
}

bool blueprint_can_standardize(const Blueprint *blueprint) {
    for (int i = 1; i < blueprint->count; i++)
        if (spec_can_standardize(blueprint->specs[i]))
            return true;
    return false;
}

bool blueprint_has_norm(const Blueprint *blueprint, const char *prefix) {
    for (int i = 1; i < blueprint->count; i++) {
        const Spec *spec = blueprint->specs[i];
        if (spec->kind == KIND_NORM && !spec->type &&
            (!prefix || name_has_prefix(spec->name, prefix)))
            return true;
    }
    return false;
}

bool blueprint_takes_any_size(const Blueprint *blueprint) {
    for (int i = 1; i < blueprint->count; i++) {
        const Spec *spec = blueprint->specs[i];
        if (spec->kind == KIND_FLATTEN && !spec->inputs[0]->has_fixed_size)
            return false;
    }
    return true;
}

Numbers numbers_in_arena(const double *values, int count) {
    return (Numbers){memcpy(arena_allocate(count, sizeof(double)), values, count * sizeof(double)),
                     count};
}
