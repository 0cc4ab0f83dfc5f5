/* A value is a list of items, which are all numbers, all choices or all texts. KINDS says which,
 * so one path reads, writes and describes every key. Only `store` and `items_of` know the fields.
 */
#include "config/values.h"

#include "base/process.h"
#include "base/temporary.h"
#include "base/text.h"
#include "config/net/net_file.h"
#include "data/labels/class_names.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <zlib.h>

typedef enum { ITEM_NUMBER, ITEM_WHOLE, ITEM_CHOICE, ITEM_TEXT } ItemType;

static const struct {
    ItemType item;
    size_t bytes; /* of the field */
    const char *takes;
    const char *word; /* in place of items, it sets the flag that the field begins with */
} KINDS[] = {
    [OPTION_FLAG] = {ITEM_CHOICE, sizeof(bool), .takes = "`true` or `false`"},
    [OPTION_WHOLE] = {ITEM_WHOLE, sizeof(int), .takes = "a whole number"},
    [OPTION_NUMBER] = {ITEM_NUMBER, sizeof(double), .takes = "a number"},
    [OPTION_CHOICE] = {ITEM_CHOICE, sizeof(int), .takes = "one of"},
    [OPTION_LABEL] = {ITEM_WHOLE, sizeof(OptionalLabel), .takes = "`none` or a whole number",
                      .word = "none"},
    [OPTION_PATH] = {ITEM_TEXT, sizeof(char *), .takes = "a path"},
    [OPTION_NAME] = {ITEM_TEXT, sizeof(char *), .takes = "a name"},
    [OPTION_NET] = {ITEM_TEXT, sizeof(Blueprint *), .takes = "a net file"},
    [OPTION_SIZE] = {ITEM_WHOLE, sizeof(Size), .takes = "`[height, width]` or a whole number"},
    [OPTION_WHOLES] = {ITEM_WHOLE, sizeof(Numbers), .takes = "a list of whole numbers"},
    [OPTION_NUMBERS] = {ITEM_NUMBER, sizeof(Numbers), .takes = "a list of numbers"},
    [OPTION_WEIGHTS] = {ITEM_NUMBER, sizeof(ClassWeights),
                        .takes = "`balanced` or a list of numbers", .word = "balanced"},
    [OPTION_FOREGROUND] = {ITEM_WHOLE, sizeof(Foreground),
                           .takes = "`nonzero` or a list of whole numbers", .word = "nonzero"},
    [OPTION_AUGMENT] = {ITEM_CHOICE, sizeof(Augmentations), .takes = "a list from"},
    [OPTION_CHOICE_LIST] = {ITEM_CHOICE, sizeof(EvalStatsList), .takes = "one or a list of"},
    [OPTION_NAMES] = {ITEM_TEXT, sizeof(Strings), .takes = "a list of names"},
    [OPTION_CLASS_NAMES] = {ITEM_TEXT, sizeof(Strings),
                            .takes = "a list of names, or a text file with one on each line"},
};

static ChoiceNames flag_names;
CHOICES(flag_names, "false no off", "true yes on")

static ChoiceNames *choices_of(const Option *option) {
    return option->type == OPTION_FLAG ? flag_names : option->choices;
}

/* A blank number is 0, unless 0 is one of its values. */
static bool blank_is_nan(const Option *option) {
    return option->type == OPTION_NUMBER && option->blank && !option->range.low_excluded &&
           option->range.low <= 0;
}

/* A choice is its index. The memory is the field's own, if the field has any. */
typedef struct {
    int count;
    char *const *texts;
    double *numbers; /* NULL: they are in `few` */
    double few[32];
} Items;

static Items one_if(bool exists, double number) {
    return (Items){exists, .few = {number}};
}

/* Where the Numbers lie in a field that has them. */
static size_t numbers_offset(OptionType type) {
    return type == OPTION_WEIGHTS      ? offsetof(ClassWeights, list)
           : type == OPTION_FOREGROUND ? offsetof(Foreground, values)
                                       : 0;
}

static Items items_of(const void *owner, const Option *option) {
    const void *field = (const char *)owner + option->offset;
    const Size *size = field;
    const EvalStatsList *stats = field;
    Items items = {0};
    switch (option->type) {
    case OPTION_FLAG:
        return one_if(true, *(const bool *)field);
    case OPTION_WHOLE: {
        int whole = *(const int *)field;
        return one_if(whole || !option->blank, option->layers_judge ? max_int(whole, 0) : whole);
    }
    case OPTION_NUMBER: {
        double number = *(const double *)field;
        return one_if(blank_is_nan(option) ? !isnan(number) : number != 0 || !option->blank,
                      number);
    }
    case OPTION_CHOICE:
        return one_if(*(const int *)field || !option->blank, *(const int *)field - !!option->blank);
    case OPTION_LABEL:
        return one_if(((const OptionalLabel *)field)->exists,
                      ((const OptionalLabel *)field)->value);
    case OPTION_SIZE:
        return size->height ? (Items){2, .few = {size->height, size->width}}
                            : one_if(size->side, size->side);
    case OPTION_NET:
        return one_if(*(const Blueprint *const *)field != NULL, 0);
    case OPTION_NAME:
    case OPTION_PATH:
        return (Items){*(char *const *)field != NULL, .texts = field};
    case OPTION_CLASS_NAMES:
    case OPTION_NAMES:
        return (Items){((const Strings *)field)->count, .texts = ((const Strings *)field)->items};
    case OPTION_AUGMENT:
        for (int i = 0; option->choices(i); i++)
            if (augments(field, i))
                items.few[items.count++] = i;
        return items;
    case OPTION_CHOICE_LIST:
        for (; items.count < stats->count; items.count++)
            items.few[items.count] = stats->kinds[items.count];
        return items;
    default:
        field = (const char *)field + numbers_offset(option->type);
        return (Items){((const Numbers *)field)->count,
                       .numbers = ((const Numbers *)field)->values};
    }
}

/* Adds an item to a field that began zeroed. */
static void store(void *owner, const Option *option, double number, const char *text) {
    void *field = (char *)owner + option->offset;
    OptionType type = option->type;
    Size *size = field;
    EvalStatsList *stats = field;
    if (type == OPTION_FLAG)
        *(bool *)field = number != 0;
    else if (type == OPTION_WHOLE || type == OPTION_CHOICE)
        *(int *)field = (int)number + (type == OPTION_CHOICE && option->blank);
    else if (type == OPTION_NUMBER)
        *(double *)field = number;
    else if (type == OPTION_LABEL)
        *(OptionalLabel *)field = (OptionalLabel){true, true, (int)number};
    else if (type == OPTION_SIZE)
        *size = size->side ? (Size){0, size->side, (int)number} : (Size){.side = (int)number};
    else if (type == OPTION_NAME || type == OPTION_PATH)
        *(char **)field = format_text("%s", text);
    else if (type == OPTION_NAMES || type == OPTION_CLASS_NAMES)
        strings_append(field, text);
    else if (type == OPTION_AUGMENT)
        ((Augmentations *)field)->set |= 1U << (int)number;
    else if (type == OPTION_CHOICE_LIST)
        stats->kinds[stats->count++] = (EvalStats)number;
    else
        numbers_append((void *)((char *)field + numbers_offset(type)), number);
}

static const char *word_of(const void *owner, const Option *option) {
    const char *word = KINDS[option->type].word;
    return word && *(const bool *)((const char *)owner + option->offset) ? word : NULL;
}

static const Blueprint *net_of(const void *owner, const Option *option) {
    const void *field = (const char *)owner + option->offset;
    return option->type == OPTION_NET ? *(const Blueprint *const *)field : NULL;
}

size_t value_bytes(const Option *option) {
    return KINDS[option->type].bytes;
}

bool value_is_blank(const void *owner, const Option *option) {
    return !items_of(owner, option).count && !word_of(owner, option);
}

void value_clear(void *owner, const Option *option) {
    Items items = items_of(owner, option);
    for (int i = 0; items.texts && i < items.count; i++)
        free(items.texts[i]);
    if (option_is_list(option))
        free((void *)items.texts);
    free(items.numbers);
    memset((char *)owner + option->offset, 0, KINDS[option->type].bytes);
}

void value_copy(void *to, const void *from, const Option *option) {
    Items items = items_of(from, option);
    value_clear(to, option);
    if (!items.texts && !items.numbers)
        memcpy((char *)to + option->offset, (const char *)from + option->offset,
               KINDS[option->type].bytes);
    for (int i = 0; (items.texts || items.numbers) && i < items.count; i++)
        store(to, option, items.numbers ? items.numbers[i] : 0, items.texts ? items.texts[i] : "");
}

Config config_copy(const Config *config) {
    Config copy = *config;
    for (int i = 0; option_at(i); i++) {
        memset((char *)&copy + option_at(i)->offset, 0, KINDS[option_at(i)->type].bytes);
        value_copy(&copy, config, option_at(i));
    }
    return copy;
}

void config_free(Config *config) {
    for (int i = 0; option_at(i); i++)
        value_clear(config, option_at(i));
}

/* Says what was wrong with an item, and what would be right. */
static Status refuse(const Option *option, const Node *item, const char *hint, Error *error) {
    const char *key = option->key, *takes = without_backticks(value_describe(option));
    if (item->kind != NODE_TEXT)
        return BAD_NODE(item, error, "%s takes %s, not a %s", key, takes,
                        item->kind == NODE_LIST ? "list" : "map");
    if (!item->text[0])
        return BAD_NODE(item, error, "%s has no value; it takes %s", key, takes);
    return BAD_NODE(item, error, "%s takes %s, not '%.80s'%s", key, takes, item->text, hint);
}

/* Decimal notation alone, and 10_000: strtod would also take nan, inf and hexadecimal. */
static bool parse_decimal(const char *text, double *number) {
    TEMPORARY char *digits = text_replace(text, "_", "");
    char *end;
    *number = strtod(digits, &end) + 0.0; /* -0 becomes 0 */
    return end > digits && !*end && !text[strspn(text, "0123456789+-.eE_")] && isfinite(*number);
}

static Status read_number(const Option *option, const Node *item, double *number, Error *error) {
    bool whole = KINDS[option->type].item == ITEM_WHOLE;
    const char *comma_hint =
        option_is_list(option)
            ? "; write a list in brackets, and decimals with a point, not a comma: [1.5, 2]"
        : option->type == OPTION_SIZE ? "; write two numbers in brackets: [224, 320]"
        : whole                       ? "; leave out the comma"
                                      : "; write decimals with a point, not a comma";
    if (!parse_decimal(item->text, number))
        return refuse(option, item, strchr(item->text, ',') ? comma_hint : "", error);
    Bounds range = option->range;
    if (*number == 0 && option->layers_judge)
        *number = -1;
    else if ((range.low_excluded ? *number <= range.low : *number < range.low) ||
             (range.high_excluded ? *number >= range.high : *number > range.high))
        return refuse(option, item, "", error);
    if (!whole || *number == floor(*number))
        return STATUS_OK;
    const char *rival = key_matches(option->key, "train.@(epochs|steps)")
                            ? arena_text(", or set %s instead", option->rival)
                            : "";
    return refuse(option, item, arena_text("; round it%s", rival), error);
}

static Status read_choice(const Option *option, const Node *item, double *number, Error *error) {
    ChoiceNames *names = choices_of(option);
    *number = choice_find(names, item->text);
    if (*number >= 0)
        return STATUS_OK;
    if (option_is_list(option) && strpbrk(item->text, ", "))
        return refuse(option, item, "; write a list in brackets, with commas: [a, b]", error);
    int nearest = choice_nearest(names, item->text);
    return refuse(option, item,
                  nearest < 0 ? ""
                              : arena_text("; did you mean %s?", choice_name(names, nearest).text),
                  error);
}

static Status add_item(void *owner, const Option *option, const Node *item, Error *error) {
    ItemType type = KINDS[option->type].item;
    double number = 0;
    const Node *parameters = NULL;
    Node name;
    if (option->type == OPTION_AUGMENT && item->kind == NODE_MAP && item->count) {
        if (item->count > 1)
            return BAD_NODE(
                item, error,
                "%s has %s and %s in one entry; write [{NAME: {PARAMETER: VALUE}}, NAME]",
                option->key, item->items[0].key, item->items[1].key);
        parameters = item->items;
        name = (Node){.text = parameters->key, .origin = item->origin, .line = item->line};
        item = &name;
    }
    if (item->kind != NODE_TEXT || !item->text[0])
        return refuse(option, item, "", error);
    if (type != ITEM_TEXT)
        TRY((type == ITEM_CHOICE ? read_choice : read_number)(option, item, &number, error));
    else if (!text_is_utf8(item->text)) /* config.yaml could hold nothing else */
        return BAD_NODE(item, error, "%s is not UTF-8; rename the file, or link to it",
                        option->key);
    Items earlier = items_of(owner, option);
    for (int i = 0; type == ITEM_CHOICE && option_is_list(option) && i < earlier.count; i++)
        if (earlier.few[i] == number)
            return BAD_NODE(item, error, "%s names %s twice; keep one", option->key, item->text);
    store(owner, option, number, item->text);
    void *field = (char *)owner + option->offset;
    return parameters ? augmentation_read(field, (Augmentation)number, parameters, error)
                      : STATUS_OK;
}

static Status add_items(void *owner, const Option *option, const Node *node, Error *error) {
    if (node->kind != NODE_LIST || !(option_is_list(option) || option->type == OPTION_SIZE))
        return add_item(owner, option, node, error);
    if (option->type == OPTION_SIZE && node->count != 1 && node->count != 2)
        return BAD_NODE(node, error, "%s has %d values; give one number, or [height, width]",
                        option->key, node->count);
    if (!node->count && option->type == OPTION_CHOICE_LIST)
        return BAD_NODE(node, error, "%s is an empty list; name at least one", option->key);
    for (int i = 0; i < node->count; i++)
        TRY(add_item(owner, option, &node->items[i], error));
    return STATUS_OK;
}

/* The config keeps the names and not the path, so that no checkpoint depends on the file. */
static Status read_class_names(Strings *names, const Option *option, const Node *node,
                               Error *error) {
    if (node->kind == NODE_TEXT) {
        strings_free(names);
        Status status = class_names_read(names, node->text, error);
        if (status != STATUS_OK)
            error_prefix(error, "%s takes a list such as [cat, dog], or a text file", option->key);
        TRY(status);
    }
    if (class_names_fit_config(names))
        return STATUS_OK;
    return BAD_NODE(
        node, error,
        "%s is over the limit of %d names or %d bytes; name the classes in the data itself",
        option->key, MAX_CONFIG_NAMES, MAX_CONFIG_NAME_BYTES);
}

bool value_says_blank(const Option *option, const Node *node) {
    if (!option->blank || node->kind != NODE_TEXT)
        return false;
    bool is_free_text = KINDS[option->type].item == ITEM_TEXT && !option_is_list(option);
    /* `auto_` and "none" may be files. */
    return node_is_null(node) ||
           (is_free_text ? !node->quoted && strcasecmp(node->text, option->blank) == 0
                         : spelt_as(node->text, option->blank));
}

Status value_set(void *owner, const Option *option, const Node *node, Error *error) {
    void *field = (char *)owner + option->offset;
    bool has_names = option->type == OPTION_CLASS_NAMES;
    Node given = *node;
    /* The shell leaves the tilde in `data.train=~/x` alone. */
    if ((option->type == OPTION_PATH || option->type == OPTION_NET || has_names) && process.home &&
        !strncmp(node->text, "~/", 2))
        given.text = arena_text("%s%s", process.home, node->text + 1);
    value_clear(owner, option);
    if (value_says_blank(option, node)) {
        if (blank_is_nan(option))
            *(double *)field = NAN;
        return STATUS_OK;
    }
    if (spelt_as(node->text, KINDS[option->type].word)) {
        *(bool *)field = true;
        return STATUS_OK;
    }
    if (option->type == OPTION_NET)
        return net_file_read(field, &given, error);
    TRY(add_items(owner, option, &given, error));
    return has_names ? read_class_names(field, option, &given, error) : STATUS_OK;
}

void value_set_default(void *owner, const Option *option) {
    if (value_set(owner, option, &(Node){.text = option->preset, .origin = ""}, &(Error){0}))
        abort(); /* a mistake in the table */
}

/* With the fewest digits that give the same double back. */
static void write_number(char **text, double number) {
    char digits[32];
    for (int precision = 15; precision <= 17; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, number);
        if (strtod(digits, NULL) == number)
            break;
    }
    /* PyYAML takes 1e-05 for text, and 1.0e-05 for a number. */
    int mantissa = (int)strcspn(digits, "e");
    bool needs_point = digits[mantissa] && !strchr(digits, '.');
    text_append(text, "%.*s%s%s", mantissa, digits, needs_point ? ".0" : "", digits + mantissa);
}

const char *text_as_yaml(const char *text) {
    bool plain = (isalpha((unsigned char)text[0]) || text[0] == '/') &&
                 !spelt_as(text, "none auto null true false yes no on off");
    for (const char *c = text; *c; c++)
        plain &= isalnum((unsigned char)*c) || strchr("/._-", *c);
    return plain ? text : arena_keep(document_quote(text));
}

static unsigned long net_checksum(const Blueprint *net) {
    size_t mark = arena_mark();
    const char *text = net_file_text(net, "");
    unsigned long checksum = crc32_z(0, (const Bytef *)text, strlen(text));
    arena_release(mark);
    return checksum;
}

char *value_format(const void *owner, const Option *option) {
    const Blueprint *net = net_of(owner, option);
    if (net)
        return format_text("%s-%08lx", net->name, net_checksum(net));
    Items items = items_of(owner, option);
    if (!items.count) {
        const char *word = word_of(owner, option) ? word_of(owner, option) : option->blank;
        return word ? format_text("%.*s", (int)strcspn(word, " "), word) : format_text("[]");
    }
    bool usually_one = option->type == OPTION_CHOICE_LIST || option->type == OPTION_WEIGHTS;
    bool brackets = items.count > 1 || (option_is_list(option) && !usually_one);
    char *text = NULL;
    for (int i = 0; i < items.count; i++) {
        text_append(&text, "%s", i ? ", " : brackets ? "[" : "");
        if (items.texts)
            text_append(&text, "%s", text_as_yaml(items.texts[i]));
        else if (option->type == OPTION_AUGMENT)
            augmentation_write(&text, (const void *)((const char *)owner + option->offset),
                               (Augmentation)items.few[i]);
        else if (choices_of(option))
            text_append(&text, "%s", choice_name(choices_of(option), (int)items.few[i]).text);
        else
            write_number(&text, items.numbers ? items.numbers[i] : items.few[i]);
    }
    text_append(&text, "%s", brackets ? "]" : "");
    return text;
}

const char *value_text(const void *owner, const Option *option) {
    return arena_keep(value_format(owner, option));
}

bool value_equals(const void *a, const void *b, const Option *option) {
    if (net_of(a, option) && net_of(b, option)) /* whatever their files were called */
        return net_checksum(net_of(a, option)) == net_checksum(net_of(b, option));
    size_t mark = arena_mark();
    bool equal = strcmp(value_text(a, option), value_text(b, option)) == 0;
    arena_release(mark);
    return equal;
}

bool value_is_default(const void *owner, const Option *option) {
    return strcmp(value_text(owner, option), option->preset) == 0;
}

char *value_describe(const Option *option) {
    const char *takes = KINDS[option->type].takes, *blank = option->blank;
    Bounds range = option->range;
    char *text = NULL;
    if (blank && blank[0] != '[')
        arena_append(&text, "`%.*s`%s", (int)strcspn(blank, " "), blank,
                     takes[0] == '`' ? ", " : " or ");
    arena_append(&text, "%s", takes);
    if (option->choices)
        arena_append(&text, " `%s`", choice_list(option->choices, "`, `"));
    if (range.low < range.high && isfinite(range.low))
        arena_append(&text, " %s %.15g", range.low_excluded ? "above" : "from", range.low);
    const char *up_to = range.high_excluded ? "and below" : range.low_excluded ? "and up to" : "to";
    if (range.low < range.high && isfinite(range.high))
        arena_append(&text, " %s %.15g", up_to, range.high);
    return text;
}

char *without_backticks(const char *text) {
    return arena_keep(text_replace(text, "`", ""));
}
