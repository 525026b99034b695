/* SPDX-License-Identifier: Apache-2.0 */
#include "base/object.h"

#include <string.h>

#include "base/text.h"

json_t *object_at(const json_t *object, const char *path)
{
    char key[64];
    for (;;) {
        const char *end = strchrnul(path, '.');
        snprintf(key, sizeof key, "%.*s", (int)(end - path), path);
        if (!*end)
            return json_object_get(object, key);
        object = json_object_get(object, key);
        path = end + 1;
    }
}

const char *object_text(const json_t *object, const char *path)
{
    return json_string_value(object_at(object, path));
}

json_t *object_named(const json_t *array, const char *name)
{
    size_t index;
    json_t *entry;
    json_array_foreach(array, index, entry)
        if (text_equal(json_get_text(entry, "name"), name))
            return entry;
    return NULL;
}

json_t *object_made(json_t *object, const char *key, json_type type)
{
    const json_t *member = json_object_get(object, key);
    if (!member || json_typeof(member) != type)
        json_object_set_new(object, key,
                            type == JSON_ARRAY ? json_array() : json_object());
    return json_object_get(object, key);
}

/* Not spec.nodeName, which bypasses the scheduler and so its explanations. A node need
 * match only one of the terms, and a term can name only one node. */
void object_confine(json_t *spec, const string_list *nodes)
{
    static const char *const way[] = {"affinity", "nodeAffinity",
                                      "requiredDuringSchedulingIgnoredDuringExecution"};
    json_t *selector = spec, *terms = json_array(), *term;
    size_t index;
    for (size_t i = 0; i < COUNT_OF(way); i++)
        selector = object_made(selector, way[i], JSON_OBJECT);
    json_t *given = object_made(selector, "nodeSelectorTerms", JSON_ARRAY);
    if (json_array_size(given) == 0)
        json_array_append_new(given, json_object());
    json_array_foreach(given, index, term) {
        VEC_EACH(node, nodes) {
            json_t *copy = json_deep_copy(term);
            json_array_append_new(object_made(copy, "matchFields", JSON_ARRAY),
                                  json_pack("{ss ss s[o]}", "key", "metadata.name",
                                            "operator", "In", "values",
                                            json_text(*node)));
            json_array_append_new(terms, copy);
        }
    }
    json_object_set_new(selector, "nodeSelectorTerms", terms);
}

const char *object_event_time(const json_t *event)
{
    const char *time = object_text(event, "series.lastObservedTime");
    time = time ? time : object_text(event, "lastTimestamp");
    return time ? time : object_text(event, "eventTime");
}
