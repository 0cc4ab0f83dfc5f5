/* Runs side by side: finding them, and the keys in which they differ. */
#include "base/memory.h"
#include "base/text.h"
#include "config/options.h"
#include "io/files.h"
#include "study/report/report_files.h"
#include "study/report/words.h"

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
        find_runs(found, arena_text("%s/%s", dir, entries[i]->d_name), depth + 1);
        free(entries[i]);
    }
    free(entries);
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
    const char *seen = NULL;
    for (int i = 0; i < runs.count; i++) {
        const char *value = setting_of(runs.items[i]->config, key);
        if (value && seen && !same_text(value, seen))
            return true;
        seen = value ? value : seen;
    }
    return false;
}

static Texts differing_keys(ReportRuns runs, const char *except) {
    Texts keys = {0};
    for (int i = 0; option_at(i); i++)
        if (!key_matches(option_at(i)->key, except) && differs(runs, option_at(i)->key))
            texts_append(&keys, option_at(i)->key);
    return keys;
}

/* These do not change the training, or mostly follow from other keys. */
static const char NOT_IN_LABELS[] =
    "@(run.!(precision)|eval.*|norm.eps|data.@(mean|std|channels|classes)|model.classes)";

/* A label is the folder's name, with what sets the run apart if all have room for that. A sweep's
 * folders are named by keys, so there the words follow the sweep's name. */
static void label_peers(ReportRuns peers, const ReportData *data) {
    Texts varying = differing_keys(peers, NOT_IN_LABELS), labels = {0};
    bool is_usable = true;
    for (int i = 0; i < peers.count; i++) {
        ReportRun *run = peers.items[i];
        const char *words =
            settings_in_words(settings_with_keys((Settings){0}, run->config, varying), data->runs);
        const char *name = run->sweep ? run->sweep : run->dir;
        run->label = arena_text("%s%s%s", name, *name && *words ? ": " : "", words);
        is_usable &= *run->label && (run->sweep || count_characters(run->label) <= LONGEST_LABEL);
        texts_add(&labels, run->label);
    }
    for (int i = 0; (!is_usable || labels.count < peers.count) && i < peers.count; i++)
        peers.items[i]->label = peers.items[i]->dir;
}

static bool are_of_same_sweep(const void *a, const void *b) {
    return same_text((*(ReportRun *const *)a)->sweep, (*(ReportRun *const *)b)->sweep);
}

void report_data_label_runs(ReportData *data) {
    ReportRuns runs = report_runs_copy(data->runs);
    for (int i = 0; i < runs.count; i++) {
        const char *dir = runs.items[i]->dir, *name = basename(dir);
        if (key_matches(name, "*+seed-+([0-9])"))
            runs.items[i]->sweep = arena_text("%.*s", (int)(name > dir ? name - dir - 1 : 0), dir);
    }
    for (int at = 0, peers; at < runs.count; at += peers) {
        peers =
            list_gather(runs.items + at, runs.count - at, sizeof(ReportRun *), are_of_same_sweep);
        label_peers((ReportRuns){runs.items + at, peers}, data);
    }
}

Status report_data_compare(ReportData *data, const Strings *dirs, Error *error) {
    *data = (ReportData){REPORT_COMPARISON, .name = "Runs compared"};
    SCOPED(strings_free) Strings found = {0};
    for (int i = 0; i < dirs->count; i++)
        TRY(find_runs_in(&found, dirs->items[i], dirs->count > 1, error));
    if (!found.count)
        return BAD_INPUT(error, "none of the folders holds a run; give the run.dir of each");
    TRY(add_each_once(data, &found, error));
    /* The seed has a column of its own, and the `run` keys say only how the work was done. */
    data->axes = differing_keys(data->runs, "@(train.seed|run.!(precision))");
    for (int i = 0; i < data->runs.count; i++) {
        ReportRun *run = data->runs.items[i];
        run->settings = settings_with_keys(run->settings, run->config, data->axes);
    }
    report_data_choose_scores(data);
    return STATUS_OK;
}
