/* The table of config keys, which drives parsing, checks, the dump and the reference. */
#pragma once

#include "config/config.h"

typedef enum {
    OPTION_FLAG,        /* bool */
    OPTION_WHOLE,       /* int */
    OPTION_NUMBER,      /* double */
    OPTION_CHOICE,      /* an enum; if the key has a `blank`, 1 + the enum */
    OPTION_LABEL,       /* OptionalLabel */
    OPTION_PATH,        /* char * */
    OPTION_NAME,        /* char * */
    OPTION_NET,         /* const Blueprint *; a file, which is read at once, or what it holds */
    OPTION_SIZE,        /* Size */
    OPTION_WHOLES,      /* Numbers; this type and those below are lists */
    OPTION_NUMBERS,     /* Numbers */
    OPTION_WEIGHTS,     /* ClassWeights */
    OPTION_FOREGROUND,  /* Foreground */
    OPTION_AUGMENT,     /* Augmentations */
    OPTION_CHOICE_LIST, /* EvalStatsList */
    OPTION_NAMES,       /* Strings */
    OPTION_CLASS_NAMES, /* Strings; a single text is a file, which is read at once */
} OptionType;

typedef struct {
    double low, high;
    bool low_excluded, high_excluded;
} Bounds;

/* When a key has an effect. */
typedef struct {
    bool (*holds)(const Config *config);
    const char *text; /* completes "applies only …" */
} Condition;

typedef struct {
    const char *key;
    size_t offset; /* of its field in Config */
    OptionType type;
    const char *preset; /* the default, as YAML */
    const char *help;   /* `code` stands between backticks */
    Bounds range;       /* of a number, or of each in a list */
    ChoiceNames *choices;
    const char *blank;        /* spellings of the word that leaves the field zero, such as `auto` */
    const Condition *applies; /* NULL: always */
    const char *rival;        /* the next in a ring of keys, each of which replaces the others */
    bool layers_judge; /* 0 is kept as -1, for a layer to refuse with the values that fit it */
} Option;

/* For a row of a table: its range, and a function that names its choices. */
#define FROM(least, most) .range = {.low = (least), .high = (most)}
#define ABOVE(bound, most) .range = {bound, most, .low_excluded = true}
#define BELOW_ONE .range = {0, 1, .high_excluded = true}
#define CHOICES(name, ...)                                 \
    const char *name(int index) {                          \
        return (const char *[]){__VA_ARGS__, NULL}[index]; \
    }

/* Option `index`, in the reference's order, or NULL past the last. */
const Option *option_at(int index);
/* The index of a key, or -1. */
int option_find(const char *key);

static inline const Option *option_named(const char *key) {
    return option_at(option_find(key));
}

#define EACH_RIVAL(other, option)                                                            \
    for (const Option *(other) = (option)->rival ? option_named((option)->rival) : (option); \
         (other) != (option); (other) = option_named((other)->rival))

static inline bool option_is_list(const Option *option) {
    return option->type >= OPTION_WHOLES;
}

static inline bool option_applies(const Option *option, const Config *config) {
    return !option->applies || option->applies->holds(config);
}

/* Whether option `index` is the first of its section. */
bool reference_starts_section(int index);
/* A key's help, then when it applies and what it replaces, in the arena. */
char *reference_meaning(const Option *option);
/* The names directly under a section, such as "type, lr, momentum"; NULL if it is no section. */
char *names_under(const char *section);

/* Names match in any letter case, with or without `-` and `_`. Here `spellings` has spaces between
 * them, or is NULL. */
bool spelt_as(const char *text, const char *spellings);

/* The index of the choice that `text` spells, or -1. */
int choice_find(ChoiceNames *names, const char *text);
/* The index of the choice that `text` is a likely slip for, or -1. */
int choice_nearest(ChoiceNames *names, const char *text);
/* Every choice's first spelling with `separator` between, in the arena. */
char *choice_list(ChoiceNames *names, const char *separator);
