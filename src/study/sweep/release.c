/* A sweep's cells are compared, so all of them train as under the release that began it. */
#include "base/release.h"
#include "base/arena.h"
#include "config/document.h"
#include "io/files.h"
#include "study/sweep/grid.h"

#include <dirent.h>

static int is_named_as_run(const struct dirent *entry) {
    return key_matches(entry->d_name, "*+seed-+([0-9])");
}

static Release oldest_run(const char *dir, Release oldest) {
    struct dirent **entries = NULL;
    int count = scandir(dir, &entries, is_named_as_run, NULL);
    arena_keep(entries);
    for (int i = 0; i < count; i++) {
        const struct dirent *entry = arena_keep(entries[i]);
        char *run = arena_text("%s/%s", dir, entry->d_name), *text;
        const char *path = arena_keep(run_file_path(run, FILE_CONFIG));
        if (run_wrote_folder(run) &&
            file_read(path, DOCUMENT_MAX_BYTES, &text, &(size_t){0}, &(Error){0}) == STATUS_OK &&
            release_of_config(arena_keep(text)) > oldest)
            oldest = release_of_config(text);
    }
    return oldest;
}

Release sweep_release(const char *dir) {
    char *path = arena_text("%s/sweep.json", dir);
    json_t *plan = is_sweep_plan(path) ? arena_keep_json(json_load_file(path, 0, NULL)) : NULL;
    const char *name = json_string_value(json_object_get(plan, "began_with"));
    /* Before 0.3, a plan stored no version. */
    return name ? release_named(name) : oldest_run(dir, plan ? RELEASE_0_2 : RELEASE_CURRENT);
}
