/* SPDX-License-Identifier: Apache-2.0 */
#include "evidence/labels.h"

#include <string.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "base/units.h"
#include "evidence/catalogue.h"

enum { STACK_LABELS = 32 };

const char *pool_intern(struct pool *pool, const char *text)
{
    return map_entry(&pool->arena, &pool->strings, text, strlen(text))->key;
}

void pool_release(struct pool *pool)
{
    arena_release(&pool->arena);
    *pool = (struct pool){0};
}

const struct labels *labels_make(struct pool *pool, struct label *items, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct label moved = items[i];
        size_t at = i;
        for (; at && strcmp(items[at - 1].key, moved.key) > 0; at--)
            items[at] = items[at - 1];
        items[at] = moved;
    }
    struct map_entry *entry =
        map_entry(&pool->arena, &pool->sets, items, count * sizeof *items);
    if (!entry->value) {
        struct labels *labels = ARENA_NEW(&pool->arena, struct labels);
        *labels = (struct labels){(uint32_t)pool->sets.count, (uint32_t)count,
                                  (const void *)entry->key};
        entry->value = labels;
    }
    return entry->value;
}

const struct labels *labels_none(struct pool *pool)
{
    struct label none = {0};
    return labels_make(pool, &none, 0);
}

const struct labels *labels_merge(struct pool *pool, const struct labels *under,
                                  const struct labels *over)
{
    struct label few[STACK_LABELS];
    size_t most = under->count + over->count, count = 0;
    struct label *items =
        most <= STACK_LABELS ? few : ARENA_ARRAY(&pool->arena, struct label, most);
    for (size_t u = 0, o = 0; u < under->count || o < over->count;) {
        int order = u == under->count ? 1
                    : o == over->count
                        ? -1
                        : strcmp(under->items[u].key, over->items[o].key);
        struct label next = order < 0 ? under->items[u] : over->items[o];
        u += order <= 0;
        o += order >= 0;
        if (next.value)
            items[count++] = next;
    }
    return count ? labels_make(pool, items, count) : labels_none(pool);
}

const struct labels *labels_with(struct pool *pool, const struct labels *labels,
                                 const char *key, const char *value)
{
    struct label one = {pool_intern(pool, key),
                        value ? pool_intern(pool, value) : NULL};
    return labels_merge(pool, labels, &(struct labels){.count = 1, .items = &one});
}

const struct labels *labels_from_list(struct pool *pool, const string_list *pairs)
{
    const struct labels *labels = labels_none(pool);
    VEC_EACH(pair, pairs) {
        const char *equals = strchr(*pair, '=');
        if (equals)
            labels = labels_with(
                pool, labels,
                arena_strndup(&pool->arena, *pair, (size_t)(equals - *pair)),
                equals + 1);
    }
    return labels;
}

const char *labels_get(const struct labels *labels, const char *key)
{
    for (size_t i = 0; i < labels->count; i++)
        if (*labels->items[i].key == *key && strcmp(labels->items[i].key, key) == 0)
            return labels->items[i].value;
    return NULL;
}

int64_t labels_integer(const struct labels *labels, const char *key, int64_t fallback)
{
    const char *text = labels_get(labels, key);
    int64_t value;
    return text && integer_parse(text, &value) ? value : fallback;
}

string_list labels_hosts(struct arena *arena, const struct labels *labels)
{
    const char *hosts = labels_get(labels, "hosts");
    const char *ends[] = {labels_get(labels, "node"), labels_get(labels, "peer")};
    string_list names = hosts ? text_split(arena, hosts, ',') : (string_list){0};
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        if (ends[i] && !list_has(&names, ends[i]))
            VEC_PUSH(arena, &names, ends[i]);
    return names;
}

static enum label_kind kind_of(const struct label *label)
{
    const struct label_info *info = label_find(label->key);
    return info ? info->kind : KIND_TEXT;
}

static const char *value_for_people(struct arena *arena, const struct label *label)
{
    double bytes;
    if (kind_of(label) == KIND_SIZE && number_parse(label->value, &bytes))
        return bytes_format(arena, bytes);
    if (kind_of(label) != KIND_HOSTS)
        return label->value;
    string_list hosts = text_split(arena, label->value, ',');
    return hostlist_compress(arena, &hosts);
}

char *labels_describe(struct arena *arena, const struct labels *labels)
{
    struct buffer out = {0};
    const char *node = labels_get(labels, "node");
    /* The catalogue's order reads best: node before rail, op before size. */
    for (const struct label_info *info = label_table; info->name; info++) {
        struct label label = {info->name, labels_get(labels, info->name)};
        if (!label.value || (info->kind == KIND_HOSTS && text_equal(node, label.value)))
            continue;
        buffer_separate(&out, " ");
        buffer_printf(&out, "%s=%s", label.key, value_for_people(arena, &label));
    }
    VEC_EACH(label, labels) {
        if (!label_find(label->key)) {
            buffer_separate(&out, " ");
            buffer_printf(&out, "%s=%s", label->key, label->value);
        }
    }
    return buffer_finish(&out, arena);
}

static json_t *value_json(const struct label *label)
{
    enum label_kind kind = kind_of(label);
    double number;
    if ((kind == KIND_NUMBER || kind == KIND_SIZE) &&
        number_parse(label->value, &number))
        return json_quantity(number);
    if (kind == KIND_FLAG)
        return json_boolean(strcmp(label->value, "true") == 0);
    if (kind != KIND_HOSTS)
        return json_text(label->value);
    struct arena scratch = {0};
    string_list hosts = text_split(&scratch, label->value, ',');
    json_t *list = json_text_list(&hosts);
    arena_release(&scratch);
    return list;
}

json_t *labels_json(const struct labels *labels)
{
    json_t *object = json_object();
    VEC_EACH(label, labels)
        json_object_set_new(object, label->key, value_json(label));
    return object;
}

bool labels_among(const struct labels *some, const struct labels *all)
{
    VEC_EACH(label, some)
        if (!text_equal(label->value, labels_get(all, label->key)))
            return false;
    return true;
}
