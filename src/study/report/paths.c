/* A page gets passed around, and a path tells of its owner. So pages and figures have none. */
#include "config/options.h"
#include "study/report/data.h"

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
static Settings with_hidden_path(Settings values, const char *key, Settings *names) {
    const char *path = setting_of(values, key);
    if (path && !setting_of(*names, path)) {
        int length, other_length, number = 1;
        const char *name = last_name(path, &length);
        length -= length && name[0] != '"' && name[length - 1] == '"'; /* YAML's quote */
        for (int i = 0; i < names->count; i++) {
            const char *other = last_name(names->items[i].key, &other_length);
            number += other_length >= length && other_length <= length + 1 &&
                      strncmp(other, name, length) == 0;
        }
        *names = settings_with(*names, path,
                               number > 1 ? arena_text("%.*s (%d)", length, name, number)
                                          : arena_text("%.*s", length, name));
    }
    return settings_with(values, key, setting_of(*names, path));
}

/* A sweep's run is named after its settings, and has a checksum too if one is a path. */
static void hide_in_name(ReportRun *run, const char *key) {
    const char *name = run->dir, *part = strstr(name, key);
    if (part && part[strlen(key)] == '-' && key_matches(name, "*+[0-9a-f]+([0-9a-f])+seed-*"))
        run->dir =
            arena_text("%.*s%s", (int)(part - name + strlen(key)), name, part + strcspn(part, "+"));
}

/* The config as far as it can be shown: each key, but no path's value. */
static char *without_paths(const char *config) {
    char *shown = arena_text("%s", ""), section[64] = "";
    for (const char *line = config; *line;) {
        int length = (int)strcspn(line, "\n"), indent = (int)strspn(line, " ");
        int name = (int)strcspn(line + indent, ":\n");
        if (!indent)
            snprintf(section, sizeof section, "%.*s", name, line);
        char *key = arena_text("%s.%.*s", section, name, line + indent);
        int index = option_find(key + (strcmp(section, "derived") == 0 ? strlen("derived.") : 0));
        char *value = arena_text("%.*s", length - indent - name, line + indent + name);
        if (index >= 0 && option_at(index)->type == OPTION_PATH &&
            !key_matches(value, ": @(none|auto|synthetic)"))
            arena_append(&shown, "%.*s: (a path)\n", indent + name, line);
        else
            arena_append(&shown, "%.*s\n", length, line);
        line += length + (line[length] == '\n');
    }
    return shown;
}

void report_data_hide_paths(ReportData *data) {
    for (int i = 0; option_at(i); i++) {
        const char *key = option_at(i)->key;
        if (option_at(i)->type != OPTION_PATH || strcmp(key, "run.dir") == 0)
            continue;
        Settings names = {0};
        for (int r = 0; r < data->runs.count; r++) {
            ReportRun *run = data->runs.items[r];
            run->settings = with_hidden_path(run->settings, key, &names);
            run->config = with_hidden_path(run->config, key, &names);
            hide_in_name(run, key);
        }
    }
    if (data->config)
        data->config = without_paths(data->config);
}
