/* Net files: between YAML and a blueprint. docs/nets.md has the format. */
#pragma once

#include "config/document.h"
#include "config/options.h"

enum { MAX_NET_LAYERS = 4000 };

/* `node` is a file's path, or what such a file holds. */
Status net_file_read(const Blueprint **blueprint, const Node *node, Error *error);
/* In the arena. Each line starts with `indent`. */
const char *net_file_text(const Blueprint *blueprint, const char *indent);

/* A layer's settings are parsed and printed as a config's keys are. NULL past the last. */
const Option *net_setting_at(int index);
const Option *net_setting_find(const char *key);
/* Whether `word` is one of the space-separated `words`, which may be NULL. */
bool lists_word(const char *words, const char *word);
