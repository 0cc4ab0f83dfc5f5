#include "base/arena.h"
#include "config/net/net_file.h"
#include "config/values.h"
#include "models/kinds.h"

/* A made-up name is needed only if a later layer has to say it. */
static bool needs_name(const Spec *spec) {
    const Blueprint *blueprint = spec->blueprint;
    bool needed = spec->is_named;
    for (int i = spec->index + 1; i < blueprint->count && !needed; i++) {
        const Spec *later = blueprint->specs[i];
        needed = later->like == spec;
        for (int n = 0; n < later->input_count; n++)
            needed |= later->inputs[n] == spec && (later->input_count > 1 || i > spec->index + 1);
    }
    return needed;
}

static const char *setting_text(const Spec *spec, const Option *setting) {
    const char *text = value_text(spec, setting);
    bool is_one_item = text[0] == '[' && !strchr(text, ',') && strcmp(setting->key, "shape") != 0;
    return is_one_item ? arena_text("%.*s", (int)strlen(text) - 2, text + 1) : text;
}

static void write_layer(char **text, const Spec *spec) {
    const KindInfo *kind = kind_info(spec->kind);
    if (needs_name(spec))
        arena_append(text, "name: %s, ", text_as_yaml(spec->name));
    arena_append(text, "kind: %s", kind_name(spec->kind));
    if (spec->input_count > 1 || spec->inputs[0]->index != spec->index - 1)
        for (int n = 0; n < spec->input_count; n++)
            arena_append(text, "%s%s%s", n ? ", " : ", inputs: [",
                         text_as_yaml(spec->inputs[n]->name), n + 1 < spec->input_count ? "" : "]");
    for (int i = 0; net_setting_at(i); i++) {
        const Option *setting = net_setting_at(i);
        if (lists_word(kind->required, setting->key) ||
            (lists_word(kind->settings, setting->key) &&
             !value_equals(spec, &DEFAULT_SPEC, setting)))
            arena_append(text, ", %s: %s", setting->key, setting_text(spec, setting));
    }
    if (spec->like)
        arena_append(text, ", like: %s", text_as_yaml(spec->like->name));
}

const char *net_file_text(const Blueprint *blueprint, const char *indent) {
    char *text = arena_text("%slayers:\n", indent);
    for (int i = 1; i < blueprint->count; i++) {
        char *line = NULL;
        write_layer(&line, blueprint->specs[i]);
        arena_append(&text, "%s  - {%s}\n", indent, line);
    }
    if (blueprint->unused_count)
        arena_append(&text, "%sunused:\n", indent);
    for (int i = 0; i < blueprint->unused_count; i++)
        arena_append(&text, "%s  %s: %s\n", indent, text_as_yaml(blueprint->unused[i].name),
                     value_text(&blueprint->unused[i], net_setting_find("shape")));
    return text;
}
