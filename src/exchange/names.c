#include "exchange/names.h"

#include "base/arena.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "io/weights/checkpoint.h"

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

/* encoder.stages.0.layers.2.layer.1.convolution.weight is layer1.2.conv2.weight. */
static const char *from_transformers(const char *name) {
    if (!key_matches(name, "@(embedder.embedder|encoder.stages).*"))
        return NULL;
    if (!key_matches(name,
                     "*@(embedder|shortcut|layer.[0-9]).@(convolution|normalization).+([a-z_])"))
        return name;
    bool is_norm = strstr(name, ".normalization.");
    const char *kind = is_norm ? "bn" : "conv", *tensor = strrchr(name, '.');
    int stage, block, layer;
    int numbers = sscanf(name, "encoder.stages.%4d.layers.%4d.layer.%1d", &stage, &block, &layer);
    if (numbers == 3)
        return arena_text("layer%d.%d.%s%d%s", stage + 1, block, kind, layer + 1, tensor);
    if (numbers == 2)
        return arena_text("layer%d.%d.downsample.%d%s", stage + 1, block, is_norm, tensor);
    return arena_text("%s1%s", kind, tensor);
}

/* nn.Sequential(*resnet.children()) numbers the parts. */
static const char *from_sequential(const char *name) {
    static const char *const PARTS[] = {"conv1",  "bn1",    [4] = "layer1",
                                        "layer2", "layer3", "layer4"};
    return key_matches(name, "[014567].*") ? arena_text("%s%s", PARTS[*name - '0'], name + 1)
                                           : NULL;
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

/* The prefixes under which a tensor of this name stands. */
static Strings find_prefixes(const Arrays *tensors, const char *landmark) {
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
 * It is renamed only if there is exactly one linear layer to choose. */
static void rename_classifier(const Arrays *tensors, const char **new_names, const char *head,
                              const char *path) {
    int weight = 0, bias = -1, linear_layers = 0;
    for (int i = 0; i < tensors->count; i++)
        if (may_be_classifier(new_names[i]) && tensors->items[i].rank == 2 &&
            key_matches(tensors->items[i].name, "!(*@(criteri|loss)*).weight")) {
            weight = i;
            linear_layers++;
        }
    const char *head_weight = arena_text("%s.weight", head);
    if (linear_layers != 1 || (new_names[weight] && strcmp(new_names[weight], head_weight) == 0))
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
        else if (key_matches(other, "*@(.+([0-9]).|norm|bn)*"))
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
        const char *name =
            arena_text("%s", tensors->items[i].name); /* which outlasts the old one */
        if (strncmp(name, prefix, strlen(prefix)) == 0)
            new_names[i] = naming->translate(name + strlen(prefix));
    }
    rename_classifier(tensors, new_names,
                      naming->translate == from_timm_mobile ? "classifier" : "fc", path);
    Array *array = tensors->items;
    for (int i = 0, count = tensors->count; i < count; i++)
        if (new_names[i]) {
            free(array->name);
            array++->name = format_text("%s", new_names[i]);
        } else {
            strings_append(left_out, array->name);
            arrays_remove(tensors, array);
        }
}

static void split_unet(Arrays *tensors, Arrays *decoder, const char *wrapper) {
    arrays_move(tensors, arena_text("%sdecoder.", wrapper), decoder, "decoder.");
    arrays_move(tensors, arena_text("%ssegmentation_head.", wrapper), decoder,
                "segmentation_head.");
    arrays_move(tensors, arena_text("%sencoder.model.", wrapper), tensors, ""); /* from timm */
    arrays_move(tensors, arena_text("%sencoder.", wrapper), tensors, "");
}

Status names_translate(Arrays *tensors, Arrays *decoder, Strings *left_out, const char *path,
                       Error *error) {
    Strings wrappers = find_prefixes(tensors, UNET_LANDMARK);
    if (wrappers.count)
        split_unet(tensors, decoder, wrappers.items[0]);
    for (const Naming *naming = NAMINGS; naming < NAMINGS + COUNT_OF(NAMINGS); naming++) {
        Strings prefixes = find_prefixes(tensors, naming->landmark);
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

void names_join_unet(Arrays *tensors, Arrays *decoder, const ModelConfig *config) {
    for (int i = tensors->count; i-- > 0;)
        if (name_is_of_classifier(tensors->items[i].name, tensors))
            arrays_remove(tensors, &tensors->items[i]);
    arrays_move(tensors, "", tensors, model_encoder_prefix(config));
    arrays_move(decoder, "", tensors, "");
}

Strings names_of_encoder(const Strings *prefixes) {
    Strings names = {0};
    for (int i = 0; i < prefixes->count; i++) {
        const char *name = prefixes->items[i];
        const char *start = key_matches(name, "encoder.model.*") ? "encoder.model." : "encoder.";
        strings_append(&names, name + (key_matches(name, "encoder.*") ? strlen(start) : 0));
    }
    return arena_keep_strings(names);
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
