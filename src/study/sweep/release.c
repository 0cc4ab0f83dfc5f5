/* A sweep's cells are compared, so all of them train as under the release that began it. */
#include "base/memory.h"
#include "config/document.h"
#include "io/files.h"
#include "io/version.h"
#include "study/sweep/grid.h"

#include <dirent.h>
#include <stdlib.h>

static int is_named_as_run(const struct dirent *entry) {
    return key_matches(entry->d_name, "*+seed-+([0-9])");
}

static Release oldest_run(const char *dir, Release oldest) {
    struct dirent **entries = NULL;
    int count = scandir(dir, &entries, is_named_as_run, NULL);
    for (int i = 0; i < count; i++) {
        char *run = format_text("%s/%s", dir, entries[i]->d_name), *text = NULL;
        char *path = run_file_path(run, FILE_CONFIG);
        if (run_wrote_folder(run) &&
            file_read(path, DOCUMENT_MAX_BYTES, &text, &(size_t){0}, &(Error){0}) == STATUS_OK &&
            release_of_config(text) > oldest)
            oldest = release_of_config(text);
        free(text);
        free(path);
        free(run);
        free(entries[i]);
    }
    free(entries);
    return oldest;
}

Release sweep_release(const char *dir) {
    char *path = format_text("%s/sweep.json", dir);
    json_t *plan = is_sweep_plan(path) ? json_load_file(path, 0, NULL) : NULL;
    const char *name = json_string_value(json_object_get(plan, "began_with"));
    /* Before 0.3, a plan stored no version. */
    Release release =
        name ? release_named(name) : oldest_run(dir, plan ? RELEASE_0_2 : RELEASE_CURRENT);
    json_decref(plan);
    free(path);
    return release;
}
