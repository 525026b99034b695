/* SPDX-License-Identifier: Apache-2.0
 * The keys of a drill: in the contract, in the probe's file, and in words. */
#include "contract/drills.h"

#include <string.h>

#include "base/hostlist.h"
#include "base/text.h"

#define SHORTEST_S 0.01
#define LONGEST_S 86400.0
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

enum { MOST_RISE_PERCENT = 100000 };

enum field_type { FIELD_TEXT, FIELD_TIME, FIELD_PERCENT, FIELD_WORDS, FIELD_HOSTS };

struct field {
    const char *section, *key; /* the section is NULL for a key of the drill itself */
    size_t offset;
    enum field_type type;
    bool is_needed; /* where its section is there */
    const char *const *choices;
    int most_percent; /* if not 100 */
};

#define OWN(key, type) NULL, #key, offsetof(struct drill, key), FIELD_##type
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define IN(part, key, type) #part, #key, offsetof(struct drill, part.key), FIELD_##type
#define SHARE(key, member)                                                             \
    "service", key, offsetof(struct drill, service.member), FIELD_PERCENT

static const struct field fields[] = {
    {OWN(id, TEXT), true},
    {OWN(kind, TEXT), true,
     WORDS("path", "server", "control", "restart", "monitoring", "replica")},
    {OWN(fault, TEXT), true},
    {OWN(inject, TEXT), true},
    {OWN(confirm, TEXT)},
    {NULL, "blast_radius", offsetof(struct drill, radius), FIELD_HOSTS, true},
    {NULL, "target", offsetof(struct drill, targets), FIELD_HOSTS},
    {OWN(observer, TEXT), true},
    {OWN(expected, TEXT), true},
    {IN(abort, when, TEXT), true},
    {IN(abort, unless, TEXT), true},
    {OWN(rollback, TEXT), true},
    {OWN(proof, TEXT), true},
    {OWN(hold, TIME)},
    {OWN(wait, TIME)},
    {OWN(poll, TIME)},
    {OWN(deadline, TIME)},
    {OWN(steady, TIME)},
    {IN(path, check, TEXT), true},
    {IN(path, recovers, TEXT), true, WORDS("before-rollback", "after-rollback")},
    {IN(path, within, TIME), true},
    {IN(alarm, check, TEXT), true},
    {IN(alarm, within, TIME), true},
    {IN(counters, read, TEXT), true},
    {IN(counters, unchanged, WORDS), true},
    {IN(admission, submit, TEXT), true},
    {IN(admission, expect, TEXT), true, WORDS("admitted", "refused")},
    {IN(admission, after, TIME)},
    {IN(job, run, TEXT), true},
    {IN(job, expect, WORDS), true, WORDS("survives", "restarts", "dies")},
    {IN(job, stall, TIME)},
    {"job", "rate", offsetof(struct drill, job.rate_percent), FIELD_PERCENT},
    {IN(job, progress, TEXT)},
    {IN(job, starts, TEXT)},
    {IN(restart, run, TEXT)},
    {IN(restart, within, TIME), true},
    {IN(management, check, TEXT), true},
    {IN(management, outage, TIME), true},
    {IN(monitoring, query, TEXT), true},
    {IN(monitoring, interval, TIME), true},
    {IN(monitoring, healthy, WORDS)},
    {IN(monitoring, gap, WORDS)},
    {SHARE("completion", completion_percent), true},
    {IN(service, within, TIME), true},
    {IN(service, outage, TIME)},
    {SHARE("retries", retry_percent), .most_percent = MOST_RISE_PERCENT},
    {SHARE("background", background_percent)},
    {SHARE("slowdown", slowdown_percent), .most_percent = MOST_RISE_PERCENT},
    {IN(service, percentile, TEXT), false, WORDS("50", "90", "95", "99", "99.9")},
    {SHARE("cache", cache_percent)},
};

#define EACH_FIELD(field)                                                              \
    for (const struct field *field = fields; /* NOLINT(bugprone-macro-parentheses) */  \
         (field) < fields + COUNT_OF(fields); (field)++)

static void *value_of(const struct drill *drill, const struct field *field)
{
    return (char *)drill + field->offset;
}

static const char *name_of(struct arena *arena, const struct field *field)
{
    return field->section ? arena_printf(arena, "%s.%s", field->section, field->key)
                          : field->key;
}

static int check_keys(struct arena *arena, const struct doc *node, const char *section,
                      struct error *err)
{
    string_list known = {0}, needed = {0};
    EACH_FIELD(field)
    {
        if (text_equal(field->section, section))
            VEC_PUSH(arena, field->is_needed ? &needed : &known, field->key);
        else if (!section)
            VEC_PUSH(arena, &known, field->section);
    }
    if (!section) {
        VEC_PUSH(arena, &needed, "abort");
        VEC_PUSH(arena, &known, "beside");
    }
    list_append(arena, &known, &needed);
    VEC_PUSH(arena, &known, NULL);
    VEC_PUSH(arena, &needed, NULL);
    return doc_check_entry(
        node, section ? arena_printf(arena, "a drill's `%s`", section) : "a drill",
        known.items, needed.items, err);
}

static int check_word(struct arena *arena, const struct doc *map,
                      const struct field *field, const char *word, struct error *err)
{
    const struct doc *node = doc_get(map, field->key);
    if (!*text_skip_space(word))
        return doc_fail(node, err, "%s has no value", field->key);
    if (field->choices && text_index(word, field->choices) < 0)
        return doc_fail(node, err, "%s is %s, not '%s'", field->key,
                        text_choices(arena, field->choices), word);
    return 0;
}

static int read_amount(struct arena *arena, const struct doc *map,
                       const struct field *field, double *value, struct error *err)
{
    bool is_time = field->type == FIELD_TIME;
    if (doc_measure(arena, map, field->key, is_time ? "s" : "%", value, err) < 0)
        return -1;
    int most = field->most_percent ? field->most_percent : 100;
    if (*value < SHORTEST_S || *value > (is_time ? LONGEST_S : most))
        return doc_fail(doc_get(map, field->key), err, "%s lies between %s", field->key,
                        is_time ? "10 ms and 1 d"
                                : arena_printf(arena, "0.01%% and %d%%", most));
    return 0;
}

static int read_field(struct arena *arena, const struct doc *map,
                      const struct field *field, void *value, struct error *err)
{
    switch (field->type) {
    case FIELD_TEXT:
        return doc_text(map, field->key, (const char **)value, err) < 0
                   ? -1
                   : check_word(arena, map, field, *(const char **)value, err);
    case FIELD_HOSTS:
        return doc_hosts(arena, map, field->key, value, err);
    case FIELD_WORDS:
        if (doc_texts(arena, map, field->key, value, err) < 0)
            return -1;
        VEC_EACH(word, (string_list *)value) {
            *word = text_lower(arena_strdup(arena, *word));
            if (check_word(arena, map, field, *word, err) < 0)
                return -1;
        }
        return 0;
    default:
        return read_amount(arena, map, field, value, err);
    }
}

int drill_read_fields(struct arena *arena, const struct doc *node, struct drill *drill,
                      struct error *err)
{
    if (check_keys(arena, node, NULL, err) < 0)
        return -1;
    EACH_FIELD(field)
    {
        const struct doc *map = field->section ? doc_get(node, field->section) : node;
        if ((map && map != node && check_keys(arena, map, field->section, err) < 0) ||
            (doc_get(map, field->key) &&
             read_field(arena, map, field, value_of(drill, field), err) < 0))
            return -1;
    }
    return 0;
}

/* In words; NULL if the drill does not have it. */
static const char *describe_field(struct arena *arena, const struct drill *drill,
                                  const struct field *field)
{
    const void *value = value_of(drill, field);
    if (field->type == FIELD_TEXT)
        return *(const char *const *)value;
    if (field->type == FIELD_TIME || field->type == FIELD_PERCENT)
        return *(const double *)value > 0
                   ? arena_printf(arena, "%s%s",
                                  number_format(*(const double *)value, 15).text,
                                  field->type == FIELD_TIME ? " s" : "%")
                   : NULL;
    const string_list *list = value;
    return list->count == 0             ? NULL
           : field->type == FIELD_HOSTS ? hostlist_compress(arena, list)
                                        : text_join(arena, list, ",");
}

static int parse_field(struct arena *arena, const char *text, const struct field *field,
                       void *value, struct error *err)
{
    if (field->type == FIELD_HOSTS)
        return hostlist_expand(arena, text, value, err);
    if (field->type == FIELD_TEXT)
        *(const char **)value = text;
    else if (field->type == FIELD_WORDS)
        *(string_list *)value = text_split(arena, text, ',');
    else if (quantity_parse_as(arena, text, field->type == FIELD_TIME ? "s" : "%",
                               value, err) < 0)
        return -1;
    else if (*(double *)value >
             (field->type == FIELD_TIME ? LONGEST_S : MOST_RISE_PERCENT))
        return error_set(err, "%s cannot be %s", field->key, text);
    return 0;
}

static pair_list describe_fields(struct arena *arena, const struct drill *drill)
{
    pair_list pairs = {0};
    EACH_FIELD(field)
    {
        struct pair pair = {name_of(arena, field), describe_field(arena, drill, field)};
        if (pair.value)
            VEC_PUSH(arena, &pairs, pair);
    }
    VEC_EACH(command, &drill->beside)
        VEC_PUSH(arena, &pairs,
                 (struct pair){arena_printf(arena, "beside.%s", command->key),
                               command->value});
    if (drill->service.traffic)
        VEC_PUSH(arena, &pairs,
                 (struct pair){"service.traffic", drill->service.traffic});
    VEC_PUSH(arena, &pairs, (struct pair){"in_service", drill->in_service});
    return pairs;
}

void drill_add_terms(struct arena *arena, const struct drill *drill, pair_list *terms)
{
    pair_list pairs = describe_fields(arena, drill);
    VEC_EACH(pair, &pairs)
        if (!text_equal(pair->key, "id") && !text_equal(pair->key, "in_service"))
            VEC_PUSH(
                arena, terms,
                (struct pair){arena_printf(arena, "drill %s %s", drill->id, pair->key),
                              text_trim(arena_strdup(arena, pair->value))});
}

json_t *drill_json(const struct drill *drill, const struct cluster *cluster)
{
    struct arena scratch = {0};
    pair_list pairs = describe_fields(&scratch, drill);
    json_t *json = json_object();
    VEC_EACH(pair, &pairs)
        json_put_text(json, pair->key, pair->value);
    json_put_text(json, "nodes", hostlist_compress(&scratch, &cluster->nodes));
    for (size_t i = 0; i < cluster->nodes.count; i++)
        VEC_EACH(alias, &cluster->hosts[i].aliases)
            json_put_text(json, arena_printf(&scratch, "alias.%s", *alias),
                          cluster->hosts[i].name);
    arena_release(&scratch);
    return json;
}

static int read_names(struct arena *arena, const json_t *json, struct cluster *cluster,
                      struct error *err)
{
    const char *nodes = json_get_text(json, "nodes"), *key;
    const json_t *value;
    *cluster = (struct cluster){0};
    if (hostlist_expand(arena, nodes ? nodes : "", &cluster->nodes, err) < 0 ||
        cluster_index(arena, cluster, &(struct doc){.file = "the drill"}, err) < 0)
        return -1;
    json_object_foreach((json_t *)json, key, value)
        if (text_starts(key, "alias.") && json_is_string(value))
            map_put(arena, &cluster->by_name,
                    text_lower(arena_strdup(arena, key + strlen("alias."))),
                    cluster_find(cluster, json_string_value(value)));
    return 0;
}

int drill_from_json(struct arena *arena, const json_t *json, struct drill *drill,
                    struct cluster *cluster, struct error *err)
{
    const char *key;
    const json_t *value;
    *drill = (struct drill){.in_service = json_copy_text(arena, json, "in_service"),
                            .service.traffic =
                                json_copy_text(arena, json, "service.traffic")};
    EACH_FIELD(field)
    {
        const char *text = json_copy_text(arena, json, name_of(arena, field));
        if (!text && field->is_needed && !field->section)
            return error_set(err, "the drill has no `%s`", field->key);
        if (text && parse_field(arena, text, field, value_of(drill, field), err) < 0)
            return -1;
    }
    json_object_foreach((json_t *)json, key, value)
        if (text_starts(key, "beside.") && json_is_string(value))
            VEC_PUSH(arena, &drill->beside,
                     (struct pair){arena_strdup(arena, key + strlen("beside.")),
                                   json_copy_text(arena, json, key)});
    if (!drill->in_service || !drill->abort.unless)
        return error_set(err, "the drill has no `in_service`, or no `abort`");
    return read_names(arena, json, cluster, err);
}
