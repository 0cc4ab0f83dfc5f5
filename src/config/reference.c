#include "config/options.h"

#include "base/memory.h"
#include "base/text.h"
#include "config/values.h"

#include <stdlib.h>
#include <string.h>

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

bool reference_starts_section(int index) {
    const Option *option = option_at(index);
    return index == 0 ||
           strncmp(option->key, option_at(index - 1)->key, section_length(option) + 1) != 0;
}

void reference_print_markdown(FILE *out) {
    for (int i = 0; option_at(i); i++) {
        const Option *option = option_at(i);
        if (reference_starts_section(i))
            fprintf(out, "%s### %.*s\n\n| Key | Default | Takes | Meaning |\n|---|---|---|---|\n",
                    i ? "\n" : "", section_length(option), option->key);
        char *meaning = reference_meaning(option), *values = value_describe(option);
        fprintf(out, "| `%s` | `%s` | %s | %s |\n", option->key, option->preset, values, meaning);
        free(meaning);
        free(values);
    }
}
