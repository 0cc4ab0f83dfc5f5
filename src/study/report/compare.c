/* Runs side by side: finding them, and the keys in which they differ. */
#include "config/options.h"
#include "core/memory.h"
#include "io/files.h"
#include "io/text.h"
#include "study/report/page/page.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_DEPTH = 3 }; /* so that a folder of images is not searched to its end */

static int may_be_folder(const struct dirent *entry) {
    return entry->d_name[0] != '.' && entry->d_type != DT_REG;
}

/* Another program's folder may have a config.yaml too. */
static bool is_run(const char *dir, int depth) {
    return folder_has(dir, "config.yaml") &&
           (!depth || folder_has(dir, "metrics.jsonl") || folder_has(dir, "result.json"));
}

static void find_runs(Strings *found, const char *dir, int depth) {
    if (is_run(dir, depth)) {
        strings_append(found, dir);
        return;
    }
    struct dirent **entries = NULL;
    int count = depth < MAX_DEPTH ? scandir(dir, &entries, may_be_folder, versionsort) : 0;
    for (int i = 0; i < count; i++) {
        char *inner = format_text("%s/%s", dir, entries[i]->d_name);
        find_runs(found, inner, depth + 1);
        free(inner);
        free(entries[i]);
    }
    free(entries);
}

/* A wildcard in the shell also matches what an earlier comparison wrote. */
static bool is_earlier_output(const char *path) {
    char *parent = format_text("%.*s.", (int)(basename(path) - path), path);
    bool is_output = folder_has_page(folder_has(path, ".") ? path : parent);
    free(parent);
    return is_output;
}

static Status find_runs_in(Strings *found, const char *typed, bool is_one_of_several,
                           Error *error) {
    if (access(typed, F_OK) != 0)
        return file_cannot_open(typed, error);
    char *dir = format_text("%s", typed);
    for (size_t end = strlen(dir); end > 1 && dir[end - 1] == '/'; end--)
        dir[end - 1] = '\0';
    int before = found->count;
    find_runs(found, dir, 0);
    free(dir);
    if (found->count > before || (is_one_of_several && is_earlier_output(typed)))
        return STATUS_OK;
    return BAD_INPUT(
        error,
        "%s has neither sweep.json nor config.yaml, and holds no runs; give the run.dir "
        "of a sweep or a run, or a folder of them",
        typed);
}

/* The length of the folders that all the paths start with. */
static size_t shared_start(const Strings *paths) {
    const char *first = paths->items[0];
    size_t length = basename(first) - first;
    for (int i = 1; i < paths->count; i++)
        while (length && (strncmp(first, paths->items[i], length) != 0 || first[length - 1] != '/'))
            length--;
    return length;
}

static Status add_each_once(ReportData *data, const Strings *found, Error *error) {
    size_t shared = shared_start(found);
    Strings added = {0};
    Status status = STATUS_OK;
    for (int i = 0; i < found->count && status == STATUS_OK; i++) {
        const char *dir = found->items[i], *name = dir + shared;
        char *full = realpath(dir, NULL);
        if (!full) {
            status = file_cannot_open(dir, error);
        } else if (strings_find(&added, full) < 0) {
            strings_append(&added, full);
            status =
                report_data_add(data, dir, name[strspn(name, "./")] ? name : basename(full), error);
        }
        free(full);
    }
    strings_free(&added);
    return status;
}

static json_t *config_value(const json_t *run, const char *key) {
    return json_object_get(json_object_get(run, "config"), key);
}

/* Where a key has an effect in only some runs, the key that decides this is the difference. */
static bool differs(const json_t *runs, const char *key) {
    const json_t *seen = NULL;
    for (size_t i = 0; i < json_array_size(runs); i++) {
        const json_t *value = config_value(json_array_get(runs, i), key);
        if (value && seen && !json_equal(value, seen))
            return true;
        seen = value ? value : seen;
    }
    return false;
}

/* The seed has a column of its own, and the `run` keys say only how the work was carried out. */
static void find_axes(ReportData *data) {
    for (int i = 0; option_at(i); i++) {
        const char *key = option_at(i)->key;
        if (key_matches(key, "@(train.seed|run.!(precision))") || !differs(data->runs, key))
            continue;
        json_array_append_new(data->axes, json_string(key));
        size_t index;
        json_t *run;
        json_array_foreach (data->runs, index, run)
            json_object_set(json_object_get(run, "settings"), key, config_value(run, key));
    }
}

Status report_data_compare(ReportData *data, const Strings *dirs, Error *error) {
    report_data_start(data, REPORT_COMPARISON, json_string("Runs compared"));
    Strings found = {0};
    Status status = STATUS_OK;
    for (int i = 0; i < dirs->count && status == STATUS_OK; i++)
        status = find_runs_in(&found, dirs->items[i], dirs->count > 1, error);
    if (status == STATUS_OK)
        status =
            found.count
                ? add_each_once(data, &found, error)
                : BAD_INPUT(error, "none of the folders holds a run; give the run.dir of each");
    if (status == STATUS_OK)
        find_axes(data);
    strings_free(&found);
    return status;
}
