/* SPDX-License-Identifier: Apache-2.0 */
/* Builds the tree from libyaml's events, within stated limits. */

#include <string.h>
#include <yaml.h>

#include "base/map.h"
#include "base/text.h"
#include "contract/doc.h"

struct builder {
    struct arena *arena;
    const char *file, *text;
    yaml_parser_t parser;
    yaml_event_t event;
    struct map anchors;
    size_t aliases, nodes;
    struct error *err;
};

#define fail_here(b, ...)                                                              \
    (error_format((b)->err, __VA_ARGS__),                                              \
     error_wrap((b)->err, "%s:%zu", (b)->file, (b)->event.start_mark.line + 1))

/* What usually causes a syntax error on such a line. */
static const char *syntax_hint(const struct builder *b, size_t line)
{
    const char *at = b->text;
    for (; line && strchr(at, '\n'); line--)
        at = strchr(at, '\n') + 1;
    const char *text = arena_strndup(b->arena, at, strcspn(at, "\n"));
    if (memchr(text, '\t', strspn(text, " \t")))
        return "; indent with spaces, not tabs";
    if (strstr(text, "\xe2\x80\x9c") || strstr(text, "\xe2\x80\x9d"))
        return "; use straight quotes";
    for (const char *open = text; (open = strchr(open, '[')); open++)
        if (open > text && char_is_alnum(open[-1]))
            return "; put a host list in quotes: \"gpu[001-032]\"";
    return strstr(text, ": *") ? "; put a value that starts with * in quotes" : "";
}

static int advance(struct builder *b)
{
    yaml_event_delete(&b->event);
    if (yaml_parser_parse(&b->parser, &b->event))
        return 0;
    size_t line = b->parser.problem_mark.line;
    if (b->parser.error == YAML_READER_ERROR)
        for (size_t i = line = 0; i < b->parser.problem_offset && b->text[i]; i++)
            line += b->text[i] == '\n';
    return error_set(b->err, "%s:%zu: this is not valid YAML: %s%s", b->file, line + 1,
                     b->parser.problem ? b->parser.problem : "out of memory",
                     syntax_hint(b, line));
}

static int add_child(struct builder *b, struct doc *parent, const struct doc *child)
{
    parent->weight += child->weight;
    parent->depth = child->depth >= parent->depth ? child->depth + 1 : parent->depth;
    if (parent->weight > DOC_NODE_LIMIT)
        return fail_here(b, "more than the limit of %d values, with aliases expanded",
                         DOC_NODE_LIMIT);
    if (parent->depth > DOC_DEPTH_LIMIT)
        return fail_here(b, "nested deeper than the limit of %d", DOC_DEPTH_LIMIT);
    if (parent->kind == DOC_MAP && parent->children.count == DOC_KEY_LIMIT)
        return fail_here(b, "a map has more than the limit of %d keys", DOC_KEY_LIMIT);
    VEC_PUSH(b->arena, &parent->children, child);
    return 0;
}

static int build_node(struct builder *b, int depth, struct doc **out);

static int build_list(struct builder *b, int depth, struct doc *list)
{
    while (advance(b) == 0) {
        struct doc *child;
        if (b->event.type == YAML_SEQUENCE_END_EVENT)
            return 0;
        if (build_node(b, depth + 1, &child) < 0 || add_child(b, list, child) < 0)
            break;
    }
    return -1;
}

/* "<<: *defaults": the map's own keys win, then those merged first. */
static int merge(struct builder *b, struct doc *map, struct map *keys,
                 const struct doc *from)
{
    if (from->kind == DOC_SCALAR)
        return doc_fail(from, b->err, "<< merges a map, or a list of maps");
    VEC_EACH(child, &from->children) {
        if (from->kind == DOC_LIST) {
            if (merge(b, map, keys, *child) < 0)
                return -1;
        } else if (!map_get(keys, (*child)->key)) {
            map_put(b->arena, keys, (*child)->key, *child);
            if (add_child(b, map, *child) < 0)
                return -1;
        }
    }
    return 0;
}

static int build_map(struct builder *b, int depth, struct doc *map)
{
    struct map keys = {0};
    while (advance(b) == 0) {
        struct doc *key, *value;
        if (b->event.type == YAML_MAPPING_END_EVENT)
            return map_get(&keys, "<<") ? merge(b, map, &keys, map_get(&keys, "<<"))
                                        : 0;
        if (build_node(b, depth + 1, &key) < 0)
            break;
        if (key->kind != DOC_SCALAR)
            return doc_fail(key, b->err, "a key must be a plain word");
        const struct doc *earlier = map_get(&keys, key->text);
        if (earlier)
            return doc_fail(key, b->err,
                            "the key '%s' appears twice; it is also on line %u",
                            key->text, earlier->line);
        if (advance(b) < 0 || build_node(b, depth + 1, &value) < 0)
            break;
        value->key = key->text;
        value->line = key->line;
        map_put(b->arena, &keys, key->text, value);
        if (strcmp(key->text, "<<") != 0 && add_child(b, map, value) < 0)
            break;
    }
    return -1;
}

static int build_alias(struct builder *b, struct doc *node)
{
    const char *name = (const char *)b->event.data.alias.anchor;
    const struct doc *target = map_get(&b->anchors, name);
    if (!target)
        return fail_here(b, "no anchor &%s stands before this alias", name);
    if (++b->aliases > DOC_ALIAS_LIMIT)
        return fail_here(b, "more than the limit of %d aliases", DOC_ALIAS_LIMIT);
    *node = *target;
    return 0;
}

static int build_scalar(struct builder *b, struct doc *node)
{
    const char *value = (const char *)b->event.data.scalar.value;
    if (strlen(value) != b->event.data.scalar.length)
        return fail_here(b, "a value holds a NUL character");
    node->quoted = b->event.data.scalar.style != YAML_PLAIN_SCALAR_STYLE;
    node->text = text_trim(arena_strdup(b->arena, value));
    if (!node->quoted && (!strcmp(value, "~") || !strcmp(value, "null")))
        node->text = "";
    if (text_starts(node->text, "\xe2\x80\x9c") ||
        text_starts(node->text, "\xe2\x80\x98"))
        return node->quoted
                   ? 0
                   : fail_here(b, "use straight quotes around a value, not curly ones");
    return 0;
}

static int build_node(struct builder *b, int depth, struct doc **out)
{
    if (depth > DOC_DEPTH_LIMIT)
        return fail_here(b, "nested deeper than the limit of %d", DOC_DEPTH_LIMIT);
    if (++b->nodes > DOC_NODE_LIMIT)
        return fail_here(b, "more than the limit of %d values", DOC_NODE_LIMIT);
    struct doc *node = *out = ARENA_NEW(b->arena, struct doc);
    *node = (struct doc){
        .file = b->file, .line = (unsigned)b->event.start_mark.line + 1, .weight = 1};
    if (b->event.type == YAML_ALIAS_EVENT)
        return build_alias(b, node);
    node->kind = b->event.type == YAML_SCALAR_EVENT           ? DOC_SCALAR
                 : b->event.type == YAML_SEQUENCE_START_EVENT ? DOC_LIST
                                                              : DOC_MAP;
    const yaml_char_t *anchor = node->kind == DOC_SCALAR ? b->event.data.scalar.anchor
                                : node->kind == DOC_LIST
                                    ? b->event.data.sequence_start.anchor
                                    : b->event.data.mapping_start.anchor;
    const char *name = anchor ? arena_strdup(b->arena, (const char *)anchor) : NULL;
    int result = node->kind == DOC_SCALAR ? build_scalar(b, node)
                 : node->kind == DOC_LIST ? build_list(b, depth, node)
                                          : build_map(b, depth, node);
    if (name) /* only now, so that a node cannot contain itself */
        map_put(b->arena, &b->anchors, name, node);
    return result;
}

static int build_stream(struct builder *b, struct doc **root)
{
    while (advance(b) == 0) {
        struct doc *node;
        if (b->event.type == YAML_STREAM_END_EVENT)
            return *root ? 0 : error_set(b->err, "%s:1: the file is empty", b->file);
        if (b->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        if (advance(b) < 0 || build_node(b, 0, &node) < 0)
            break;
        if (node->kind == DOC_SCALAR && !*node->text)
            continue;
        if (*root)
            return doc_fail(node, b->err,
                            "a second document starts here; keep one to a file");
        *root = node;
    }
    return -1;
}

const struct doc *doc_parse(struct arena *arena, const char *file, const char *text,
                            struct error *err)
{
    struct builder b = {.arena = arena, .file = arena_strdup(arena, file), .err = err};
    struct buffer plain = {0};
    /* A contract pasted from a document is indented with no-break spaces, or stands in
     * a fence, and YAML takes a tab on an empty line for indentation. */
    for (const char *at = text; *at; at++) {
        bool starts_line = at == text || at[-1] == '\n';
        size_t blanks = !starts_line             ? 0
                        : text_starts(at, "```") ? strcspn(at, "\r\n")
                                                 : strspn(at, " \t");
        if (blanks && strchr("\r\n", at[blanks])) {
            at += blanks - 1;
            continue;
        }
        bool no_break = text_starts(at, "\xc2\xa0");
        buffer_putc(&plain, (char)(no_break ? ' ' : *at));
        at += no_break;
    }
    b.text = buffer_text(&plain);
    struct doc *root = NULL;
    memory_required(yaml_parser_initialize(&b.parser) ? &b : NULL);
    yaml_parser_set_input_string(&b.parser, (const unsigned char *)b.text,
                                 plain.length);
    int result = build_stream(&b, &root);
    yaml_event_delete(&b.event);
    yaml_parser_delete(&b.parser);
    buffer_release(&plain);
    return result < 0 ? NULL : root;
}
