/* A page gets passed around, and a path tells of its owner. So pages and figures have none. */
#include "config/options.h"
#include "study/report/data.h"

#include <string.h>

static const char *last_name(const char *value) {
    char *path = unwrapped(value, "");
    for (size_t end = strlen(path); end && path[end - 1] == '/'; end--)
        path[end - 1] = '\0';
    return basename(path);
}

/* A sweep's run is named after its settings, and has a checksum too if one is a path. */
static void hide_in_name(ReportRun *run, const char *key) {
    const char *name = run->dir, *part = strstr(name, key);
    if (part && part[strlen(key)] == '-' &&
        key_matches(name, "*+[0-9a-f]+([0-9a-f])?(+fold-*)+seed-*"))
        run->dir =
            arena_text("%.*s%s", (int)(part - name + strlen(key)), name, part + strcspn(part, "+"));
}

/* A path's last name, or a net's without its checksum, is numbered if an earlier one has it too. */
static void hide_key(ReportRuns runs, const char *key) {
    bool is_net = !key_takes_path(key);
    Texts paths = {0}, names = {0};
    EACH (run, runs) {
        if (!is_net)
            hide_in_name(run, key);
        const char *path = setting_of(run->settings, key);
        if (!path)
            continue;
        int index = texts_add(&paths, path), number = 0;
        if (!names.items || index == names.count)
            APPEND(&names, is_net && strrchr(path, '-')
                               ? arena_text("%.*s", (int)(strrchr(path, '-') - path), path)
                               : last_name(path));
        const char *name = names.items[index];
        for (int i = 0; i <= index; i++)
            number += same_text(names.items[i], name);
        run->settings = settings_with(run->settings, key,
                                      number > 1 ? arena_text("%s (%d)", name, number) : name);
    }
}

void report_data_hide_paths(ReportData *data) {
    for (int i = 0; option_at(i); i++)
        if (option_at(i)->type == OPTION_PATH || option_at(i)->type == OPTION_NET)
            hide_key(data->runs, option_at(i)->key);
    EACH (run, data->runs)
        EACH (own, run->config)
            if (key_takes_path(own->key) && !key_matches(own->value, "@(none|auto|synthetic)"))
                own->value = "(a path)";
    summarize(data);
}
