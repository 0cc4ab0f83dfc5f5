#include "exchange/names.h"

#include "base/arena.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "config/config.h"

#include <stdlib.h>
#include <string.h>

/* Each of these returns a name in Cohort's form, or NULL if the tensor is no part of the network.
 * A name that only looks like a part is kept, so that it is refused later and not ignored. */

static const char *from_torchvision(const char *name) {
    bool is_part =
        key_matches(name, "@(conv|bn|bn_final|layer|fc|bias|relu|act|maxpool)*([0-9])?(.*)");
    return is_part ? name : NULL;
}

static const char *from_timm_mobile(const char *name) {
    return key_matches(name, "@(conv_stem|bn[12]|blocks|conv_head|norm_head|classifier).*") ? name
                                                                                            : NULL;
}

/* Moves past `start`, if the text begins with it. */
static bool take(const char **text, const char *start) {
    bool found = strncmp(*text, start, strlen(start)) == 0;
    *text += found ? strlen(start) : 0;
    return found;
}

/* Moves past `start`, a small number and a dot. Returns the number, or -1. */
static int take_number(const char **text, const char *start) {
    const char *rest = *text;
    size_t digits = take(&rest, start) ? strspn(rest, "0123456789") : 0;
    if (digits == 0 || digits > 4 || rest[digits] != '.')
        return -1;
    *text = rest + digits + 1;
    return (int)strtol(rest, NULL, 10);
}

/* encoder.stages.0.layers.2.layer.1.convolution.weight is layer1.2.conv2.weight. */
static const char *from_transformers(const char *name) {
    const char *rest = name;
    bool in_stem = take(&rest, "embedder.embedder.");
    int stage = take_number(&rest, "encoder.stages."), block = take_number(&rest, "layers.");
    int layer = take_number(&rest, "layer.");
    bool in_shortcut = take(&rest, "shortcut.");
    bool is_conv = take(&rest, "convolution."), is_norm = take(&rest, "normalization.");
    const char *kind = is_conv ? "conv" : "bn";
    if (!in_stem && stage < 0)
        return NULL;
    if (is_conv != is_norm && in_stem)
        return arena_text("%s1.%s", kind, rest);
    if (is_conv != is_norm && in_shortcut)
        return arena_text("layer%d.%d.downsample.%d.%s", stage + 1, block, is_norm, rest);
    if (is_conv != is_norm && layer >= 0)
        return arena_text("layer%d.%d.%s%d.%s", stage + 1, block, kind, layer + 1, rest);
    return name;
}

/* nn.Sequential(*resnet.children()) numbers the parts: conv1, bn1, relu, maxpool, layer1… */
static const char *from_sequential(const char *name) {
    int child = take_number(&name, "");
    if (child == 0 || child == 1)
        return arena_text("%s.%s", child ? "bn1" : "conv1", name);
    return child >= 4 && child <= 7 ? arena_text("layer%d.%s", child - 3, name) : NULL;
}

#define MOBILE_STEM "conv_stem.weight"

typedef struct {
    const char *landmark; /* a name that every network in this form has */
    const char *(*translate)(const char *name);
    const char *owner; /* of a form that is not Cohort's own */
    bool is_common;    /* the landmark is also found inside networks of other kinds */
} Naming;

static const Naming NAMINGS[] = {
    {"layer1.0.conv1.weight", .translate = from_torchvision},
    {"embedder.embedder.convolution.weight", from_transformers, .owner = "Transformers'"},
    {"4.0.conv1.weight", from_sequential, .owner = "nn.Sequential's"},
    {MOBILE_STEM, .translate = from_timm_mobile},
    {"fc2.weight", from_torchvision, .is_common = true},
};

Strings names_find_prefixes(const Arrays *tensors, const char *landmark) {
    Strings prefixes = {0};
    for (int i = 0; i < tensors->count; i++) {
        const char *name = tensors->items[i].name;
        int length = (int)strlen(name) - (int)strlen(landmark);
        if (text_ends_with(name, landmark) && (length == 0 || name[length - 1] == '.'))
            strings_append(&prefixes, arena_text("%.*s", length, name));
    }
    return arena_keep_strings(prefixes);
}

const char *names_head(const Arrays *tensors) {
    return arrays_find(tensors, MOBILE_STEM) ? "classifier" : "fc";
}

bool name_is_of_classifier(const char *name, const Arrays *tensors) {
    if (key_matches(name, "@(conv_head|bn2|classifier).*"))
        return arrays_find(tensors, MOBILE_STEM) != NULL;
    return name_has_prefix(name, "fc") || strcmp(name, "bias2") == 0; /* Fixup's, before fc */
}

static bool may_be_classifier(const char *new_name) {
    return !new_name || key_matches(new_name, "@(fc|classifier).*");
}

/* Users call their classifier `head` or `classifier`, or put it in a Sequential after a Dropout.
 * Returns the index of its weight, or -1 unless there is exactly one linear layer to choose. */
static int find_classifier(const Arrays *tensors, const char *const *new_names) {
    int found = -1;
    for (int i = 0; i < tensors->count; i++) {
        const Array *array = &tensors->items[i];
        if (!may_be_classifier(new_names[i]) || array->rank != 2 ||
            !text_ends_with(array->name, ".weight") ||
            key_matches(array->name, "*@(criteri|loss)*"))
            continue;
        if (found >= 0)
            return -1;
        found = i;
    }
    return found;
}

static void rename_classifier(const Arrays *tensors, const char **new_names, const char *head,
                              const char *path) {
    int weight = find_classifier(tensors, new_names), bias = -1;
    const char *head_weight = arena_text("%s.weight", head);
    if (weight < 0 || (new_names[weight] && strcmp(new_names[weight], head_weight) == 0))
        return;
    const char *name = tensors->items[weight].name;
    size_t layer_length = strlen(name) - strlen("weight"), module_length = strcspn(name, ".") + 1;
    for (int i = 0; i < tensors->count; i++) {
        const char *other = tensors->items[i].name;
        if (i == weight || !may_be_classifier(new_names[i]) ||
            strncmp(other, name, module_length) != 0)
            continue;
        if (strncmp(other, name, layer_length) == 0 && strcmp(other + layer_length, "bias") == 0)
            bias = i;
        else if (key_matches(other, "*.+([0-9]).*") || key_matches(other, "*@(norm|bn)*"))
            return; /* the head has more layers, such as a BatchNorm1d */
    }
    notice("%s: took %.*s as the classifier, %s", path, (int)layer_length - 1, name, head);
    new_names[weight] = head_weight;
    if (bias >= 0)
        new_names[bias] = arena_text("%s.bias", head);
}

static void translate(Arrays *tensors, Strings *left_out, const Naming *naming, const char *prefix,
                      const char *path) {
    if (*prefix)
        notice("%s: dropped the prefix \"%s\" from the network's names", path, prefix);
    if (naming->owner)
        notice("%s: changed %s names to torchvision's", path, naming->owner);
    const char **new_names = (const char **)arena_allocate(tensors->count, sizeof *new_names);
    for (int i = 0; i < tensors->count; i++) {
        const char *rest = tensors->items[i].name;
        new_names[i] = take(&rest, prefix) ? naming->translate(rest) : NULL;
    }
    rename_classifier(tensors, new_names,
                      naming->translate == from_timm_mobile ? "classifier" : "fc", path);
    int kept = 0;
    for (int i = 0; i < tensors->count; i++) {
        Array array = tensors->items[i];
        if (!new_names[i]) {
            strings_append(left_out, array.name);
            array_free(&array);
            continue;
        }
        array.name = format_text("%s", new_names[i]);
        free(tensors->items[i].name); /* only now, since the new name may be a part of it */
        tensors->items[kept++] = array;
    }
    tensors->count = kept;
}

Status names_translate(Arrays *tensors, Strings *left_out, const char *path, Error *error) {
    for (const Naming *naming = NAMINGS; naming < NAMINGS + COUNT_OF(NAMINGS); naming++) {
        Strings prefixes = names_find_prefixes(tensors, naming->landmark);
        bool at_top = strings_find(&prefixes, "") >= 0;
        if (at_top || prefixes.count == 1) {
            translate(tensors, left_out, naming, at_top ? "" : prefixes.items[0], path);
            break;
        }
        if (prefixes.count && !naming->is_common)
            return BAD_INPUT(error,
                             "%s holds %d networks, such as under \"%s\" and \"%s\"; save a file "
                             "with only the tensors whose names start with one of these",
                             path, prefixes.count, prefixes.items[0], prefixes.items[1]);
    }
    return STATUS_OK;
}

const char *names_summary(const Strings *names) {
    enum { SHOWN = 4 };
    char *text = arena_text("%s", "");
    for (int i = 0; i < min_int(names->count, SHOWN); i++)
        arena_append(&text, "%s%.120s", i ? ", " : "", names->items[i]);
    if (names->count > SHOWN)
        arena_append(&text, " and %d more", names->count - SHOWN);
    return text;
}
