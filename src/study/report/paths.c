/* A page gets passed around, and a path tells of its owner. So pages and figures have none. */
#include "base/memory.h"
#include "base/text.h"
#include "config/options.h"
#include "study/report/data.h"

#include <stdlib.h>
#include <string.h>

static const char *last_name(const char *path, int *length) {
    const char *end = path + strlen(path), *start;
    while (end > path && end[-1] == '/')
        end--;
    for (start = end; start > path && start[-1] != '/';)
        start--;
    *length = (int)(end - start);
    return start;
}

/* `names` maps each path so far to its last name, which is numbered if another path has it. */
static void hide_value(json_t *values, const char *key, json_t *names) {
    const char *path = text_at(values, key), *other;
    if (!path)
        return;
    if (!json_object_get(names, path)) {
        int length, other_length, number = 1;
        const char *name = last_name(path, &length);
        length -= length && name[0] != '"' && name[length - 1] == '"'; /* YAML's quote */
        json_t *unused;
        json_object_foreach (names, other, unused) {
            const char *other_name = last_name(other, &other_length);
            number += other_length >= length && other_length <= length + 1 &&
                      strncmp(other_name, name, length) == 0;
        }
        json_object_set_new(names, path,
                            number > 1 ? json_sprintf("%.*s (%d)", length, name, number)
                                       : json_stringn(name, length));
    }
    json_object_set(values, key, json_object_get(names, path));
}

/* A sweep's run is named after its settings, and has a checksum too if one is a path. */
static void hide_in_name(json_t *run, const char *key) {
    const char *name = text_at(run, "dir"), *part = strstr(name, key);
    if (part && part[strlen(key)] == '-' && key_matches(name, "*+[0-9a-f]+([0-9a-f])+seed-*"))
        json_object_set_new(run, "dir",
                            json_sprintf("%.*s%s", (int)(part - name + strlen(key)), name,
                                         part + strcspn(part, "+")));
}

/* The config as far as it can be shown: each key, but no path's value. */
static char *without_paths(const char *config) {
    char *shown = format_text("%s", ""), section[64] = "";
    for (const char *line = config; *line;) {
        int length = (int)strcspn(line, "\n"), indent = (int)strspn(line, " ");
        int name = (int)strcspn(line + indent, ":\n");
        if (!indent)
            snprintf(section, sizeof section, "%.*s", name, line);
        char *key = format_text("%s.%.*s", section, name, line + indent);
        int index = option_find(key + (strcmp(section, "derived") == 0 ? strlen("derived.") : 0));
        char *value = format_text("%.*s", length - indent - name, line + indent + name);
        if (index >= 0 && option_at(index)->type == OPTION_PATH &&
            !key_matches(value, ": @(none|auto|synthetic)"))
            text_append(&shown, "%.*s: (a path)\n", indent + name, line);
        else
            text_append(&shown, "%.*s\n", length, line);
        free(key);
        free(value);
        line += length + (line[length] == '\n');
    }
    return shown;
}

void report_data_hide_paths(ReportData *data) {
    json_t *baseline = json_object_get(json_object_get(data->plan, "report"), "baseline"), *run;
    for (int i = 0; option_at(i); i++) {
        const char *key = option_at(i)->key;
        if (option_at(i)->type != OPTION_PATH || strcmp(key, "run.dir") == 0)
            continue;
        json_t *names = json_object();
        size_t index;
        json_array_foreach (data->runs, index, run) {
            hide_value(json_object_get(run, "settings"), key, names);
            hide_value(json_object_get(run, "config"), key, names);
            hide_in_name(run, key);
        }
        hide_value(baseline, key, names);
        json_decref(names);
    }
    char *config = data->config ? without_paths(data->config) : NULL;
    free(data->config);
    data->config = config;
}
