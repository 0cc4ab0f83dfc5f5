/* Loads configs as the program does, from c.yaml in a scratch folder. */
#pragma once

#include "config/config.h"
#include "support/support.h"

/* What a load gave. It is valid until the next one. */
typedef struct {
    Status status;
    Config config;
    Error error;
    char *notices; /* standard error */
} Loaded;

/* `overrides` are separated by "|", and may be NULL. */
const Loaded *load_bytes(const void *bytes, size_t size, const char *overrides);
const Loaded *load(const char *text, const char *overrides);
/* Through config_parse, as a checkpoint's config is. */
const Loaded *load_stored(const char *text, const char *overrides);

/* Fails the test unless the config loads. */
const Config *accepted(const char *text, const char *overrides);

typedef struct {
    const char *text, *overrides;
    const char *place, *cause; /* parts of the message */
} Refusal;
void check_refusals(const Refusal *refusals, int count);
