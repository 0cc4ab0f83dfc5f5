/* One key's value, between YAML and its field in an owner: a Config, or a net's layer. */
#pragma once

#include "config/document.h"
#include "config/options.h"

/* Checks the value and replaces the field. */
Status value_set(void *owner, const Option *option, const Node *node, Error *error);
void value_set_default(void *owner, const Option *option);
/* Frees and zeroes the field. */
void value_clear(void *owner, const Option *option);
/* Replaces the value in `to` by a copy, with memory of its own. */
void value_copy(void *to, const void *from, const Option *option);
/* Whether the field holds `none`, `auto` or the like. */
bool value_is_blank(const void *owner, const Option *option);
bool value_says_blank(const Option *option, const Node *node);
/* A file is known by its content, so of a path only this counts: whether there is one. */
static inline bool value_is_file(const void *owner, const Option *option) {
    return option->type == OPTION_PATH && !value_is_blank(owner, option);
}
bool value_is_default(const void *owner, const Option *option);
bool value_equals(const void *a, const void *b, const Option *option);

/* The value as one line of YAML that sets the same bits, for the caller to free. Of a net
 * it gives only the name and a checksum. */
char *value_format(const void *owner, const Option *option);
const char *value_text(const void *owner, const Option *option); /* the same, in the arena */

const char *text_as_yaml(const char *text); /* in quotes if it needs them; in the arena */
size_t value_bytes(const Option *option);   /* of its field */

/* What the key takes, such as "`auto` or a whole number from 1 to 1024", in the arena. */
char *value_describe(const Option *option);

/* augmentations.c. The parameters of one entry of data.augment, and that entry as YAML. */
Status augmentation_read(Augmentations *augment, Augmentation kind, const Node *map, Error *error);
void augmentation_write(char **text, const Augmentations *augment, Augmentation kind);

/* A text of the options table for a terminal, in the arena. */
char *without_backticks(const char *text);
