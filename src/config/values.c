#include "config/values.h"

#include "base/arena.h"
#include "base/memory.h"
#include "base/process.h"
#include "base/text.h"
#include "config/options.h"
#include "data/labels/class_names.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static void *field_of(Config *config, const Option *option) {
    return (char *)config + option->offset;
}

static const size_t FIELD_BYTES[] = {
    [OPTION_FLAG] = sizeof(bool),
    [OPTION_WHOLE] = sizeof(int),
    [OPTION_NUMBER] = sizeof(double),
    [OPTION_CHOICE] = sizeof(int),
    [OPTION_LABEL] = sizeof(OptionalLabel),
    [OPTION_PATH] = sizeof(char *),
    [OPTION_NAME] = sizeof(char *),
    [OPTION_SIZE] = sizeof(Size),
    [OPTION_WHOLES] = sizeof(Numbers),
    [OPTION_NUMBERS] = sizeof(Numbers),
    [OPTION_WEIGHTS] = sizeof(ClassWeights),
    [OPTION_CHOICE_SET] = sizeof(unsigned),
    [OPTION_CHOICE_LIST] = sizeof(EvalStatsList),
    [OPTION_NAMES] = sizeof(Strings),
    [OPTION_CLASS_NAMES] = sizeof(Strings),
};

/* The part of a field that owns memory. At most one is set. */
typedef struct {
    char **text;
    Numbers *numbers;
    Strings *strings;
} Owned;

static Owned owned_by(void *field, OptionType type) {
    if (type == OPTION_WEIGHTS)
        return (Owned){.numbers = &((ClassWeights *)field)->list};
    return (Owned){type == OPTION_PATH || type == OPTION_NAME ? field : NULL,
                   type == OPTION_WHOLES || type == OPTION_NUMBERS ? field : NULL,
                   type == OPTION_NAMES || type == OPTION_CLASS_NAMES ? field : NULL};
}

/* Gives a field that was copied byte for byte its own memory. */
static void own_memory(Config *config, const Option *option) {
    Owned owned = owned_by(field_of(config, option), option->type);
    if (owned.text && *owned.text)
        *owned.text = format_text("%s", *owned.text);
    if (owned.numbers) {
        Numbers shared = *owned.numbers;
        *owned.numbers = (Numbers){0};
        for (int i = 0; i < shared.count; i++)
            numbers_append(owned.numbers, shared.values[i]);
    }
    if (owned.strings) {
        Strings shared = *owned.strings;
        *owned.strings = (Strings){0};
        for (int i = 0; i < shared.count; i++)
            strings_append(owned.strings, shared.items[i]);
    }
}

void value_clear(Config *config, const Option *option) {
    Owned owned = owned_by(field_of(config, option), option->type);
    if (owned.text)
        free(*owned.text);
    if (owned.numbers)
        numbers_free(owned.numbers);
    if (owned.strings)
        strings_free(owned.strings);
    memset(field_of(config, option), 0, FIELD_BYTES[option->type]);
}

void value_copy(Config *to, const Config *from, const Option *option) {
    value_clear(to, option);
    memcpy(field_of(to, option), (const char *)from + option->offset, FIELD_BYTES[option->type]);
    own_memory(to, option);
}

/* Says what was wrong with a text, and what would be right. */
static Status refuse(const Option *option, const Node *item, const char *hint, Error *error) {
    char *expected = without_backticks(arena_keep(value_describe(option)));
    if (item->kind != NODE_TEXT)
        error_set(error, "%s takes %s, not a %s", option->key, expected,
                  item->kind == NODE_LIST ? "list" : "map");
    else if (!item->text[0])
        error_set(error, "%s has no value; it takes %s", option->key, expected);
    else
        error_set(error, "%s takes %s, not '%.80s'%s", option->key, expected, item->text, hint);

    node_locate(item, error);
    return STATUS_BAD_INPUT;
}

/* Decimal notation alone: strtod would also take nan, inf and hexadecimal. */
static bool parse_decimal(const char *text, double *number) {
    char digits[64], *end;
    size_t length = 0;
    for (; *text; text++) {
        if (!strchr("0123456789+-.eE_", *text) || length + 1 == sizeof digits)
            return false;
        if (*text != '_') /* 10_000 */
            digits[length++] = *text;
    }
    digits[length] = '\0';
    *number = strtod(digits, &end) + 0.0; /* -0 becomes 0 */
    return length && !*end && isfinite(*number);
}

static bool in_range(Range range, double number) {
    return (range.low_excluded ? number > range.low : number >= range.low) &&
           (range.high_excluded ? number < range.high : number <= range.high);
}

static const char *comma_hint(const Option *option, bool whole) {
    if (option_is_list(option))
        return "; write a list in brackets, and decimals with a point, not a comma: [1.5, 2]";
    if (option->type == OPTION_SIZE)
        return "; write two numbers in brackets: [224, 320]";
    return whole ? "; leave out the comma" : "; write decimals with a point, not a comma";
}

static Status read_number(const Option *option, const Node *item, double *number, Error *error) {
    bool whole = option->type == OPTION_WHOLE || option->type == OPTION_WHOLES ||
                 option->type == OPTION_SIZE || option->type == OPTION_LABEL;
    const char *text = item->text;
    if (!parse_decimal(text, number))
        return refuse(option, item, strchr(text, ',') ? comma_hint(option, whole) : "", error);
    if (*number == 0 && option->layers_judge)
        *number = -1;
    else if (!in_range(option->range, *number))
        return refuse(option, item, "", error);
    if (whole && *number != floor(*number)) {
        char hint[80] = "; round it";
        if (option->rival)
            snprintf(hint, sizeof hint, "; round it, or set %s instead", option->rival);
        return refuse(option, item, hint, error);
    }
    return STATUS_OK;
}

static Status read_choice(const Option *option, const Node *item, int *choice, Error *error) {
    *choice = choice_find(option->choices, item->text);
    if (*choice >= 0)
        return STATUS_OK;
    int nearest = choice_nearest(option->choices, item->text);
    char hint[80] = "";
    if (option_is_list(option) && strpbrk(item->text, ", "))
        snprintf(hint, sizeof hint, "; write a list in brackets, with commas: [a, b]");
    else if (nearest >= 0)
        snprintf(hint, sizeof hint, "; did you mean %s?",
                 choice_name(option->choices, nearest).text);
    return refuse(option, item, hint, error);
}

static Status add_choice(void *field, const Option *option, const Node *item, Error *error) {
    int choice;
    TRY(read_choice(option, item, &choice, error));
    bool repeated = false;
    if (option->type == OPTION_CHOICE_SET) {
        repeated = *(unsigned *)field & 1U << choice;
        *(unsigned *)field |= 1U << choice;
    } else {
        EvalStatsList *list = field;
        for (int i = 0; i < list->count; i++)
            repeated |= list->kinds[i] == (EvalStats)choice;
        if (!repeated)
            list->kinds[list->count++] = choice;
    }
    if (repeated)
        return BAD_NODE(item, error, "%s names %s twice; keep one", option->key, item->text);
    return STATUS_OK;
}

static Status check_text(const Option *option, const Node *item, Error *error) {
    if (!item->text[0])
        return refuse(option, item, "", error);
    if (!text_is_utf8(item->text)) /* config.yaml could hold nothing else */
        return BAD_NODE(item, error, "%s is not UTF-8; rename the file, or link to it",
                        option->key);
    return STATUS_OK;
}

static Status read_path(const Option *option, const Node *item, char **path, Error *error) {
    /* The shell leaves the tilde in `data.train=~/x` alone. */
    const char *home = strncmp(item->text, "~/", 2) == 0 ? process.home : NULL;
    Node expanded = *item;
    expanded.text = *path = format_text("%s%s", home ? home : "", item->text + (home != NULL));
    return check_text(option, &expanded, error);
}

/* Sets a single value, or adds one to a list. */
static Status add_item(void *field, const Option *option, const Node *item, Error *error) {
    double number;
    if (item->kind != NODE_TEXT)
        return refuse(option, item, "", error);
    switch (option->type) {
    case OPTION_FLAG:
        *(bool *)field = spelt_as(item->text, "true yes on");
        if (*(bool *)field || spelt_as(item->text, "false no off"))
            return STATUS_OK;
        return refuse(option, item, "", error);
    case OPTION_CHOICE:
        TRY(read_choice(option, item, field, error));
        *(int *)field += option->blank != NULL;
        return STATUS_OK;
    case OPTION_LABEL:
        *(OptionalLabel *)field = (OptionalLabel){.is_decided = true};
        if (spelt_as(item->text, "none"))
            return STATUS_OK;
        TRY(read_number(option, item, &number, error));
        *(OptionalLabel *)field = (OptionalLabel){true, true, (int)number};
        return STATUS_OK;
    case OPTION_CHOICE_SET:
    case OPTION_CHOICE_LIST:
        return add_choice(field, option, item, error);
    case OPTION_NAME:
        *(char **)field = format_text("%s", item->text);
        return check_text(option, item, error);
    case OPTION_PATH:
        return read_path(option, item, field, error);
    case OPTION_CLASS_NAMES:
    case OPTION_NAMES:
        strings_append(field, item->text);
        return check_text(option, item, error);
    case OPTION_NUMBER:
        return read_number(option, item, field, error);
    case OPTION_WHOLE:
        TRY(read_number(option, item, &number, error));
        *(int *)field = (int)number;
        return STATUS_OK;
    default:
        TRY(read_number(option, item, &number, error));
        numbers_append(owned_by(field, option->type).numbers, number);
        return STATUS_OK;
    }
}

static Status read_size(Size *size, const Option *option, const Node *node, Error *error) {
    bool is_list = node->kind == NODE_LIST;
    int count = is_list ? node->count : 1;
    if (count != 1 && count != 2)
        return BAD_NODE(node, error, "%s has %d values; give one number, or [height, width]",
                        option->key, count);
    double numbers[2] = {0};
    for (int i = 0; i < count; i++) {
        const Node *item = is_list ? &node->items[i] : node;
        if (item->kind != NODE_TEXT)
            return refuse(option, item, "", error);
        TRY(read_number(option, item, &numbers[i], error));
    }
    *size = count == 1 ? (Size){.side = (int)numbers[0]}
                       : (Size){.height = (int)numbers[0], .width = (int)numbers[1]};
    return STATUS_OK;
}

/* The config keeps the names and not the path, so that no checkpoint depends on the file. */
static Status read_class_names(Strings *names, const Option *option, const Node *node,
                               Error *error) {
    for (int i = 0; node->kind == NODE_LIST && i < node->count; i++)
        TRY(add_item(names, option, &node->items[i], error));
    if (node->kind != NODE_LIST) {
        if (node->kind != NODE_TEXT)
            return refuse(option, node, "", error);
        char *path = NULL;
        Status status = read_path(option, node, &path, error);
        arena_keep(path);
        if (status == STATUS_OK && (status = class_names_read(names, path, error)))
            error_prefix(error, "%s takes a list such as [cat, dog], or a text file", option->key);

        TRY(status);
    }
    if (!class_names_fit_config(names))
        return BAD_NODE(node, error,
                        "%s is over the limit of %d names or %d bytes; name the classes "
                        "in the data itself",
                        option->key, MAX_CONFIG_NAMES, MAX_CONFIG_NAME_BYTES);
    return STATUS_OK;
}

static bool says_blank(const Option *option, const Node *node) {
    if (!option->blank || node->kind != NODE_TEXT)
        return false;
    if (node_is_null(node))
        return true;
    if (option->type == OPTION_PATH ||
        option->type == OPTION_NAME) /* `auto_` and "none" may be files */
        return !node->quoted && strcasecmp(node->text, option->blank) == 0;
    return spelt_as(node->text, option->blank);
}

Status value_set(Config *config, const Option *option, const Node *node, Error *error) {
    void *field = field_of(config, option);
    value_clear(config, option);
    if (says_blank(option, node)) {
        if (option_blank_is_nan(option))
            *(double *)field = NAN;
        return STATUS_OK;
    }
    if (option->type == OPTION_WEIGHTS && spelt_as(node->text, "balanced")) {
        ((ClassWeights *)field)->balanced = true;
        return STATUS_OK;
    }
    if (option->type == OPTION_CLASS_NAMES)
        return read_class_names(field, option, node, error);
    if (option->type == OPTION_SIZE)
        return read_size(field, option, node, error);
    if (node->kind != NODE_LIST || !option_is_list(option))
        return add_item(field, option, node, error);
    if (!node->count && (!option->blank || option->type == OPTION_CHOICE_LIST))
        return BAD_NODE(node, error, "%s is an empty list; name at least one", option->key);
    for (int i = 0; i < node->count; i++)
        TRY(add_item(field, option, &node->items[i], error));
    return STATUS_OK;
}

void value_set_default(Config *config, const Option *option) {
    Error error;
    if (value_set(config, option, &(Node){.text = option->preset, .origin = "default"}, &error))
        abort(); /* a mistake in the table */
}

bool value_is_default(const Config *config, const Option *option) {
    Config preset = {0};
    value_set_default(&preset, option);
    bool is_default = value_equals(config, &preset, option);
    value_clear(&preset, option);
    return is_default;
}

void config_free(Config *config) {
    for (int i = 0; option_at(i); i++)
        value_clear(config, option_at(i));
}

Config config_copy(const Config *config) {
    Config copy = *config;
    for (int i = 0; option_at(i); i++)
        own_memory(&copy, option_at(i));
    return copy;
}
