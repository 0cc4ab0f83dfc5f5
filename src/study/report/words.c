#include "study/report/words.h"

#include "base/text.h"
#include "config/document.h"
#include "config/options.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* In a phrase, # is the value, and ~ the s of a plural. A key that is not here is called by the
 * last part of its name, as "weight decay" is. */
typedef struct {
    const char *key, *name, *phrase;
} KeyWords;

static const KeyWords KEYS[] = {
    {"model.arch", "architecture", "#"},
    {"model.preact", "pre-activation", NULL},
    {"model.standardize_weights", "standardised weights", NULL},
    {"model.zero_init_residual", "zero-initialised branches", NULL},
    {"model.init", "pretrained weights", "from #"},
    {"model.freeze", "frozen layers", "# frozen"},
    {"model.reset", "fresh layers", "# fresh"},
    {"model.decoder", "decoder", NULL},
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
    {"optim.decay_norm_and_bias", "true", "decay of norms and biases"},
    {"optim.decay_norm_and_bias", "false", "no decay of norms and biases"},
};

char *capitalised(const char *text) {
    char *copy = arena_text("%s", text);
    copy[0] = (char)toupper((unsigned char)copy[0]);
    return copy;
}

char *replaced(const char *text, const char *part, const char *replacement) {
    return arena_keep(text_replace(text, part, replacement));
}

static KeyWords words_for(const char *key) {
    for (int i = 0; i < COUNT_OF(KEYS); i++)
        if (strcmp(KEYS[i].key, key) == 0)
            return KEYS[i];
    return (KeyWords){key, NULL, NULL};
}

static char *name_of(const char *key) {
    const char *name = words_for(key).name, *dot = strrchr(key, '.');
    return replaced(name ? name : dot ? dot + 1 : key, "_", " ");
}

char *key_in_words(const char *key) {
    return capitalised(name_of(key));
}

/* A value as the config has it, without YAML's quotes and brackets: "crop + flip". */
static char *unwrapped(const char *value, const char *joint) {
    Node node;
    bool parsed = (*value == '"' || *value == '[') &&
                  document_parse_argument(&node, value, "", &(Error){0}) == STATUS_OK;
    char *text = arena_text("%s", parsed ? node.text : value);
    for (int i = 0; parsed && i < node.count; i++)
        arena_append(&text, "%s%s", i ? joint : "", node.items[i].text);
    return text;
}

/* Without the folders and the ending. */
static char *stem_of(const char *value) {
    char *path = unwrapped(value, "");
    for (size_t end = strlen(path); end > 1 && path[end - 1] == '/'; end--)
        path[end - 1] = '\0';
    const char *name = basename(path), *dot = strrchr(name, '.');
    bool has_ending = dot && dot > name && isalpha((unsigned char)dot[1]);
    return arena_text("%.*s", (int)(has_ending ? (size_t)(dot - name) : strlen(name)), name);
}

/* The stem, unless another run's path has the same one. */
static char *path_in_words(const char *key, const char *value, ReportRuns runs) {
    char *stem = stem_of(value);
    Texts others = {0};
    for (int i = 0; i < runs.count; i++)
        texts_add(&others, setting_of(runs.items[i]->settings, key));
    for (int i = 0; i < others.count; i++)
        if (others.items[i] && !same_text(others.items[i], value) &&
            same_text(stem_of(others.items[i]), stem))
            return unwrapped(value, "");
    return stem;
}

static const Option *option_of(const char *key) {
    return option_find(key) < 0 ? NULL : option_at(option_find(key));
}

static char *value_in_words(const char *key, const char *value, ReportRuns runs) {
    const Option *option = option_of(key);
    if (!option)
        return arena_text("%s", value);
    if (option->type == OPTION_PATH)
        return path_in_words(key, value, runs);
    if (option->type == OPTION_NUMBER && isdigit((unsigned char)*value))
        return arena_text("%.10g", strtod(value, NULL));
    char *text = unwrapped(value, option->type == OPTION_SIZE ? " × " : " + ");
    return option->choices ? replaced(text, "_", " ") : text;
}

static bool is_one_of(const char *value, const char *const *words) {
    while (*words && strcmp(*words, value) != 0)
        words++;
    return *words;
}

static const char *const OFF[] = {"false", "none", "[]", NULL};
static const char *const AUTOMATIC[] = {"auto", "all", "native", NULL};

static const char *choice_in_words(const char *key, const char *value) {
    for (int i = 0; i < COUNT_OF(CHOICES); i++)
        if (strcmp(CHOICES[i][0], key) == 0 && strcmp(CHOICES[i][1], value) == 0)
            return CHOICES[i][2];
    return NULL;
}

static char *phrase_of(const char *key, const char *value, ReportRuns runs) {
    bool is_decoders = strcmp(key, "norm.decoder") == 0 && !is_one_of(value, OFF);
    const char *choice = choice_in_words(is_decoders ? "norm.type" : key, value);
    if (choice)
        return arena_text("%s%s", choice, is_decoders ? " decoder" : "");
    if (option_of(key) && strcmp(value, "true") == 0)
        return name_of(key);
    if (option_of(key) && is_one_of(value, OFF))
        return arena_text("no %s", name_of(key));
    const char *form = words_for(key).phrase, *words = value_in_words(key, value, runs);
    return form ? replaced(replaced(form, "~", strcmp(value, "1") ? "s" : ""), "#", words)
                : arena_text("%s %s", name_of(key), words);
}

static bool goes_without_saying(const char *key, const char *value) {
    const Option *option = option_of(key);
    if (!option)
        return strcmp(key, STATISTICS) == 0 && strcmp(value, "running") == 0;
    return strcmp(option->preset, value) == 0 &&
           (is_one_of(value, OFF) || is_one_of(value, AUTOMATIC));
}

static void add_phrase(char **label, Settings settings, const char *key, ReportRuns runs,
                       bool all) {
    const char *value = setting_of(settings, key);
    if (value && (all || !goes_without_saying(key, value)))
        arena_append(label, "%s%s", **label ? ", " : "", phrase_of(key, value, runs));
}

/* Config keys come in the order of the reference. */
static char *phrases_of(Settings settings, ReportRuns runs, bool all) {
    char *label = arena_text("%s", "");
    add_phrase(&label, settings, setting_of(settings, OWN_NAME) ? OWN_NAME : "norm.type", runs,
               all);
    for (int i = 0; option_at(i); i++)
        if (strcmp(option_at(i)->key, "norm.type") != 0)
            add_phrase(&label, settings, option_at(i)->key, runs, all);
    for (int i = 0; i < settings.count; i++) {
        const char *key = settings.items[i].key;
        if (!option_of(key) && strcmp(key, OWN_NAME) != 0 && strcmp(key, STATISTICS) != 0)
            add_phrase(&label, settings, key, runs, all);
    }
    add_phrase(&label, settings, STATISTICS, runs, all);
    return label;
}

char *settings_in_words(Settings settings, ReportRuns runs) {
    char *label = phrases_of(settings, runs, false);
    return *label ? label : phrases_of(settings, runs, true);
}

static bool starts_character(char byte) {
    return (byte & 0xc0) != 0x80;
}

int count_characters(const char *text) {
    int characters = 0;
    for (; *text; text++)
        characters += starts_character(*text);
    return characters;
}

static const char *skip_characters(const char *text, int count) {
    while (*text && (count -= starts_character(*text)) >= 0)
        text++;
    return text;
}

char *shortened(const char *text, int characters) {
    int excess = count_characters(text) - characters;
    if (excess <= 0)
        return arena_text("%s", text);
    const char *gap = skip_characters(text, characters / 3);
    return arena_text("%.*s…%s", (int)(gap - text), text, skip_characters(gap, excess + 1));
}
