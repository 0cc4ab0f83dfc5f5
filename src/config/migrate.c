/* What the configs of earlier releases mean today. base/release.h lists the differences. */
#include "base/memory.h"
#include "config/settings.h"
#include "config/values.h"

static const char *const SPLIT_KEYS[] = {"data.split", "data.val_split"};

void migrate_settings(Settings *stored, Release release) {
    static const Node AUTO = {.text = "auto"};
    for (int i = 0; i < COUNT_OF(SPLIT_KEYS) && legacy(release)->split_all_is_auto; i++) {
        const Node **value = &stored->values[option_find(SPLIT_KEYS[i])];
        if (*value && strcasecmp((*value)->text, "all") == 0)
            *value = &AUTO;
    }
}

void config_mark_release(Config *config, Release release) {
    config->began_with = config->data.began_with = release;
    config->earlier = *legacy(release);
}

static void begin_with(Config *config, Release release) {
    config_mark_release(config, release);
    config_choose_rate(config);
    Strings *splits[] = {&config->data.split, &config->data.val_split};
    for (int i = 0; i < COUNT_OF(splits) && config->earlier.split_all_is_auto; i++)
        if (splits_are_all(splits[i]))
            strings_free(splits[i]);
}

void migrate_to_resume(Config *config, const Config *stored) {
    if (config->began_with != stored->began_with)
        begin_with(config, stored->began_with);
    if (!legacy(stored->began_with)->val_split_needs_val || stored->data.val ||
        config_origin(config, "data.val") != ORIGIN_DERIVED)
        return;
    for (int i = 0; option_at(i); i++)
        if (key_matches(option_at(i)->key, "data.val*"))
            value_copy(config, stored, option_at(i));
}

void migrate_sweep_cell(Config *config, Release release) {
    begin_with(config, release);
    if (config->earlier.trusts_running_stats &&
        config_origin(config, "eval.stats") == ORIGIN_DEFAULT)
        config->eval.stats = (EvalStatsList){{STATS_RUNNING}, 1};
}
