/* Runs side by side: finding them, and the keys in which they differ. */
#include "base/memory.h"
#include "base/text.h"
#include "config/options.h"
#include "io/files.h"
#include "study/report/data.h"
#include "study/report/report_files.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_DEPTH = 3 }; /* so that a folder of images is not searched to its end */
enum { LONGEST_LABEL = 56 };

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
    bool is_output = folder_has_report(folder_has(path, ".") ? path : parent);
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

static bool is_ending_of_another(const Strings *found, const char *dir, const char *ending) {
    for (int i = 0; i < found->count; i++)
        if (text_ends_with(found->items[i], ending) && !file_is_same(found->items[i], dir))
            return true;
    return false;
}

/* Of a full path, no more than tells the run from the others. A sweep's run keeps its sweep. */
static const char *name_among(const Strings *found, const char *dir, size_t shared) {
    bool needs_parent = key_matches(basename(dir), "*+seed-+([0-9])");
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
    Strings added = {0};
    Status status = STATUS_OK;
    for (int i = 0; i < found->count && status == STATUS_OK; i++) {
        const char *dir = found->items[i], *name = name_among(found, dir, shared);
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

static json_t *differing_keys(const json_t *runs, const char *except) {
    json_t *keys = json_array();
    for (int i = 0; option_at(i); i++)
        if (!key_matches(option_at(i)->key, except) && differs(runs, option_at(i)->key))
            json_array_append_new(keys, json_string(option_at(i)->key));
    return keys;
}

/* The seed has a column of its own, and the `run` keys say only how the work was carried out. */
static void find_axes(ReportData *data) {
    json_t *keys = differing_keys(data->runs, "@(train.seed|run.!(precision))"), *run;
    json_array_extend(data->axes, keys);
    size_t index;
    json_array_foreach (data->runs, index, run) {
        for (size_t i = 0; i < json_array_size(keys); i++) {
            const char *key = json_string_value(json_array_get(keys, i));
            json_object_set(json_object_get(run, "settings"), key, config_value(run, key));
        }
    }
    json_decref(keys);
}

static char *values_in_words(const json_t *run, const json_t *keys, const ReportData *data) {
    json_t *settings = json_object();
    for (size_t i = 0; i < json_array_size(keys); i++) {
        const char *key = json_string_value(json_array_get(keys, i));
        json_object_set(settings, key, config_value(run, key));
    }
    char *words = settings_in_words(settings, data->runs);
    json_decref(settings);
    return words;
}

/* These do not change the training, or mostly follow from other keys. */
static const char NOT_IN_LABELS[] =
    "@(run.!(precision)|eval.*|norm.eps|data.@(mean|std|channels|classes)|model.classes)";

/* A label is the folder's name, with what sets the run apart if all have room for that. A sweep's
 * folders are named by keys, so there the words follow the sweep's name. */
static void label_peers(json_t *peers, const ReportData *data) {
    json_t *varying = differing_keys(peers, NOT_IN_LABELS), *run;
    const char *sweep = text_at(json_array_get(peers, 0), "sweep");
    bool is_usable = true;
    size_t index;
    json_array_foreach (peers, index, run) {
        char *words = values_in_words(run, varying, data);
        const char *name = sweep ? sweep : text_at(run, "dir");
        char *label = format_text("%s%s%s", name, *name && *words ? ": " : "", words);
        is_usable &= *label && (sweep || count_characters(label) <= LONGEST_LABEL);
        json_object_set_new(run, "label", json_string(label));
        free(label);
        free(words);
    }
    is_usable &= count_values(peers, "label") == json_array_size(peers);
    for (size_t i = 0; !is_usable && i < json_array_size(peers); i++)
        json_object_set(json_array_get(peers, i), "label",
                        json_object_get(json_array_get(peers, i), "dir"));
    json_decref(varying);
}

void report_data_label_runs(ReportData *data) {
    size_t index;
    json_t *run, *peers;
    json_array_foreach (data->runs, index, run) {
        const char *dir = text_at(run, "dir"), *name = basename(dir);
        if (key_matches(name, "*+seed-+([0-9])"))
            json_object_set_new(run, "sweep", json_stringn(dir, name > dir ? name - dir - 1 : 0));
    }
    json_t *groups = split_by(data->runs, "sweep");
    const char *sweep;
    json_object_foreach (groups, sweep, peers)
        label_peers(peers, data);
    json_decref(groups);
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
    strings_free(&found);
    TRY(status);
    find_axes(data);
    report_data_choose_scores(data);
    return STATUS_OK;
}
