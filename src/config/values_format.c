/* Values, and what a key takes, as text. */
#include "base/arena.h"
#include "base/memory.h"
#include "base/text.h"
#include "config/options.h"
#include "config/values.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* With the fewest digits that give the same double back. */
static void add_number(Strings *items, double number) {
    char digits[32];
    for (int precision = 15; precision <= 17; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, number);
        if (strtod(digits, NULL) == number)
            break;
    }
    /* PyYAML takes 1e-05 for text, and 1.0e-05 for a number. */
    int mantissa = (int)strcspn(digits, "e");
    bool needs_point = digits[mantissa] && !strchr(digits, '.');
    char text[40];
    snprintf(text, sizeof text, "%.*s%s%s", mantissa, digits, needs_point ? ".0" : "",
             digits + mantissa);
    strings_append(items, text);
}

static void add_text(Strings *items, const char *text) {
    bool plain = (isalpha((unsigned char)text[0]) || text[0] == '/') &&
                 !spelt_as(text, "none auto null true false yes no on off");
    for (const char *c = text; *c; c++)
        plain &= isalnum((unsigned char)*c) || strchr("/._-", *c);
    char *quoted = plain ? NULL : document_quote(text);
    strings_append(items, plain ? text : quoted);
    free(quoted);
}

static void add_numbers(Strings *items, const Numbers *numbers) {
    for (int i = 0; i < numbers->count; i++)
        add_number(items, numbers->values[i]);
}

/* The field's items as YAML. A blank field has none. */
static Strings items_of(const Config *config, const Option *option) {
    const void *field = (const char *)config + option->offset;
    Strings items = {0};
    switch (option->type) {
    case OPTION_FLAG:
        strings_append(&items, *(const bool *)field ? "true" : "false");
        break;
    case OPTION_WHOLE:
    case OPTION_NUMBER: {
        double number = option->type == OPTION_WHOLE ? *(const int *)field : *(const double *)field;
        if (option_blank_is_nan(option) ? !isnan(number) : number != 0 || !option->blank)
            add_number(&items, option->layers_judge ? fmax(number, 0) : number);
        break;
    }
    case OPTION_CHOICE: {
        int choice = *(const int *)field - (option->blank != NULL);
        if (choice >= 0)
            strings_append(&items, choice_name(option->choices, choice).text);
        break;
    }
    case OPTION_LABEL: {
        const OptionalLabel *label = field;
        if (label->exists)
            add_number(&items, label->value);
        else if (label->is_decided)
            strings_append(&items, "none");
        break;
    }
    case OPTION_SIZE: {
        const Size *size = field;
        if (size_is_set(*size))
            add_number(&items, size->side ? size->side : size->height);
        if (size->width)
            add_number(&items, size->width);
        break;
    }
    case OPTION_NAME:
    case OPTION_PATH:
        if (*(char *const *)field)
            add_text(&items, *(char *const *)field);
        break;
    case OPTION_WHOLES:
    case OPTION_NUMBERS:
        add_numbers(&items, field);
        break;
    case OPTION_WEIGHTS:
        if (((const ClassWeights *)field)->balanced)
            strings_append(&items, "balanced");
        add_numbers(&items, &((const ClassWeights *)field)->list);
        break;
    case OPTION_CHOICE_SET:
        for (int i = 0; option->choices(i); i++)
            if (*(const unsigned *)field & 1U << i)
                strings_append(&items, choice_name(option->choices, i).text);
        break;
    case OPTION_CHOICE_LIST: {
        const EvalStatsList *list = field;
        for (int i = 0; i < list->count; i++)
            strings_append(&items, choice_name(option->choices, list->kinds[i]).text);
        break;
    }
    case OPTION_CLASS_NAMES:
    case OPTION_NAMES:
        for (int i = 0; i < ((const Strings *)field)->count; i++)
            add_text(&items, ((const Strings *)field)->items[i]);
        break;
    }
    return items;
}

bool value_is_blank(const Config *config, const Option *option) {
    Strings items = items_of(config, option);
    bool blank = items.count == 0;
    strings_free(&items);
    return blank;
}

static char *blank_word(const Option *option) {
    const char *spellings = option->blank ? option->blank : "[]";
    return format_text("%.*s", (int)strcspn(spellings, " "), spellings);
}

char *value_format(const Config *config, const Option *option) {
    Strings items = items_of(config, option);
    if (!items.count)
        return blank_word(option);
    bool usually_one = option->type == OPTION_CHOICE_LIST || option->type == OPTION_WEIGHTS;
    bool brackets = items.count > 1 || (option_is_list(option) && !usually_one);
    char *text = format_text("%s", brackets ? "[" : "");
    for (int i = 0; i < items.count; i++)
        text_append(&text, "%s%s", i ? ", " : "", items.items[i]);
    text_append(&text, "%s", brackets ? "]" : "");
    strings_free(&items);
    return text;
}

const char *value_text(const Config *config, const Option *option) {
    return arena_keep(value_format(config, option));
}

bool value_equals(const Config *a, const Config *b, const Option *option) {
    char *first = value_format(a, option), *second = value_format(b, option);
    bool equal = strcmp(first, second) == 0;
    free(first);
    free(second);
    return equal;
}

static void describe_range(char **text, Range range) {
    if (isfinite(range.low))
        text_append(text, " %s %.0f", range.low_excluded ? "above" : "from", range.low);
    if (range.high_excluded)
        text_append(text, " and below %.0f", range.high);
    else if (isfinite(range.high))
        text_append(text, " %s %.0f", range.low_excluded ? "and up to" : "to", range.high);
}

char *value_describe(const Option *option) {
    static const char *const KINDS[] = {
        [OPTION_FLAG] = "`true` or `false`",
        [OPTION_WHOLE] = "a whole number",
        [OPTION_NUMBER] = "a number",
        [OPTION_CHOICE] = "one of",
        [OPTION_LABEL] = "`none` or a whole number",
        [OPTION_PATH] = "a path",
        [OPTION_NAME] = "a name",
        [OPTION_SIZE] = "`[height, width]` or a whole number",
        [OPTION_WHOLES] = "a list of whole numbers",
        [OPTION_NUMBERS] = "a list of numbers",
        [OPTION_WEIGHTS] = "`balanced` or a list of numbers",
        [OPTION_CHOICE_SET] = "a list from",
        [OPTION_CHOICE_LIST] = "one or a list of",
        [OPTION_NAMES] = "a list of names",
        [OPTION_CLASS_NAMES] = "a list of names, or a text file with one on each line",
    };
    char *text = NULL, *blank = blank_word(option);
    if (strcmp(blank, "[]") != 0)
        text_append(&text, "`%s`%s", blank, KINDS[option->type][0] == '`' ? ", " : " or ");
    free(blank);
    text_append(&text, "%s", KINDS[option->type]);
    if (option->choices) {
        char *choices = choice_list(option->choices, "`, `");
        text_append(&text, " `%s`", choices);
        free(choices);
    } else if (option->range.low < option->range.high) {
        describe_range(&text, option->range);
    }
    return text;
}

char *without_backticks(char *text) {
    char *kept = text;
    for (const char *c = text; *c; c++)
        if (*c != '`')
            *kept++ = *c;
    *kept = '\0';
    return text;
}
