/* SPDX-License-Identifier: Apache-2.0 */
#include "contract/doc.h"

#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/hostlist.h"
#include "base/text.h"

void doc_locate(const struct doc *node, struct error *err)
{
    error_prepend(err, "%s:%u", node->file, node->line);
}

const struct doc *doc_get(const struct doc *map, const char *key)
{
    if (map && map->kind == DOC_MAP)
        VEC_EACH(child, &map->children)
            if (strcmp((*child)->key, key) == 0)
                return *child;
    return NULL;
}

int doc_check_map(const struct doc *node, const char *what, const char *const *keys,
                  struct error *err)
{
    if (node->kind != DOC_MAP)
        return doc_fail(node, err, "%s must be a map of keys and values%s", what,
                        node->text && strchr(node->text, ':')
                            ? "; put a blank after each colon"
                            : "");
    VEC_EACH(child, &node->children)
        if (keys && text_index((*child)->key, keys) < 0)
            return doc_fail(*child, err,
                            "unknown key '%s' in %s; the nearest valid key is '%s'",
                            (*child)->key, what, text_nearest((*child)->key, keys));
    return 0;
}

int doc_check_entry(const struct doc *node, const char *what, const char *const *keys,
                    const char *const *needed, struct error *err)
{
    if (doc_check_map(node, what, keys, err) < 0)
        return -1;
    for (; *needed; needed++)
        if (!doc_get(node, *needed))
            return doc_fail(node, err, "%s needs the key '%s'", what, *needed);
    return 0;
}

static int check_scalar(const struct doc *node, const char *key, struct error *err)
{
    if (node->kind != DOC_SCALAR)
        return doc_fail(node, err, "%s takes one value, not a %s", key,
                        node->kind == DOC_LIST ? "list" : "map");
    return *node->text ? 0 : doc_fail(node, err, "%s has no value", key);
}

int doc_text(const struct doc *map, const char *key, const char **out,
             struct error *err)
{
    const struct doc *node = doc_get(map, key);
    if (node && check_scalar(node, key, err) < 0)
        return -1;
    *out = node ? node->text : *out;
    return 0;
}

int doc_bool(const struct doc *map, const char *key, bool *out, struct error *err)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};
    const char *text = NULL;
    if (doc_text(map, key, &text, err) < 0)
        return -1;
    for (size_t i = 0; text && i < COUNT_OF(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *out = i % 2;
            return 0;
        }
    }
    return text ? doc_fail(doc_get(map, key), err, "%s is true or false, not '%s'", key,
                           text)
                : 0;
}

int doc_integer(const struct doc *map, const char *key, int least, int most, int *out,
                struct error *err)
{
    const char *text = NULL;
    int64_t value = *out;
    if (doc_text(map, key, &text, err) < 0)
        return -1;
    if (text && (!integer_parse(text, &value) || value < least || value > most))
        return doc_fail(doc_get(map, key), err,
                        "%s is a whole number from %d to %d, not '%s'", key, least,
                        most, text);
    *out = (int)value;
    return 0;
}

int doc_choice(const struct doc *map, const char *key, const char *const *names,
               int *out, struct error *err)
{
    const char *text = NULL;
    if (doc_text(map, key, &text, err) < 0)
        return -1;
    for (int i = 0; text && names[i]; i++) {
        if (strcasecmp(text, names[i]) == 0) {
            *out = i;
            return 0;
        }
    }
    if (!text)
        return 0;
    struct arena scratch = {0};
    error_format(err, "%s is %s, not '%s'; the nearest is '%s'", key,
                 text_choices(&scratch, names), text, text_nearest(text, names));
    arena_release(&scratch);
    return doc_wrap(doc_get(map, key), err);
}

int doc_word(const struct doc *map, const char *key, const char *const *names,
             const char **out, struct error *err)
{
    int at = -1;
    if (doc_choice(map, key, names, &at, err) < 0)
        return -1;
    *out = at < 0 ? *out : names[at];
    return 0;
}

int doc_date(const struct doc *map, const char *key, int64_t *out, struct error *err)
{
    const char *text = NULL;
    if (doc_text(map, key, &text, err) < 0)
        return -1;
    if (text && !date_parse(text, out))
        return doc_fail(doc_get(map, key), err,
                        "%s is a date such as 2027-03-01 (year, month, day), not '%s'",
                        key, text);
    return 0;
}

int doc_measure(struct arena *arena, const struct doc *map, const char *key,
                const char *unit, double *out, struct error *err)
{
    const char *text = NULL;
    if (doc_text(map, key, &text, err) < 0)
        return -1;
    if (text && quantity_parse_as(arena, text, unit, out, err) < 0) {
        error_prepend(err, "%s", key);
        return doc_wrap(doc_get(map, key), err);
    }
    return 0;
}

int doc_texts(struct arena *arena, const struct doc *map, const char *key,
              string_list *out, struct error *err)
{
    const struct doc *node = doc_get(map, key);
    if (!node)
        return 0;
    bool is_list = node->kind == DOC_LIST;
    if (is_list && node->children.count == 0)
        return doc_fail(node, err, "%s is an empty list", key);
    *out = (string_list){0};
    for (size_t i = 0; i < (is_list ? node->children.count : 1); i++) {
        const struct doc *item = is_list ? node->children.items[i] : node;
        if (check_scalar(item, key, err) < 0)
            return -1;
        VEC_PUSH(arena, out, item->text);
    }
    return 0;
}

int doc_hosts(struct arena *arena, const struct doc *map, const char *key,
              string_list *out, struct error *err)
{
    string_list lists = {0};
    if (doc_texts(arena, map, key, &lists, err) < 0)
        return -1;
    if (lists.count == 0)
        return 0;
    if (*lists.items[0] == '@')
        return doc_fail(doc_get(map, key), err,
                        "a contract names its hosts itself, so that its hash "
                        "covers them; `shakedown init --nodes @FILE` writes the list");
    *out = (string_list){0};
    if (hostlist_expand(arena, text_join(arena, &lists, ","), out, err) < 0)
        return doc_wrap(doc_get(map, key), err);
    return 0;
}

int doc_entries(const struct doc *map, const char *key,
                const struct doc *const **entries, size_t *count, struct error *err)
{
    const struct doc *node = doc_get(map, key);
    *entries = node ? node->children.items : NULL;
    *count = node ? node->children.count : 0;
    if (node && node->kind != DOC_LIST && (node->kind == DOC_MAP || *node->text))
        return doc_fail(node, err, "%s must be a list: start each entry with '- '",
                        key);
    return 0;
}
