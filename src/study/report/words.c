#include "study/report/words.h"

#include "base/memory.h"
#include "base/text.h"
#include "config/document.h"
#include "config/options.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static const ScoreName SCORES[] = {
    {"top1", "top-1 accuracy", "top-1 error", SCORE_HEADLINE},
    {"top5", "top-5 accuracy", NULL, 0},
    {"balanced_accuracy", "balanced accuracy", NULL, 0},
    {"loss", "loss", NULL, SCORE_LOSS},
    {"miou", "mean IoU", NULL, SCORE_OPTIONAL}, /* where classifiers stand beside U-Nets */
    {"dice", "Dice", NULL, SCORE_OPTIONAL},
};

static const ScoreName MASK_SCORES[] = {
    {"miou", "mean IoU", NULL, SCORE_OPTIONAL | SCORE_HEADLINE},
    {"dice", "Dice", NULL, SCORE_OPTIONAL},
    {"top1", "pixel accuracy", "pixel error", SCORE_HEADLINE},
    {"top5", "top-5 accuracy", NULL, 0},
    {"balanced_accuracy", "balanced accuracy", NULL, 0},
    {"loss", "loss", NULL, SCORE_LOSS},
};
_Static_assert(COUNT_OF(SCORES) <= MAX_SCORES && COUNT_OF(MASK_SCORES) <= MAX_SCORES,
               "a report has room for all");

const ScoreName *score_at(int index, bool of_masks) {
    if (of_masks)
        return index < COUNT_OF(MASK_SCORES) ? &MASK_SCORES[index] : NULL;
    return index < COUNT_OF(SCORES) ? &SCORES[index] : NULL;
}

const ScoreName *score_named(const char *field, bool of_masks) {
    for (int i = 0; field && score_at(i, of_masks); i++)
        if (strcmp(score_at(i, of_masks)->field, field) == 0)
            return score_at(i, of_masks);
    return NULL;
}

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

static const char *const COLUMNS[][2] = {
    {"count", "images"},
    {"iou", "IoU"},
    {"stats", "statistics"},
    {"latest_epoch", "scored at epoch"},
};

char *capitalised(char *text) {
    text[0] = (char)toupper((unsigned char)text[0]);
    return text;
}

static KeyWords words_for(const char *key) {
    for (int i = 0; i < COUNT_OF(KEYS); i++)
        if (strcmp(KEYS[i].key, key) == 0)
            return KEYS[i];
    return (KeyWords){key, NULL, NULL};
}

static char *name_of(const char *key) {
    const char *name = words_for(key).name, *dot = strrchr(key, '.');
    return text_replace(name ? name : dot ? dot + 1 : key, "_", " ");
}

char *key_in_words(const char *key) {
    return capitalised(name_of(key));
}

char *column_in_words(const char *column, bool of_masks) {
    if (strchr(column, '.')) /* a key, for the reader to type */
        return format_text("%s", column);
    for (int i = 0; i < COUNT_OF(COLUMNS); i++)
        if (strcmp(COLUMNS[i][0], column) == 0)
            return capitalised(format_text("%s", COLUMNS[i][1]));
    bool training = strncmp(column, "train_", strlen("train_")) == 0;
    const char *field = training ? column + strlen("train_") : column;
    const ScoreName *score;
    for (int i = 0; (score = score_at(i, of_masks)); i++) {
        size_t length = strlen(score->field);
        if (strncmp(field, score->field, length) != 0)
            continue;
        char *words = format_text("%s%s", training ? "training " : "", score->title);
        if (field[length])
            text_append(&words, ", %s statistics", field + length + 1);
        return capitalised(words);
    }
    return capitalised(text_replace(column, "_", " "));
}

/* A value as the config has it, without YAML's quotes and brackets: "crop + flip". */
static char *unwrapped(const char *value, const char *joint) {
    Forest forest = {0};
    Node node;
    bool parsed = (*value == '"' || *value == '[') &&
                  document_parse_value(&forest, &node, value, "", &(Error){0}) == STATUS_OK;
    char *text = format_text("%s", parsed ? node.text : value);
    for (int i = 0; parsed && i < node.count; i++)
        text_append(&text, "%s%s", i ? joint : "", node.items[i].text);
    forest_free(&forest);
    return text;
}

/* Without the folders and the ending. */
static char *stem_of(const char *value) {
    char *path = unwrapped(value, "");
    for (size_t end = strlen(path); end > 1 && path[end - 1] == '/'; end--)
        path[end - 1] = '\0';
    const char *name = basename(path), *dot = strrchr(name, '.');
    bool has_ending = dot && dot > name && isalpha((unsigned char)dot[1]);
    char *stem = format_text("%.*s", (int)(has_ending ? (size_t)(dot - name) : strlen(name)), name);
    free(path);
    return stem;
}

static char *path_in_words(const char *key, const char *value, const json_t *runs) {
    char *stem = stem_of(value);
    bool is_enough = true;
    for (size_t i = 0; is_enough && i < json_array_size(runs); i++) {
        const char *other = json_string_value(
            json_object_get(json_object_get(json_array_get(runs, i), "settings"), key));
        char *other_stem = other && strcmp(other, value) != 0 ? stem_of(other) : NULL;
        is_enough = !other_stem || strcmp(other_stem, stem) != 0;
        free(other_stem);
    }
    if (is_enough)
        return stem;
    free(stem);
    return unwrapped(value, "");
}

static const Option *option_of(const char *key) {
    return option_find(key) < 0 ? NULL : option_at(option_find(key));
}

static char *value_in_words(const char *key, const char *value, const json_t *runs) {
    const Option *option = option_of(key);
    if (!option)
        return format_text("%s", value);
    if (option->type == OPTION_PATH)
        return path_in_words(key, value, runs);
    if (option->type == OPTION_NUMBER && isdigit((unsigned char)*value))
        return format_text("%.10g", strtod(value, NULL));
    char *text = unwrapped(value, option->type == OPTION_SIZE ? " × " : " + ");
    for (char *at = text; option->choices && (at = strchr(at, '_'));)
        *at = ' ';
    return text;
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

static char *phrase_of(const char *key, const char *value, const json_t *runs) {
    bool is_decoders = strcmp(key, "norm.decoder") == 0 && !is_one_of(value, OFF);
    const char *choice = choice_in_words(is_decoders ? "norm.type" : key, value);
    if (choice)
        return format_text("%s%s", choice, is_decoders ? " decoder" : "");
    char *name = name_of(key), *words = value_in_words(key, value, runs), *phrase;
    if (option_of(key) && strcmp(value, "true") == 0) {
        phrase = format_text("%s", name);
    } else if (option_of(key) && is_one_of(value, OFF)) {
        phrase = format_text("no %s", name);
    } else if (words_for(key).phrase) {
        char *form = text_replace(words_for(key).phrase, "~", strcmp(value, "1") ? "s" : "");
        phrase = text_replace(form, "#", words);
        free(form);
    } else {
        phrase = format_text("%s %s", name, words);
    }
    free(name);
    free(words);
    return phrase;
}

static bool goes_without_saying(const char *key, const char *value) {
    const Option *option = option_of(key);
    if (!option)
        return strcmp(key, STATISTICS) == 0 && strcmp(value, "running") == 0;
    return strcmp(option->preset, value) == 0 &&
           (is_one_of(value, OFF) || is_one_of(value, AUTOMATIC));
}

static void add_phrase(char **label, const json_t *settings, const char *key, const json_t *runs,
                       bool all) {
    const json_t *setting = json_object_get(settings, key);
    if (!setting)
        return;
    char *value = json_is_string(setting) ? format_text("%s", json_string_value(setting))
                                          : format_text("%.10g", json_number_value(setting));
    if (all || !goes_without_saying(key, value)) {
        char *phrase = phrase_of(key, value, runs);
        text_append(label, "%s%s", **label ? ", " : "", phrase);
        free(phrase);
    }
    free(value);
}

/* Config keys come in the order of the reference. */
static void add_phrases(char **label, json_t *settings, const json_t *runs, bool all) {
    add_phrase(label, settings, json_object_get(settings, OWN_NAME) ? OWN_NAME : "norm.type", runs,
               all);
    for (int i = 0; option_at(i); i++)
        if (strcmp(option_at(i)->key, "norm.type") != 0)
            add_phrase(label, settings, option_at(i)->key, runs, all);
    const char *key;
    json_t *value;
    json_object_foreach (settings, key, value) {
        if (!option_of(key) && strcmp(key, OWN_NAME) != 0 && strcmp(key, STATISTICS) != 0)
            add_phrase(label, settings, key, runs, all);
    }
    add_phrase(label, settings, STATISTICS, runs, all);
}

char *settings_in_words(json_t *settings, const json_t *runs) {
    char *label = format_text("%s", "");
    add_phrases(&label, settings, runs, false);
    if (!*label)
        add_phrases(&label, settings, runs, true);
    return label;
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
        return format_text("%s", text);
    const char *gap = skip_characters(text, characters / 3);
    return format_text("%.*s…%s", (int)(gap - text), text, skip_characters(gap, excess + 1));
}
