#include "loading.h"

#include "base/memory.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static Strings split(const char *text) {
    Strings parts = {0};
    char *copy = format_text("%s", text ? text : ""), *rest;
    for (char *part = strtok_r(copy, "|", &rest); part; part = strtok_r(NULL, "|", &rest))
        strings_append(&parts, part);
    free(copy);
    return parts;
}

/* From `stored`, or else from c.yaml. */
static const Loaded *load_either(const char *stored, const char *overrides) {
    static Loaded last;
    Config previous = last.config; /* the arguments may point into it */
    Strings arguments = split(overrides);
    int terminal = dup(STDERR_FILENO), file = creat("notices", 0600);
    dup2(file, STDERR_FILENO);
    last.error.message[0] = '\0';
    last.status = stored ? config_parse(&last.config, stored, "stored", &arguments, &last.error)
                         : config_load(&last.config, "c.yaml", &arguments, &last.error);
    dup2(terminal, STDERR_FILENO);
    close(terminal);
    close(file);
    strings_free(&arguments);
    config_free(&previous);
    free(last.notices);
    last.notices = read_bytes("notices", NULL);
    return &last;
}

const Loaded *load_bytes(const void *bytes, size_t size, const char *overrides) {
    write_bytes("c.yaml", bytes, size);
    return load_either(NULL, overrides);
}

const Loaded *load(const char *text, const char *overrides) {
    return load_bytes(text, strlen(text), overrides);
}

const Loaded *load_stored(const char *text, const char *overrides) {
    return load_either(text, overrides);
}

const Config *accepted(const char *text, const char *overrides) {
    const Loaded *loaded = load(text, overrides);
    assert_string_equal(loaded->error.message, "");
    assert_int_equal(loaded->status, STATUS_OK);
    return &loaded->config;
}

void check_refusals(const Refusal *refusals, int count) {
    for (int i = 0; i < count; i++) {
        const Loaded *loaded = load(refusals[i].text, refusals[i].overrides);
        assert_contains(loaded->error.message, refusals[i].cause);
        assert_contains(loaded->error.message, refusals[i].place);
        assert_int_equal(loaded->status, STATUS_BAD_INPUT);
        assert_string_equal(loaded->notices, "");
    }
}
