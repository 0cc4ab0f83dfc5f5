/* YAML as a tree of texts, lists and maps, with aliases and merges resolved. */
#pragma once

#include "base/error.h"
#include "base/types.h"

enum { DOCUMENT_MAX_BYTES = 1 << 20, DOCUMENT_MAX_DEPTH = 16, DOCUMENT_MAX_NODES = 150000 };
/* A map's keys, and a document's anchors, are searched one by one. */
enum { DOCUMENT_MAX_SEARCHED = 25000 };

typedef enum { NODE_TEXT, NODE_LIST, NODE_MAP } NodeKind;

typedef struct Node {
    NodeKind kind;
    const char *key;  /* in a map */
    const char *text; /* "" in a list or map */
    bool quoted;      /* then `none` and `null` are words like any other */
    struct Node *items;
    int count;
    const char *origin; /* the file's name */
    int line;           /* from 1; 0 where the origin has no lines */
} Node;

/* Nodes and their texts are in the arena. */
/* An empty document gives a node for which node_is_null holds. */
Status document_read(Node *root, const char *path, Error *error);
Status document_parse(Node *root, const char *text, const char *origin, Error *error);
/* A value from the command line: its nodes have no line. */
Status document_parse_argument(Node *root, const char *text, const char *origin, Error *error);

bool node_is_null(const Node *node);
/* The entry of a map, or NULL. */
const Node *node_find(const Node *map, const char *key);

/* Puts "FILE:LINE: " before the message. */
void node_locate(const Node *node, Error *error);
#define BAD_NODE(node, error, ...) \
    (error_set(error, __VA_ARGS__), node_locate(node, error), STATUS_BAD_INPUT)

/* `text` in YAML's double quotes, for the caller to free. It must be UTF-8. */
char *document_quote(const char *text);
