/* Runs side by side: finding them, and the keys in which they differ. */
#include "base/memory.h"
#include "base/text.h"
#include "config/options.h"
#include "io/files.h"
#include "study/report/data.h"
#include "study/report/report.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_DEPTH = 3 }; /* so that a folder of images is not searched to its end */

static void find_runs(Strings *found, const char *dir, int depth) {
    /* Another program's folder may have a config.yaml too. */
    if (folder_has(dir, "config.yaml") &&
        (!depth || folder_has(dir, "metrics.jsonl") || folder_has(dir, "result.json"))) {
        strings_append(found, dir);
    } else if (depth < MAX_DEPTH) {
        Texts inner = folders_in(dir, "[!.]*");
        EACH (path, inner)
            find_runs(found, *path, depth + 1);
    }
}

/* A wildcard in the shell also matches what an earlier comparison wrote. */
static bool is_earlier_output(const char *path) {
    char *parent = arena_text("%.*s.", (int)(basename(path) - path), path);
    return folder_has_report(folder_has(path, ".") ? path : parent);
}

static Status find_runs_in(Strings *found, const char *typed, bool is_one_of_several,
                           Error *error) {
    if (access(typed, F_OK) != 0)
        return file_cannot_open(typed, error);
    char *dir = arena_text("%s", typed);
    for (size_t end = strlen(dir); end > 1 && dir[end - 1] == '/'; end--)
        dir[end - 1] = '\0';
    int before = found->count;
    find_runs(found, dir, 0);
    if (found->count > before || (is_one_of_several && is_earlier_output(typed)))
        return STATUS_OK;
    return BAD_INPUT(
        error,
        "%s has neither sweep.json nor config.yaml, and holds no runs; give the run.dir "
        "of a sweep or a run, or a folder of them",
        typed);
}

static bool is_ending_of_another(const Strings *found, const char *dir, const char *ending) {
    EACH (other, *found)
        if (text_ends_with(*other, ending) && !file_is_same(*other, dir))
            return true;
    return false;
}

/* Of a full path, no more than tells the run from the others. A sweep's run keeps its sweep. */
static const char *name_among(const Strings *found, const char *dir, size_t shared) {
    bool needs_parent = key_matches(basename(dir), SWEEP_RUN_NAME);
    for (const char *at = basename(dir) - (*dir == '/'); *dir == '/' && at > dir + shared; at--)
        if (*at == '/') {
            if (!needs_parent && !is_ending_of_another(found, dir, at))
                return at + 1;
            needs_parent = false;
        }
    return dir + shared;
}

static Status add_each_once(ReportData *data, const Strings *found, Error *error) {
    size_t shared = shared_start(found);
    Texts added = {0};
    for (int i = 0; i < found->count; i++) {
        const char *dir = found->items[i], *name = name_among(found, dir, shared);
        const char *full = arena_keep(realpath(dir, NULL));
        if (!full)
            return file_cannot_open(dir, error);
        if (!texts_have(added, full))
            TRY(report_data_add(data, dir, name[strspn(name, "./")] ? name : basename(full),
                                error));
        texts_add(&added, full);
    }
    return STATUS_OK;
}

/* Where a key has an effect in only some runs, the key that decides this is the difference. */
static bool differs(ReportRuns runs, const char *key) {
    Texts values = {0};
    EACH (run, runs)
        if (setting_of(run->config, key) && texts_add(&values, setting_of(run->config, key)) > 0)
            return true;
    return false;
}

Status report_data_compare(ReportData *data, const Strings *dirs, Error *error) {
    *data = (ReportData){REPORT_COMPARISON, .name = "Runs compared"};
    SCOPED(strings_free) Strings found = {0};
    for (int i = 0; i < dirs->count; i++)
        TRY(find_runs_in(&found, dirs->items[i], dirs->count > 1, error));
    if (!found.count)
        return BAD_INPUT(error, "none of the folders holds a run; give the run.dir of each");
    TRY(add_each_once(data, &found, error));
    /* The seed and the fold have their own columns, and the `run` keys say only how the work was
     * done. */
    for (int i = 0; option_at(i); i++)
        if (!key_matches(option_at(i)->key, "@(train.seed|data.fold|run.!(precision))") &&
            differs(data->runs, option_at(i)->key))
            APPEND(&data->axes, option_at(i)->key);
    EACH (run, data->runs)
        run->settings = settings_among(run->config, data->axes);
    return STATUS_OK;
}
