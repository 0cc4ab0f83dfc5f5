#include "config/settings.h"

#include "base/arena.h"
#include "base/memory.h"
#include "config/values.h"

#include <string.h>

static const char *last_part(const char *key) {
    const char *dot = strrchr(key, '.');
    return dot ? dot + 1 : key;
}

static const char *key_names(int index) {
    return option_at(index) ? option_at(index)->key : NULL;
}

static const char *last_part_names(int index) {
    return option_at(index) ? last_part(option_at(index)->key) : NULL;
}

char *names_under(const char *section) {
    char *list = NULL;
    const char *previous = "";
    for (int i = 0; option_at(i); i++) {
        size_t start = strlen(section);
        if (start &&
            (strncmp(option_at(i)->key, section, start) != 0 || option_at(i)->key[start++] != '.'))
            continue;
        const char *name = option_at(i)->key + start;
        int length = (int)strcspn(name, ".");
        if (strncmp(name, previous, length + 1) != 0)
            arena_append(&list, "%s%.*s", list ? ", " : "", length, name);
        previous = name;
    }
    return list;
}

/* The keys that a slip may stand for: one spelt nearly so, or those named so in any section. */
static char *likely_keys(const char *key) {
    int nearest = choice_nearest(key_names, key);
    if (nearest >= 0)
        return arena_text("%s", option_at(nearest)->key);
    char *list = NULL;
    nearest = choice_nearest(last_part_names, last_part(key));
    for (int i = 0; nearest >= 0 && option_at(i); i++)
        if (strcmp(last_part_names(i), last_part_names(nearest)) == 0)
            arena_append(&list, "%s%s", list ? " or " : "", option_at(i)->key);
    return list;
}

static Status refuse_unknown(const char *key, const Node *place, Error *error) {
    const char *name = last_part(key);
    char *section = arena_text("%.*s", (int)(name - key) - (name > key), key);
    char *likely = likely_keys(key), *siblings = names_under(section);
    if (strchr(key, ':'))
        return BAD_NODE(place, error, "'%.80s' needs a space after the colon", key);
    if (name[0] && !name[strspn(name, "0123456789")]) /* {lr: 0,1} */
        return BAD_NODE(place, error,
                        "%.80s is not a key; write decimals with a point, not a comma", name);
    if (strcmp(key, "base") == 0 || strcmp(key, "grid") == 0)
        return BAD_NODE(place, error, "%s is a key of sweep files; run those with `cohort sweep`",
                        key);
    if (likely)
        return BAD_NODE(place, error, "unknown key %.80s; did you mean %s?", key, likely);
    if (siblings && section[0])
        return BAD_NODE(place, error, "unknown key %.80s; %s has %s", key, section, siblings);
    return BAD_NODE(place, error, "unknown key %.80s; the sections are %s", key, names_under(""));
}

Status settings_add(Settings *settings, const char *key, const Node *value, Error *error) {
    if (strcmp(key, "derived") == 0 && value->line &&
        (value->kind == NODE_MAP || node_is_null(value))) {
        settings->derived = value;
        return STATUS_OK;
    }
    int index = option_find(key);
    if (index < 0 && value->kind == NODE_MAP && value->count) {
        for (const Node *item = value->items; item < value->items + value->count; item++)
            TRY(settings_add(settings, arena_text("%s%s%s", key, key[0] ? "." : "", item->key),
                             item, error));
        return STATUS_OK;
    }
    const char *names = names_under(key);
    if (names && (value->kind == NODE_MAP || node_is_null(value)))
        return STATUS_OK; /* an empty section is fine: its keys may be commented out */
    if (names && value->line && strpbrk(value->text, ":="))
        return BAD_NODE(value, error,
                        "expected `key: value`, with a space after the colon, not '%.80s'",
                        value->text);
    if (names)
        return BAD_NODE(value, error, "%s holds keys, not a %s; set %s", key[0] ? key : "a config",
                        value->kind == NODE_LIST ? "list" : "value", names);
    if (index < 0)
        return refuse_unknown(key, value, error);
    if (settings->values[index])
        return BAD_NODE(value, error, "%s is given twice, first on line %d; keep one", key,
                        max_int(settings->values[index]->line, 1));
    settings->values[index] = value;
    return STATUS_OK;
}

static Status add_override(Settings *settings, const char *text, Error *error) {
    const char *equals = strchr(text, '=');
    if (!equals || equals == text)
        return BAD_INPUT(error,
                         "'%.200s' is not KEY=VALUE; put no space around the =, and quote a value "
                         "that holds spaces",
                         text);
    const char *key = arena_text("%.*s", (int)(equals - text), text);
    const char *origin = arena_text("argument '%.200s'", text);
    Node *value = arena_allocate(1, sizeof(Node));
    *value = (Node){.text = equals + 1, .origin = origin};
    /* The shell has taken a path's quotes off, so its `#` and `:` must not be read as YAML. */
    int index = option_find(key);
    bool is_path = index >= 0 &&
                   (option_at(index)->type == OPTION_PATH || option_at(index)->type == OPTION_NET);
    if (!is_path || equals[1] == '"' || equals[1] == '\'')
        TRY(document_parse_argument(value, equals + 1, origin, error));
    if (index < 0 && node_is_null(value)) /* in a file, this would be an empty section */
        return refuse_unknown(key, value, error);
    Settings added = {0};
    TRY(settings_add(&added, key, value, error));
    for (int i = 0; i < MAX_OPTIONS; i++)
        if (added.values[i])
            settings->values[i] = added.values[i];
    return STATUS_OK;
}

Status settings_override(Settings *settings, const Strings *overrides, Error *error) {
    for (int i = 0; overrides && i < overrides->count; i++)
        TRY(add_override(settings, overrides->items[i], error));
    return STATUS_OK;
}

static Status apply_layer(Config *config, const Settings *layer, Origin origin, Error *error) {
    derived_forget(config, layer);
    for (int i = 0; option_at(i); i++)
        if (layer->values[i]) {
            TRY(value_set(config, option_at(i), layer->values[i], error));
            config->origins[i] = origin;
        }
    for (int i = 0; option_at(i); i++) {
        const Option *option = option_at(i);
        if (!layer->values[i] || value_is_blank(config, option))
            continue;
        EACH_RIVAL(other, option) {
            int rival = option_find(other->key);
            if (layer->values[rival] && !value_is_blank(config, option_at(rival)))
                return BAD_NODE(layer->values[rival], error, "%s and %s are both given; keep one",
                                option->key, other->key);
            value_clear(config, option_at(rival));
            config->origins[rival] = ORIGIN_DEFAULT;
        }
    }
    return derived_recall(config, layer, error);
}

/* Parts of a schedule that lie past the run's end. */
static void notice_unreached(const ScheduleConfig *schedule, int epochs, Strings *notices) {
    int within = 0;
    while (within < schedule->milestones.count && schedule->milestones.values[within] < epochs)
        within++;
    if (schedule->warmup_epochs > epochs)
        strings_append(notices,
                       arena_text("schedule.warmup_epochs is %g, but the run ends at epoch %d",
                                  schedule->warmup_epochs, epochs));
    if (within < schedule->milestones.count)
        strings_append(notices,
                       arena_text("schedule.milestones has %g, but the run ends at epoch %d",
                                  schedule->milestones.values[within], epochs));
}

/* The last layer that has the key, or −1. */
static int last_layer_with(const Settings *layers, int count, const char *key) {
    while (count > 0 && !layers[count - 1].values[option_find(key)])
        count--;
    return count - 1;
}

/* Whoever names the rows or the images to score, and no other file, means those of data.train. */
static void imply_validation_set(Config *config, const Settings *layers, int count) {
    DataConfig *data = &config->data;
    bool names_rows = data->val_split.count && !splits_are_all(&data->val_split);
    if (data->val || !data->train || !(names_rows || data->val_images))
        return;
    int named = last_layer_with(layers, count, names_rows ? "data.val_split" : "data.val_images");
    if (named < last_layer_with(layers, count, "data.val") ||
        (hold_out_key(data) && named < last_layer_with(layers, count, hold_out_key(data))))
        return;
    data->val = format_text("%s", data->train);
    data->val_fraction = data->folds = 0;
    config->origins[option_find("data.val")] = ORIGIN_DERIVED;
}

const char *option_has_no_effect(const Option *option) {
    return arena_text("%s has no effect: it applies only %s", option->key,
                      without_backticks(option->applies->text));
}

Status settings_apply(Config *config, const Settings *layers, int count, int first_typed,
                      Strings *notices, Error *error) {
    *config = (Config){0};
    for (int i = 0; option_at(i); i++)
        value_set_default(config, option_at(i));
    bool has_lone_fold = false; /* and not one whose data.folds a later layer has replaced */
    for (int layer = 0; layer < count; layer++) {
        TRY(apply_layer(config, &layers[layer], layer == count - 1 ? ORIGIN_OVERRIDE : ORIGIN_FILE,
                        error));
        if (layers[layer].values[option_find("data.fold")] || config->data.folds)
            has_lone_fold = !config->data.folds;
    }
    if (has_lone_fold)
        config->refusal = "data.fold is given, but there are no folds to hold one out of; add "
                          "data.folds, or leave it out";
    if (config->schedule.milestones.count &&
        config_origin(config, "schedule.type") == ORIGIN_DEFAULT)
        config->refusal = "schedule.milestones is given, but the default schedule is cosine, which "
                          "has none; add schedule.type=step, or leave them out";
    imply_validation_set(config, layers, count);
    Origin *decoder = &config->origins[option_find("model.decoder")];
    if (config->model.task == TASK_SEGMENT && !config->model.net && *decoder == ORIGIN_DEFAULT) {
        config->model.decoder = DECODER_UNET;
        *decoder = ORIGIN_FILE;
    }
    for (int i = 0; option_at(i); i++) {
        const Option *option = option_at(i);
        if (option_applies(option, config))
            continue;
        bool typed = false;
        /* A run's config.yaml lists every key, so none of them counts as typed. */
        for (int layer = first_typed; layer < count; layer++)
            typed |= layers[layer].values[i] && !layers[layer].derived;
        if (typed && config->origins[i] != ORIGIN_DEFAULT) /* or its rival replaced it */
            strings_append(notices, option_has_no_effect(option));
        value_set_default(config, option);
        config->origins[i] = ORIGIN_DEFAULT;
    }
    derived_complete(config);
    if (first_typed == 0 && config->train.epochs)
        notice_unreached(&config->schedule, config->train.epochs, notices);
    return STATUS_OK;
}
