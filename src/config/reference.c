#include "config/reference.h"

#include "base/memory.h"
#include "base/text.h"
#include "config/values.h"

#include <stdlib.h>
#include <string.h>

enum { TEXT_WIDTH = 80, TEXT_INDENT = 6 };

char *reference_meaning(const Option *option) {
    char *text = format_text("%s", option->help);
    if (option->applies)
        text_append(&text, " Applies only %s.", option->applies->text);
    if (option->rival)
        text_append(&text, " As an override, it replaces `%s`.", option->rival);
    return text;
}

static int section_length(const Option *option) {
    return (int)strcspn(option->key, ".");
}

static bool starts_section(int index) {
    const Option *option = option_at(index);
    return index == 0 ||
           strncmp(option->key, option_at(index - 1)->key, section_length(option) + 1) != 0;
}

static void print_wrapped(FILE *out, const char *text) {
    while (*text) {
        int length = (int)strlen(text);
        if (length > TEXT_WIDTH - TEXT_INDENT)
            length = (int)((const char *)memrchr(text, ' ', TEXT_WIDTH - TEXT_INDENT + 1) - text);
        fprintf(out, "%*s%.*s\n", TEXT_INDENT, "", length, text);
        text += length + (text[length] == ' ');
    }
}

void reference_print_text(FILE *out) {
    for (int i = 0; option_at(i); i++) {
        const Option *option = option_at(i);
        char *text = reference_meaning(option), *values = value_describe(option);
        text_append(&text, " Takes %s.", values);
        fprintf(out, "%s  %s=%s\n", i && starts_section(i) ? "\n" : "", option->key,
                option->preset);
        print_wrapped(out, without_backticks(text));
        free(text);
        free(values);
    }
}

void reference_print_markdown(FILE *out) {
    for (int i = 0; option_at(i); i++) {
        const Option *option = option_at(i);
        if (starts_section(i))
            fprintf(out, "%s### %.*s\n\n| Key | Default | Takes | Meaning |\n|---|---|---|---|\n",
                    i ? "\n" : "", section_length(option), option->key);
        char *meaning = reference_meaning(option), *values = value_describe(option);
        fprintf(out, "| `%s` | `%s` | %s | %s |\n", option->key, option->preset, values, meaning);
        free(meaning);
        free(values);
    }
}
