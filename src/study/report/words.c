#include "study/report/words.h"

#include "base/text.h"
#include "config/document.h"
#include "config/options.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* A key, its name, and its phrase, in which # is the value and ~ the s of a plural. A key that is
 * not here is called by the last part of its name, as "weight decay" is. */
static const char *const KEYS[][3] = {
    {"model.arch", "architecture", "#"},
    {"model.net", "net", "#"},
    {"model.preact", "pre-activation", NULL},
    {"model.standardize_weights", "standardised weights", NULL},
    {"model.zero_init_residual", "zero-initialised branches", NULL},
    {"model.init", "pretrained weights", "from #"},
    {"model.freeze", "frozen layers", "# frozen"},
    {"model.reset", "fresh layers", "# fresh"},
    {"norm.type", "norm", NULL},
    {"norm.sync_devices", "devices that share statistics", "over # device~"},
    {"norm.groups", "groups", "# group~"},
    {"norm.momentum", "momentum of the statistics", NULL},
    {"norm.running_stats", "running statistics", NULL},
    {"norm.decoder", "decoder's norm", NULL},
    {"batch.per_device", "images per device", "# per device"},
    {"batch.devices", "devices", "# device~"},
    {"batch.accumulate", "accumulated micro-batches", "# accumulated"},
    {"batch.interleave", "examples dealt in turn", NULL},
    {"norm_batch", "norm batch (images that share statistics)", "norm batch #"},
    {"step_batch", "step batch (images per update)", "step batch #"},
    {"data.train", "training set", "trained on #"},
    {"data.val", "validation set", "scored on #"},
    {"data.val_fraction", "held-out share", NULL},
    {"data.folds", "folds", "# folds"},
    {"data.class_run", "images in a run of one class", "runs of #"},
    {"data.augment", "augmentation", "#"},
    {"data.resize", "resizing", "resized to #"},
    {"data.size", "image size", NULL},
    {"loss.average_over", "averaging of the loss", "loss averaged over the #"},
    {"loss.dice", "Dice term", "Dice term #"},
    {"optim.type", "optimiser", "#"},
    {"optim.lr", "learning rate", "rate #"},
    {"optim.lr_reference_batch", "scaling of the rate", "rate scaled from batch #"},
    {"optim.pretrained_lr_scale", "rate factor of pretrained layers", NULL},
    {"optim.decay_norm_and_bias", "decay of norms and biases", NULL},
    {"optim.nesterov", "Nesterov momentum", NULL},
    {"optim.clip_norm", "gradient clipping", "gradient clipped at #"},
    {"optim.ema", "moving average", NULL},
    {"schedule.type", "schedule", "# schedule"},
    {"schedule.warmup_epochs", "warm-up epochs", "# warm-up epoch~"},
    {"train.epochs", "epochs", "# epoch~"},
    {"train.steps", "steps", "# step~"},
    {"eval.every", "epochs between evaluations", NULL},
    {"eval.stats", "statistics", "scored with # statistics"},
    {"eval.norm_batch", "evaluation's norm batch", NULL},
    {"run.precision", "precision", "#"},
    {STATISTICS, "statistics", "# statistics"},
    {OWN_NAME, "name", "#"},
};

/* Whole phrases, as papers have them. */
static const char *const CHOICES[][3] = {
    {"norm.type", "batch", "BatchNorm"},
    {"norm.type", "sync", "SyncBN"},
    {"norm.type", "group", "GroupNorm"},
    {"norm.type", "layer", "LayerNorm"},
    {"norm.type", "instance", "InstanceNorm"},
    {"norm.type", "rms", "RMSNorm"},
    {"norm.type", "renorm", "Batch Renorm"},
    {"norm.type", "frn", "FRN"},
    {"norm.type", "frozen", "Frozen BatchNorm"},
    {"norm.type", "none", "Fixup"},
    {"norm.groups", "auto", "default groups"},
    {"model.decoder", "unet", "U-Net"},
    {"data.order", "shuffle", "shuffled"},
    {"data.order", "sequential", "in file order"},
    {"data.order", "balanced", "balanced classes"},
    {"data.order", "by_class", "ordered by class"},
    {"optim.type", "sgd", "SGD"},
    {"optim.type", "adamw", "AdamW"},
    {"optim.type", "lars", "LARS"},
};

static const char OFF[] = "@(false|none|\\[\\])", AUTOMATIC[] = "@(auto|all|native)";

const char *setting_of(Settings settings, const char *key) {
    EACH (setting, settings)
        if (same_text(setting->key, key))
            return setting->value;
    return NULL;
}

bool setting_is(Settings settings, const char *key, const char *value) {
    return same_text(setting_of(settings, key), value);
}

Settings settings_with(Settings settings, const char *key, const char *value) {
    Settings changed = {0};
    EACH (setting, settings)
        if (!same_text(setting->key, key))
            APPEND(&changed, *setting);
    if (value)
        APPEND(&changed, (KeyValue){key, value});
    return changed;
}

Settings settings_among(Settings settings, Texts keys) {
    Settings chosen = {0};
    EACH (key, keys)
        if (setting_of(settings, *key))
            APPEND(&chosen, (KeyValue){*key, setting_of(settings, *key)});
    return chosen;
}

bool settings_equal(Settings a, Settings b) {
    EACH (setting, a)
        if (!setting_is(b, setting->key, setting->value))
            return false;
    return a.count == b.count;
}

char *capitalised(const char *text) {
    char *copy = arena_text("%s", text);
    copy[0] = (char)toupper((unsigned char)copy[0]);
    return copy;
}

char *replaced(const char *text, const char *part, const char *replacement) {
    return arena_keep(text_replace(text, part, replacement));
}

static const char *const *words_for(const char *key) {
    static const char *const NONE[3] = {0};
    for (int i = 0; i < COUNT_OF(KEYS); i++)
        if (same_text(KEYS[i][0], key))
            return KEYS[i];
    return NONE;
}

char *key_in_words(const char *key) {
    const char *name = words_for(key)[1], *dot = strrchr(key, '.');
    return replaced(name ? name : dot ? dot + 1 : key, "_", " ");
}

/* An entry with parameters reads "erase (p 0.1)". */
static char *node_in_words(const Node *node, const char *joint) {
    char *text = arena_text("%s", node->text);
    for (int i = 0; i < node->count; i++)
        arena_append(&text, "%s%s", i ? joint : "", node_in_words(&node->items[i], ", "));
    return node->key ? arena_text(node->count ? "%s (%s)" : "%s %s", node->key, text) : text;
}

char *unwrapped(const char *value, const char *joint) {
    Node node;
    bool parsed = (*value == '"' || *value == '[') &&
                  document_parse_argument(&node, value, "", &(Error){0}) == STATUS_OK;
    return parsed ? node_in_words(&node, joint) : arena_text("%s", value);
}

static const Option *option_of(const char *key) {
    return option_find(key) < 0 ? NULL : option_at(option_find(key));
}

bool key_takes_path(const char *key) {
    return option_of(key) && option_of(key)->type == OPTION_PATH;
}

static const char *value_in_words(const Option *option, const char *value) {
    if (!option || option->type == OPTION_PATH)
        return value;
    if (option->type == OPTION_NUMBER && isdigit((unsigned char)*value))
        return arena_text("%.10g", strtod(value, NULL));
    char *text = unwrapped(value, option->type == OPTION_SIZE ? " × " : " + ");
    return option->choices ? replaced(text, "_", " ") : text;
}

static char *phrase_of(const char *key, const char *value) {
    bool is_decoders = same_text(key, "norm.decoder") && !key_matches(value, OFF);
    for (int i = 0; i < COUNT_OF(CHOICES); i++)
        if (same_text(CHOICES[i][0], is_decoders ? "norm.type" : key) &&
            same_text(CHOICES[i][1], value))
            return arena_text("%s%s", CHOICES[i][2], is_decoders ? " decoder" : "");
    if (option_of(key) && same_text(value, "true"))
        return key_in_words(key);
    if (option_of(key) && key_matches(value, OFF))
        return arena_text("no %s", key_in_words(key));
    const char *form = words_for(key)[2], *words = value_in_words(option_of(key), value);
    return form ? replaced(replaced(form, "~", same_text(value, "1") ? "" : "s"), "#", words)
                : arena_text("%s %s", key_in_words(key), words);
}

static bool goes_without_saying(const char *key, const char *value) {
    if (!option_of(key))
        return same_text(key, STATISTICS) && same_text(value, "running");
    return same_text(option_of(key)->preset, value) &&
           (key_matches(value, OFF) || key_matches(value, AUTOMATIC));
}

/* The name comes first, then the config keys in the order of the reference. */
static char *phrases_of(Settings settings, bool all) {
    Texts order = {0};
    APPEND(&order, setting_of(settings, OWN_NAME) ? OWN_NAME : "norm.type");
    for (int i = 0; option_at(i); i++)
        if (!same_text(option_at(i)->key, "norm.type") && setting_of(settings, option_at(i)->key))
            APPEND(&order, option_at(i)->key);
    APPEND(&order, "step_batch");
    APPEND(&order, "norm_batch");
    APPEND(&order, STATISTICS);
    Settings ordered = settings_among(settings, order);
    char *label = arena_text("%s", "");
    EACH (own, ordered)
        if (all || !goes_without_saying(own->key, own->value))
            arena_append(&label, "%s%s", *label ? ", " : "", phrase_of(own->key, own->value));
    return label;
}

char *settings_in_words(Settings settings) {
    char *label = phrases_of(settings, false);
    return *label ? label : phrases_of(settings, true);
}

int count_characters(const char *text) {
    int characters = 0;
    for (; *text; text++)
        characters += (*text & 0xc0) != 0x80;
    return characters;
}

char *printable(const char *text) {
    char *valid = arena_keep(text_as_utf8(text));
    for (char *at = valid; *at; at++)
        if ((unsigned char)*at < ' ' && *at != '\n')
            *at = ' ';
    return replaced(replaced(valid, "\xef\xbf\xbe", " "), "\xef\xbf\xbf", " ");
}

char *as_html(const char *text) {
    char *safe = printable(text);
    for (const char *special = "&<>\"'"; *special; special++)
        if (strchr(safe, *special))
            safe = replaced(safe, arena_text("%c", *special), arena_text("&#%d;", *special));
    return safe;
}
