#include "config/document.h"

#include "base/arena.h"
#include "base/memory.h"
#include "io/files.h"

#include <stdio.h>
#include <string.h>
#include <yaml.h>

typedef struct {
    const char *bytes, *origin;
    size_t size;
    bool has_lines;
    yaml_document_t document;
    int nodes;         /* in the tree so far, where every alias is a copy */
    size_t text_bytes; /* likewise */
    Error *error;
} Reader;

bool node_is_null(const Node *node) {
    return node->kind == NODE_TEXT && !node->quoted &&
           (!node->text[0] || strcmp(node->text, "~") == 0 || strcasecmp(node->text, "null") == 0);
}

const Node *node_find(const Node *map, const char *key) {
    for (int i = 0; map->kind == NODE_MAP && i < map->count; i++)
        if (strcmp(map->items[i].key, key) == 0)
            return &map->items[i];
    return NULL;
}

void node_locate(const Node *node, Error *error) {
    if (node->line)
        error_prefix(error, "%s:%d", node->origin, node->line);
    else
        error_prefix(error, "%s", node->origin);
}

static Node node_at(const Reader *reader, yaml_mark_t mark) {
    return (Node){
        .text = "", .origin = reader->origin, .line = reader->has_lines ? (int)mark.line + 1 : 0};
}

static Status refuse(const Reader *reader, yaml_mark_t mark, const char *cause) {
    Node place = node_at(reader, mark);
    return BAD_NODE(&place, reader->error, "%s", cause);
}

static Status past_limit(const Reader *reader, yaml_mark_t mark, int limit, const char *unit) {
    Node place = node_at(reader, mark);
    return BAD_NODE(&place, reader->error, "over the limit of %d %s; is it the right file?", limit,
                    unit);
}

/* libyaml names a symptom, often a line late. `last` is the event before it. */
static Status syntax_error(const Reader *reader, const yaml_parser_t *parser,
                           const yaml_event_t *last) {
    static const char *const NO_SPACE = "expected `key: value`, with a plain space after the colon";
    const char *problem = parser->problem ? parser->problem : "out of memory";
    if (parser->error == YAML_READER_ERROR)
        return BAD_INPUT(reader->error, "%s: %s at byte %zu; save it as plain text in UTF-8",
                         reader->origin, problem, parser->problem_offset);
    if (parser->error == YAML_SCANNER_ERROR && *parser->buffer.pointer == '\t')
        return refuse(reader, parser->problem_mark, "YAML allows no tab here; indent with spaces");
    if (strcmp(problem, "could not find expected ':'") == 0)
        return refuse(reader, parser->context_mark, NO_SPACE);
    if (last->type == YAML_SCALAR_EVENT && last->end_mark.line > last->start_mark.line &&
        strpbrk((const char *)last->data.scalar.value, ":="))
        return refuse(reader, last->start_mark, NO_SPACE);
    Node place = node_at(reader, parser->problem_mark);
    if (parser->context && parser->context_mark.line != parser->problem_mark.line)
        return BAD_NODE(&place, reader->error,
                        "%s, %s from line %zu; check the indentation, brackets and quotes", problem,
                        parser->context, parser->context_mark.line + 1);
    return BAD_NODE(&place, reader->error, "%s; check the indentation, brackets and quotes",
                    problem);
}

static void start_parser(yaml_parser_t *parser, const Reader *reader) {
    yaml_parser_initialize(parser);
    yaml_parser_set_input_string(parser, (const unsigned char *)reader->bytes, reader->size);
}

/* Loading takes time quadratic in depth and in anchors, so the limits are checked before it. */
static Status check_events(const Reader *reader) {
    SCOPED(yaml_parser_delete) yaml_parser_t parser;
    SCOPED(yaml_event_delete) yaml_event_t last = {0};
    int depth = 0, nodes = 0, documents = 0, anchors = 0;
    start_parser(&parser, reader);
    while (last.type != YAML_STREAM_END_EVENT) {
        yaml_event_t event;
        if (!yaml_parser_parse(&parser, &event))
            return syntax_error(reader, &parser, &last);
        yaml_event_delete(&last);
        last = event;
        bool opens =
            event.type == YAML_MAPPING_START_EVENT || event.type == YAML_SEQUENCE_START_EVENT;
        bool closes = event.type == YAML_MAPPING_END_EVENT || event.type == YAML_SEQUENCE_END_EVENT;
        bool has_content = opens || (event.type == YAML_SCALAR_EVENT && event.data.scalar.length);
        depth += opens - closes;
        documents += event.type == YAML_DOCUMENT_START_EVENT;
        anchors += (opens || event.type == YAML_SCALAR_EVENT || event.type == YAML_ALIAS_EVENT) &&
                   event.data.alias.anchor; /* with which each of these begins */
        if (depth > DOCUMENT_MAX_DEPTH)
            return past_limit(reader, event.start_mark, DOCUMENT_MAX_DEPTH, "levels of nesting");
        if (!closes && ++nodes > DOCUMENT_MAX_NODES)
            return past_limit(reader, event.start_mark, DOCUMENT_MAX_NODES, "keys and values");
        if (anchors > DOCUMENT_MAX_SEARCHED)
            return past_limit(reader, event.start_mark, DOCUMENT_MAX_SEARCHED, "uses of & and *");
        if (documents > 1 && has_content)
            return refuse(reader, event.start_mark,
                          "this is in a second YAML document; remove the `---` above it");
    }
    return STATUS_OK;
}

static Status convert(Reader *reader, Node *node, int index, int depth);

/* `<<: *a` or `<<: [*a, *b]`. The map's own keys win, then those of the earlier source. */
static Status merge(Reader *reader, Node *map, Node sources) {
    bool several = sources.kind == NODE_LIST;
    const Node *maps = several ? sources.items : &sources;
    int count = several ? sources.count : 1, room = map->count;
    for (int i = 0; i < count; i++) {
        if (maps[i].kind != NODE_MAP)
            return BAD_NODE(&sources, reader->error, "`<<` merges maps, as in `<<: *name`");
        room += maps[i].count;
    }
    if (room > DOCUMENT_MAX_SEARCHED)
        return BAD_NODE(&sources, reader->error, "`<<` merges over %d keys; is it the right file?",
                        DOCUMENT_MAX_SEARCHED);
    Node merged = *map;
    merged.items = arena_allocate(room, sizeof(Node));
    merged.count = 0;
    for (int i = 0; i < map->count; i++)
        if (strcmp(map->items[i].key, "<<") != 0)
            merged.items[merged.count++] = map->items[i];
    for (int i = 0; i < count; i++)
        for (int j = 0; j < maps[i].count; j++)
            if (!node_find(&merged, maps[i].items[j].key))
                merged.items[merged.count++] = maps[i].items[j];
    *map = merged;
    return STATUS_OK;
}

static Status convert_map(Reader *reader, Node *map, const yaml_node_t *source, int depth) {
    const yaml_node_pair_t *pairs = source->data.mapping.pairs.start;
    int count = (int)(source->data.mapping.pairs.top - pairs);
    if (count > DOCUMENT_MAX_SEARCHED)
        return past_limit(reader, source->start_mark, DOCUMENT_MAX_SEARCHED, "keys in one map");
    map->kind = NODE_MAP;
    map->items = arena_allocate(count, sizeof(Node));
    for (int i = 0; i < count; i++) {
        Node key, value;
        TRY(convert(reader, &key, pairs[i].key, depth + 1));
        if (key.kind != NODE_TEXT)
            return BAD_NODE(&key, reader->error, "a key must be a name, not a list or map");
        const Node *first = node_find(map, key.text);
        if (first)
            return BAD_NODE(&key, reader->error, "%.80s is given twice, first on line %d; keep one",
                            key.text, max_int(first->line, 1));
        TRY(convert(reader, &value, pairs[i].value, depth + 1));
        value.key = key.text;
        if (value.kind != NODE_TEXT || value.line < key.line) /* a block, or an alias */
            value.line = key.line;
        map->items[map->count++] = value;
    }
    const Node *sources = node_find(map, "<<");
    return sources ? merge(reader, map, *sources) : STATUS_OK;
}

static Status convert(Reader *reader, Node *node, int index, int depth) {
    const yaml_node_t *source = yaml_document_get_node(&reader->document, index);
    *node = node_at(reader, source->start_mark);
    if (depth > DOCUMENT_MAX_DEPTH)
        return past_limit(reader, source->start_mark, DOCUMENT_MAX_DEPTH,
                          "levels of nesting, with aliases expanded");
    if (++reader->nodes > DOCUMENT_MAX_NODES)
        return past_limit(reader, source->start_mark, DOCUMENT_MAX_NODES,
                          "keys and values, with aliases expanded");
    if (source->type == YAML_MAPPING_NODE)
        return convert_map(reader, node, source, depth);
    if (source->type == YAML_SEQUENCE_NODE) {
        const yaml_node_item_t *items = source->data.sequence.items.start;
        node->kind = NODE_LIST;
        node->count = (int)(source->data.sequence.items.top - items);
        node->items = arena_allocate(node->count, sizeof(Node));
        for (int i = 0; i < node->count; i++)
            TRY(convert(reader, &node->items[i], items[i], depth + 1));
        return STATUS_OK;
    }
    reader->text_bytes += source->data.scalar.length;
    if (reader->text_bytes > DOCUMENT_MAX_BYTES)
        return past_limit(reader, source->start_mark, DOCUMENT_MAX_BYTES, "bytes of text");
    node->text = arena_text("%s", (const char *)source->data.scalar.value);
    node->quoted = source->data.scalar.style != YAML_PLAIN_SCALAR_STYLE;
    if (strlen(node->text) != source->data.scalar.length)
        return BAD_NODE(node, reader->error, "the text holds a NUL character; remove it");
    return STATUS_OK;
}

static Status parse(Reader *reader, Node *root) {
    reader->origin = arena_text("%s", reader->origin);
    *root = node_at(reader, (yaml_mark_t){0});
    if (reader->size > DOCUMENT_MAX_BYTES)
        return past_limit(reader, (yaml_mark_t){0}, DOCUMENT_MAX_BYTES, "bytes");
    TRY(check_events(reader));
    SCOPED(yaml_parser_delete) yaml_parser_t parser;
    start_parser(&parser, reader);
    if (!yaml_parser_load(&parser, &reader->document))
        return refuse(reader, parser.problem_mark,
                      arena_text("%s; each `*name` needs exactly one `&name` above it",
                                 parser.context ? parser.context : parser.problem));
    bool is_empty = !yaml_document_get_root_node(&reader->document);
    Status status = is_empty ? STATUS_OK : convert(reader, root, 1, 0);
    yaml_document_delete(&reader->document);
    return status;
}

Status document_read(Node *root, const char *path, Error *error) {
    char *bytes;
    size_t size;
    TRY(file_read(path, DOCUMENT_MAX_BYTES, &bytes, &size, error));
    Reader reader = {arena_keep(bytes), path, size, .has_lines = true, .error = error};
    return parse(&reader, root);
}

Status document_parse(Node *root, const char *text, const char *origin, Error *error) {
    return parse(&(Reader){text, origin, strlen(text), .has_lines = true, .error = error}, root);
}

Status document_parse_argument(Node *root, const char *text, const char *origin, Error *error) {
    return parse(&(Reader){text, origin, strlen(text), .error = error}, root);
}

char *document_quote(const char *text) {
    size_t length = strlen(text), room = 4 * length + 16, written; /* a byte is at most \xNN */
    char *quoted = allocate(room + 1, 1);
    yaml_document_t document;
    yaml_document_initialize(&document, NULL, NULL, NULL, true, true);
    yaml_document_add_scalar(&document, NULL, (const yaml_char_t *)text, (int)length,
                             YAML_DOUBLE_QUOTED_SCALAR_STYLE);
    yaml_emitter_t emitter;
    yaml_emitter_initialize(&emitter);
    yaml_emitter_set_output_string(&emitter, (unsigned char *)quoted, room, &written);
    yaml_emitter_set_unicode(&emitter, true);
    yaml_emitter_set_width(&emitter, -1);
    yaml_emitter_dump(&emitter, &document); /* deletes the document */
    yaml_emitter_delete(&emitter);
    quoted[strcspn(quoted, "\n")] = '\0';
    return quoted;
}
