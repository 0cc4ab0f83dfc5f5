#include "study/sweep/sweep.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "config/options.h"
#include "config/settings.h"
#include "config/values.h"

#include <stdlib.h>
#include <string.h>

/* The sources of a run's settings. A later one overrides an earlier. */
enum { BASE_LAYER, CELL_LAYER, OVERRIDE_LAYER, LAYER_COUNT };

typedef struct {
    const char *key; /* "" where each entry is a map of several keys */
    const Node *items;
    int count;
} Axis;

typedef struct {
    Sweep *sweep;
    Node root, base;
    Settings layers[LAYER_COUNT];
    LIST(Axis) axes; /* the first varies slowest */
    int combinations;
    bool is_part;      /* of the grid, which an override of one of its keys picks out */
    Config *reference; /* what the folders' names are relative to */
    Texts notices;     /* given already */
    Error *error;
} Expansion;

/* A list's items; anything else stands for a list of itself. */
static Axis as_list(const char *key, const Node *node) {
    return node->kind == NODE_LIST ? (Axis){key, node->items, node->count} : (Axis){key, node, 1};
}

/* An entry of a map, unless it is missing or left empty. */
static const Node *entry_of(const Node *map, const char *key) {
    const Node *entry = map ? node_find(map, key) : NULL;
    return entry && !node_is_null(entry) ? entry : NULL;
}

/* `keys` are as a message lists them: "x, series". */
static Status check_keys(const Node *map, const char *what, const char *keys, Error *error) {
    if (map->kind != NODE_MAP)
        return BAD_NODE(map, error, "%s holds `key: value` lines; set %s", what, keys);
    const char *pattern = arena_text("@(%s)", (char *)arena_keep(text_replace(keys, ", ", "|")));
    EACH (entry, *map)
        if (!key_matches(entry->key, pattern))
            return BAD_NODE(entry, error, "unknown key %.80s; %s has %s", entry->key, what, keys);
    return STATUS_OK;
}

static Status read_base(Expansion *e, const char *sweep_path) {
    const Node *base = entry_of(&e->root, "base");
    if (!base)
        return STATUS_OK;
    if (base->kind != NODE_TEXT)
        return BAD_NODE(base, e->error, "base takes the path of a config file");
    int folder = base->text[0] == '/' ? 0 : (int)(basename(sweep_path) - sweep_path);
    char *path = arena_text("%.*s%s", folder, sweep_path, base->text);
    Status status = document_read(&e->base, path, e->error);
    if (status)
        node_locate(base, e->error);
    return status ? status : settings_add(&e->layers[BASE_LAYER], "", &e->base, e->error);
}

static Status add_axis(Expansion *e, const char *key, const Node *values) {
    Axis axis = as_list(key, values);
    if (!axis.count)
        return BAD_NODE(values, e->error, "%.80s is an empty list; give it a value", values->key);
    if (axis.count > SWEEP_MAX_RUNS / e->combinations)
        return BAD_NODE(values, e->error, "with %.80s the sweep is over the limit of %d runs",
                        values->key, SWEEP_MAX_RUNS);
    e->combinations *= axis.count;
    APPEND(&e->axes, axis);
    return STATUS_OK;
}

static Status add_folds(Expansion *e, const Node *folds) {
    SCOPED(config_free) Config asked = {0};
    TRY(value_set(&asked, option_named("data.folds"), folds, e->error));
    if (!asked.data.folds)
        return STATUS_OK;
    Node *each = arena_allocate(asked.data.folds, sizeof *each);
    for (int fold = 0; fold < asked.data.folds; fold++)
        each[fold] = (Node){NODE_TEXT, .text = arena_text("%d", fold), .origin = e->root.origin};
    TRY(add_axis(e, "data.folds", folds));
    return add_axis(e, "data.fold",
                    &(Node){NODE_LIST, folds->key, .items = each, .count = asked.data.folds,
                            .origin = e->root.origin});
}

/* Notes the config keys that an entry of an axis sets. */
static Status note_keys(Expansion *e, const char *key, const Node *entry) {
    Settings settings = {0};
    TRY(settings_add(&settings, key, entry, e->error));
    for (int i = 0; option_at(i); i++) {
        const char *name = option_at(i)->key;
        if (!settings.values[i] || texts_have(e->sweep->axes, name))
            continue;
        if (strcmp(name, "train.seed") == 0)
            return BAD_NODE(entry, e->error,
                            "train.seed cannot be in the grid; use `seeds: [0, 1]`");
        if (key_matches(name, "data.fold?(s)"))
            return BAD_NODE(entry, e->error, "%s cannot be in the grid; use `folds: 5`", name);
        if (strcmp(name, "run.dir") == 0)
            return BAD_NODE(entry, e->error, "run.dir cannot be in the grid; pass run.dir=FOLDER");
        APPEND(&e->sweep->axes, name);
    }
    return STATUS_OK;
}

/* `node` is the grid, or the part of it under the nested or dotted `key`. */
static Status read_axes(Expansion *e, const char *key, const Node *node) {
    if (node->kind == NODE_MAP) {
        EACH (inner, *node)
            TRY(read_axes(e, arena_text("%s%s%s", key, key[0] ? "." : "", inner->key), inner));
        return STATUS_OK;
    }
    if (!key[0])
        return BAD_NODE(node, e->error, "grid holds lines such as `norm.type: [batch, group]`");
    Axis axis = as_list(key, node);
    bool is_group = !strchr(key, '.') && axis.count && axis.items[0].kind == NODE_MAP;
    TRY(add_axis(e, is_group ? "" : key, node));
    EACH (entry, axis)
        TRY(note_keys(e, is_group ? "" : key, entry));
    return STATUS_OK;
}

static Status read_report_names(Expansion *e, Texts *names, const Node *node) {
    Axis list = node ? as_list("", node) : (Axis){0};
    EACH (entry, list) {
        const char *name = entry->text;
        if (!texts_have(e->sweep->axes, name) && !key_matches(name, "@(norm|step)_batch"))
            return BAD_NODE(node, e->error,
                            "report.%s is '%.80s'; name a key that the grid sets, norm_batch or "
                            "step_batch",
                            node->key, name);
        APPEND(names, arena_text("%s", name));
    }
    return STATUS_OK;
}

static Status read_report(Expansion *e) {
    const Node *report = entry_of(&e->root, "report"), *x = entry_of(report, "x");
    if (report)
        TRY(check_keys(report, "report", "x, series, baseline", e->error));
    if (x && x->kind != NODE_TEXT)
        return BAD_NODE(x, e->error, "report.x takes one key");
    TRY(read_report_names(e, &e->sweep->x, x));
    return read_report_names(e, &e->sweep->series, entry_of(report, "series"));
}

static Status build_config(Config *config, const Settings *layers, Strings *notices, Error *error) {
    TRY(settings_apply(config, layers, LAYER_COUNT, BASE_LAYER, notices, error));
    if (!config->batch.devices)
        config->batch.devices = 1;
    return STATUS_OK;
}

/* The present cell, or at first the base, with the overrides of keys outside the grid. An override
 * of a key in the grid then picks runs out of the whole sweep, under their usual names. */
static Status build_unpicked(Expansion *e, Config *config) {
    Settings layers[LAYER_COUNT];
    memcpy(layers, e->layers, sizeof layers);
    EACH (key, e->sweep->axes) {
        e->is_part |= layers[OVERRIDE_LAYER].values[option_find(*key)] != NULL;
        layers[OVERRIDE_LAYER].values[option_find(*key)] = NULL;
    }
    SCOPED(strings_free) Strings notices = {0};
    return build_config(config, layers, &notices, e->error);
}

/* Takes over `config`, unless an earlier cell has the same experiment. */
static Status add_run(Expansion *e, Config *config) {
    Sweep *sweep = e->sweep;
    migrate_sweep_cell(config, sweep->began_with);
    char *name = sweep_run_name(config, e->reference, sweep->shared);
    EACH (other, *sweep)
        if (same_text(other->name, name))
            return STATUS_OK;
    free(config->run.dir);
    config->run.dir = format_text("%s/%s", sweep->dir, name);
    SweepRun *run = &sweep->items[sweep->count++];
    *run = (SweepRun){name, .config = *config};
    *config = (Config){0};
    sweep->cells += run->config.train.seed == sweep->items[0].config.train.seed;
    Status status = config_check(&run->config, e->error);
    if (status)
        error_prefix(e->error, "%s: in the run %s", e->root.origin, name);
    return status;
}

static Status choose_cell(Expansion *e, int combination) {
    Settings *cell = &e->layers[CELL_LAYER];
    *cell = (Settings){0};
    int stride = e->combinations;
    EACH (axis, e->axes) {
        stride /= axis->count;
        TRY(settings_add(cell, axis->key, &axis->items[combination / stride % axis->count],
                         e->error));
    }
    return STATUS_OK;
}

/* Finds the values that all cells have, and the base lacks. A key that only some cells set varies,
 * and the keys of a grid of one cell are yet to. */
static Status find_shared(Expansion *e, bool has_one_cell) {
    const char *common[MAX_OPTIONS] = {0}; /* "" once two cells differ */
    for (int combination = 0; combination < e->combinations; combination++) {
        SCOPED(config_free) Config config = {0};
        TRY(choose_cell(e, combination));
        TRY(build_unpicked(e, &config));
        for (int i = 0; option_at(i); i++) {
            const char *value = changed_value(&config, e->reference, i);
            if (texts_have(e->sweep->axes, option_at(i)->key) &&
                (has_one_cell || !e->layers[CELL_LAYER].values[i]))
                value = "";
            if (value)
                common[i] = !common[i] || same_text(common[i], value) ? value : "";
        }
    }
    e->sweep->shared = arena_keep_json(json_object());
    for (int i = 0; option_at(i); i++)
        if (common[i] && *common[i])
            json_object_set_new(e->sweep->shared, option_at(i)->key, json_string(common[i]));
    return STATUS_OK;
}

static Status expand_cell(Expansion *e, int combination) {
    TRY(choose_cell(e, combination));
    SCOPED(config_free) Config config = {0};
    SCOPED(strings_free) Strings notices = {0};
    TRY(build_config(&config, e->layers, &notices, e->error));
    TRY(add_run(e, &config));
    for (int i = 0; i < notices.count; i++)
        if (!texts_have(e->notices, notices.items[i])) {
            notice("%s: in some runs, %s", e->root.origin, notices.items[i]);
            APPEND(&e->notices, arena_text("%s", notices.items[i]));
        }
    return STATUS_OK;
}

static bool has_settings(const Config *config, const Config *wanted, const Settings *keys) {
    for (int i = 0; option_at(i); i++)
        if (keys->values[i] &&
            !(option_applies(option_at(i), config) && value_equals(config, wanted, option_at(i))))
            return false;
    return true;
}

static const char *key_that_differs(const Sweep *sweep, const Config *a, const Config *b) {
    int i = 0;
    while (i < sweep->axes.count - 1 && value_equals(a, b, option_named(sweep->axes.items[i])))
        i++;
    return sweep->axes.items[i];
}

static Status find_baseline(Expansion *e, const Node *node) {
    SCOPED(config_free) Config wanted = {0};
    Sweep *sweep = e->sweep;
    Settings keys = {0};
    if (node->kind != NODE_MAP || !node->count)
        return BAD_NODE(node, e->error,
                        "report.baseline takes keys and values, such as {norm.type: batch}");
    TRY(settings_add(&keys, "", node, e->error));
    if (keys.values[option_find("train.seed")])
        return BAD_NODE(node, e->error,
                        "report.baseline names a cell, with all its seeds; leave out train.seed");
    for (int i = 0; option_at(i); i++)
        if (keys.values[i])
            TRY(value_set(&wanted, option_at(i), keys.values[i], e->error));
    for (const SweepRun *run = sweep->items; run < sweep->items + sweep->cells; run++) {
        if (!has_settings(&run->config, &wanted, &keys) ||
            run->config.data.fold != sweep->items[0].config.data.fold)
            continue;
        if (sweep->baseline)
            return BAD_NODE(node, e->error, "report.baseline fits both %s and %s; give %s too",
                            sweep->baseline->name, run->name,
                            key_that_differs(sweep, &sweep->baseline->config, &run->config));
        sweep->baseline = run;
    }
    if (!sweep->baseline && !e->is_part)
        return BAD_NODE(node, e->error,
                        "no run has all the settings of report.baseline; give values that one cell "
                        "of the grid has, for keys that have an effect in it");
    if (!sweep->baseline)
        notice("the overrides leave out report.baseline, so the report has no differences");
    return STATUS_OK;
}

Status sweep_load(Sweep *sweep, const char *path, const Strings *overrides, Error *error) {
    SCOPED(config_free) Config reference = {0};
    Expansion *e = &(Expansion){sweep, .combinations = 1, .reference = &reference, .error = error};
    TRY(document_read(&e->root, path, e->error));
    TRY(check_keys(&e->root, "a sweep file", "base, seeds, folds, grid, report", e->error));
    TRY(read_base(e, path));
    TRY(settings_override(&e->layers[OVERRIDE_LAYER], overrides, e->error));
    const Node *seeds = entry_of(&e->root, "seeds"), *grid = entry_of(&e->root, "grid");
    if (seeds)
        TRY(add_axis(e, "train.seed", seeds));
    if (entry_of(&e->root, "folds"))
        TRY(add_folds(e, entry_of(&e->root, "folds")));
    int repeats = e->combinations;
    if (grid)
        TRY(read_axes(e, "", grid));
    TRY(read_report(e));
    TRY(build_unpicked(e, e->reference));

    char *usual_dir = arena_keep(default_run_dir(path));
    sweep->name = basename(usual_dir);
    sweep->dir = arena_text("%s", reference.run.dir ? reference.run.dir : usual_dir);
    if (!sweep_recall(sweep))
        TRY(find_shared(e, e->combinations == repeats));
    migrate_sweep_cell(e->reference, sweep->began_with);
    sweep->items = arena_allocate(e->combinations, sizeof(SweepRun));
    for (int i = 0; i < e->combinations; i++)
        TRY(expand_cell(e, i));
    const Node *baseline = entry_of(entry_of(&e->root, "report"), "baseline");
    return baseline ? find_baseline(e, baseline) : STATUS_OK;
}

void sweep_free(Sweep *sweep) {
    EACH (run, *sweep)
        config_free(&run->config);
}
