/* Reads a net file, and checks all that does not depend on shapes. */
#include "base/arena.h"
#include "base/text.h"
#include "config/net/net_file.h"
#include "config/values.h"
#include "models/kinds.h"

#include <unistd.h>

enum { MAX_NAME_BYTES = 200, MAX_NET_BYTES = 900000, MAX_NET_NODES = 130000 };

static Spec *find_layer(const Blueprint *blueprint, const char *name) {
    for (int i = blueprint->count - 1; i >= 0; i--) /* a layer named `input` hides the image */
        if (blueprint->specs[i]->is_named && strcmp(blueprint->specs[i]->name, name) == 0)
            return blueprint->specs[i];
    return NULL;
}

static Status read_reference(Spec **spec, const Blueprint *blueprint, const Node *node,
                             Error *error) {
    *spec = find_layer(blueprint, node->text);
    return *spec ? STATUS_OK
                 : BAD_NODE(node, error,
                            "no layer above is named '%.80s'; name an earlier layer, or `input`",
                            node->text);
}

/* A tensor's name becomes a path in a checkpoint. */
static Status check_name(const Blueprint *blueprint, const char *name, bool has_tensors,
                         const Node *node, Error *error) {
    if (!*name || strpbrk(name, has_tensors ? "/\n\r\t" : "\n\r\t") || strcmp(name, ".") == 0 ||
        strlen(name) > MAX_NAME_BYTES)
        return BAD_NODE(node, error, "a name must be one line of up to %d bytes, without `/`",
                        MAX_NAME_BYTES);
    const Spec *same = find_layer(blueprint, name);
    if (same && same->index)
        return BAD_NODE(node, error,
                        "%s is already the name of the layer on line %d; choose another", name,
                        same->line);
    return STATUS_OK;
}

static Status read_setting(Spec *spec, const Option *setting, const Node *node, Error *error) {
    Spec parsed = {0}; /* since setting a list frees the one before */
    Status status = value_set(&parsed, setting, node, error);
    if (option_is_list(setting))
        arena_keep(((Numbers *)((char *)&parsed + setting->offset))->values);
    memcpy((char *)spec + setting->offset, (char *)&parsed + setting->offset, value_bytes(setting));
    return status;
}

static Status read_settings(Spec *spec, const Node *layer, Error *error) {
    const KindInfo *kind = kind_info(spec->kind);
    for (const Node *entry = layer->items; entry < layer->items + layer->count; entry++) {
        if (lists_word("name kind inputs", entry->key))
            continue;
        if (!lists_word(kind->settings, entry->key))
            return BAD_NODE(entry, error,
                            "layer %s has no setting %.80s; %s. %s takes: name inputs %s",
                            spec->name, entry->key,
                            key_matches(entry->key, "@(in_*|num_features|num_channels|inplace)")
                                ? "Cohort works that out, so remove it"
                                : "check its spelling",
                            kind_name(spec->kind), kind->settings ? kind->settings : "");
        if (strcmp(entry->key, "like") == 0) {
            Blueprint earlier = *spec->blueprint;
            earlier.count--;
            TRY(read_reference(&spec->like, &earlier, entry, error));
        } else if (read_setting(spec, net_setting_find(entry->key), entry, error) != STATUS_OK) {
            error_set(error, "%s (layer %s)", arena_text("%s", error->message), spec->name);
            return STATUS_BAD_INPUT;
        }
    }
    for (int i = 0; net_setting_at(i); i++)
        if (lists_word(kind->required, net_setting_at(i)->key) &&
            !node_find(layer, net_setting_at(i)->key))
            return BAD_NODE(layer, error, "layer %s lacks %s; add it", spec->name,
                            net_setting_at(i)->key);
    return STATUS_OK;
}

/* What is wrong with the layer's settings together, or NULL. */
static const char *find_conflict(const Spec *spec, const Node *layer) {
    int sides = spec->padding.count;
    if (spec->kind == KIND_PAD)
        return spec->like && node_find(layer, "padding") ? "has both padding and like; keep one"
               : sides == 0 || sides > 6 || (sides > 1 && sides % 2)
                   ? "needs 1, 2, 4 or 6 numbers as padding"
               : spec->stride.height ? "needs one number as stride"
                                     : NULL;
    for (int i = 0; i < sides; i++)
        if (spec->padding.values[i] < 0)
            return "has negative padding; crop with a pad layer";
    if (sides == 3 || sides > 4)
        return "needs 1, 2 or 4 numbers as padding";
    if (!sides && spec->kind == KIND_CONV_TRANSPOSE)
        return "cannot have padding: same; give a number";
    if (spec->scale_factor.count > 2 || spec->output_padding.count > 2 ||
        spec->shape.count > MAX_RANK)
        return "has a list with too many numbers; give one for each axis";
    if (spec->kind == KIND_RESIZE &&
        !!spec->like + !!spec->scale_factor.count + size_is_set(spec->size) != 1)
        return "needs exactly one of scale_factor, size and like";
    if (spec->align_corners && !spec->mode)
        return "has align_corners, which needs mode: bilinear";
    return NULL;
}

static Status read_kind(SpecKind *kind, const Node *layer, Error *error) {
    const Option option = {"kind", 0, OPTION_CHOICE, .choices = kind_names};
    if (!node_find(layer, "kind"))
        return BAD_NODE(layer, error, "a layer needs a kind, as in {name: bn1, kind: norm}");
    return value_set(kind, &option, node_find(layer, "kind"), error);
}

static Status read_layer(Blueprint *blueprint, const Node *layer, Error *error) {
    SpecKind kind = KIND_CONV;
    TRY(read_kind(&kind, layer, error));
    const KindInfo *info = kind_info(kind);
    const Node *name = node_find(layer, "name"), *inputs = node_find(layer, "inputs");
    if (name)
        TRY(check_name(blueprint, name->text, info->has_tensors, name, error));
    else if (info->has_tensors)
        return BAD_NODE(layer, error, "a %s layer has tensors, so give it a name", kind_name(kind));

    int count = inputs && inputs->kind == NODE_LIST ? inputs->count : 1;
    if (info->most_inputs ? count < 2 || count > info->most_inputs : count != 1)
        return BAD_NODE(layer, error, "a %s layer takes %s, not %d; list them as inputs: [NAME, …]",
                        kind_name(kind),
                        info->most_inputs > 2 ? "two or more inputs"
                        : info->most_inputs   ? "two inputs"
                                              : "one input",
                        count);
    Spec **sources = arena_allocate(count, sizeof(Spec *));
    sources[0] = blueprint->specs[blueprint->count - 1];
    for (int n = 0; inputs && n < count; n++)
        TRY(read_reference(&sources[n], blueprint,
                           inputs->kind == NODE_LIST ? &inputs->items[n] : inputs, error));
    Spec *spec = spec_add(sources[0], kind, name ? name->text : NULL);
    for (int n = 1; n < count; n++)
        spec_add_input(spec, sources[n]);
    spec->line = layer->line;
    TRY(read_settings(spec, layer, error));
    const char *conflict = find_conflict(spec, layer);
    return conflict ? BAD_NODE(layer, error, "layer %s %s", spec->name, conflict) : STATUS_OK;
}

/* A tensor with a name of its own must not take the place of a layer's, such as fc.weight. */
static Status check_tensor_name(const Blueprint *blueprint, const char *name, const Node *node,
                                Error *error) {
    if (strcmp(name, "__metadata__") == 0)
        return BAD_NODE(node, error, "safetensors reserves the name %s; choose another", name);
    if (!key_matches(name, "*.@(weight|bias|tau|running_mean|running_var|num_batches_tracked)"))
        return STATUS_OK;
    const Spec *owner =
        find_layer(blueprint, arena_text("%.*s", (int)(strrchr(name, '.') - name), name));
    if (owner && owner->kind <= KIND_LAYER_NORM)
        return BAD_NODE(node, error, "%s would be a tensor of the layer on line %d; rename one",
                        name, owner->line);
    return STATUS_OK;
}

static Status read_unused(Blueprint *blueprint, const Node *map, Error *error) {
    if (map->kind != NODE_MAP && !node_is_null(map))
        return BAD_NODE(map, error, "unused maps names to shapes, as in {aux.bias: [10]}");
    blueprint->unused = arena_allocate(map->count, sizeof(Spec));
    for (const Node *entry = map->items; entry < map->items + map->count; entry++) {
        TRY(check_name(blueprint, entry->key, true, entry, error));
        TRY(check_tensor_name(blueprint, entry->key, entry, error));
        Spec *spec = &blueprint->unused[blueprint->unused_count++];
        *spec = (Spec){blueprint, KIND_UNUSED, .name = entry->key};
        TRY(read_setting(spec, net_setting_find("shape"), entry, error));
        double size = 1;
        for (int axis = 0; axis < spec->shape.count; axis++)
            size *= spec->shape.values[axis];
        if (spec->shape.count > MAX_RANK || size > MAX_TENSOR_SIZE)
            return BAD_NODE(entry, error, "%s is over the limit of %d axes or %d values; remove it",
                            entry->key, MAX_RANK, MAX_TENSOR_SIZE);
    }
    return STATUS_OK;
}

static Status check_wiring(const Blueprint *blueprint, const Node *layers, Error *error) {
    for (int i = 1; i < blueprint->count; i++) {
        const Spec *spec = blueprint->specs[i];
        const Node *node = &layers->items[i - 1];
        if (!spec->readers && i + 1 < blueprint->count)
            return BAD_NODE(node, error,
                            "no layer reads %s; list it in a later layer's inputs, or remove it",
                            spec->name);
        if (spec->kind == KIND_SCALE || spec->kind == KIND_SHIFT)
            TRY(check_tensor_name(blueprint, spec->name, node, error));
    }
    if (!blueprint_head(blueprint))
        return BAD_NODE(layers, error, "the net has no weights; add a conv or linear layer");
    return STATUS_OK;
}

/* Runs and checkpoints store the net inside their config, which must stay readable. */
static Status check_stored_size(const Blueprint *blueprint, const Node *layers, Error *error) {
    const char *text = net_file_text(blueprint, "    ");
    int bytes = 0, nodes = 0;
    for (; text[bytes]; bytes++)
        nodes += strchr(",:[{", text[bytes]) ? 1 + (text[bytes] == '{') : 0;
    if (bytes > MAX_NET_BYTES || nodes > MAX_NET_NODES)
        return BAD_NODE(layers, error,
                        "written out, the net is over the limit of %d bytes or %d keys and values; "
                        "use shorter names or fewer layers",
                        MAX_NET_BYTES, MAX_NET_NODES);
    return STATUS_OK;
}

static Status read_net(const Blueprint **result, const Node *root, const char *name, Error *error) {
    const Node *layers = root->kind == NODE_LIST ? root : node_find(root, "layers");
    if (!layers || layers->kind != NODE_LIST)
        return BAD_NODE(
            layers ? layers : root, error,
            "a net file needs `layers:`, with a line such as `- {kind: relu}` for each; "
            "`cohort explain CONFIG --net` prints an example");
    if (layers->count > MAX_NET_LAYERS)
        return BAD_NODE(layers, error, "%d layers are over the limit of %d; use fewer",
                        layers->count, MAX_NET_LAYERS);
    for (int i = 0; root->kind == NODE_MAP && i < root->count; i++)
        if (!lists_word("name layers unused", root->items[i].key))
            return BAD_NODE(&root->items[i], error,
                            "unknown key %.80s; a net has name, layers and unused",
                            root->items[i].key);
    const Node *title = node_find(root, "name"), *unused = node_find(root, "unused");
    Blueprint *blueprint = blueprint_begin(title ? title->text : name, root->origin)->blueprint;
    for (int i = 0; i < layers->count; i++)
        TRY(read_layer(blueprint, &layers->items[i], error));
    if (unused)
        TRY(read_unused(blueprint, unused, error));
    TRY(check_wiring(blueprint, layers, error));
    TRY(check_stored_size(blueprint, layers, error));
    *result = blueprint_finish(blueprint);
    return STATUS_OK;
}

Status net_file_read(const Blueprint **blueprint, const Node *node, Error *error) {
    if (node->kind != NODE_TEXT)
        return read_net(blueprint, node, "net", error);
    /* A config that comes with its net works from any folder. */
    const char *origin = node->line ? node->origin : "";
    const char *beside = arena_text("%.*s%s", (int)(basename(origin) - origin), origin, node->text);
    bool is_beside = access(node->text, F_OK) != 0 && access(beside, F_OK) == 0;
    Node root;
    TRY(document_read(&root, is_beside ? beside : node->text, error));
    const char *file = basename(node->text), *dot = strrchr(file, '.');
    const char *stem =
        arena_text("%.*s", dot && dot > file ? (int)(dot - file) : MAX_NAME_BYTES, file);
    return read_net(blueprint, &root, arena_keep(text_as_utf8(stem)), error);
}
