/* The input is a config file, then any overrides. */
#include "fuzz.h"

#include "base/memory.h"
#include "config/config.h"

#include <stdlib.h>
#include <string.h>

static void check_dump(const Config *config) {
    Config again;
    Error error = {0};
    char *text = config_dump(config);
    require(config_parse(&again, text, "dump", &(Strings){0}, &error) == STATUS_OK, error.message);
    char *text_again = config_dump(&again);
    require(strcmp(text, text_again) == 0 && !config_differences(config, &again),
            "a config's dump loads to the same config");
    free(text);
    free(text_again);
    config_free(&again);
}

void try_input(const uint8_t *bytes, size_t size) {
    Input input = {bytes, size};
    input_write(input_take(&input), "c.yaml");
    Strings overrides = {0};
    while (input.size) {
        Input part = input_take(&input);
        char *word = strndup((const char *)part.bytes, part.size);
        if (strchr(word, '=')) /* other words are not taken for overrides */
            strings_append(&overrides, word);
        free(word);
    }
    Config config;
    Error error = {0};
    if (is_accepted(config_load(&config, "c.yaml", &overrides, &error), &error))
        check_dump(&config);
    config_free(&config);
    strings_free(&overrides);
}
