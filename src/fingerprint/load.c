/* SPDX-License-Identifier: Apache-2.0 */
/* Reads a baseline file: all of it, or one node's line. */

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/text.h"
#include "fingerprint/traits.h"

#define FILE_LIMIT ((size_t)1 << 31)

static const char *text_of(struct fingerprint *print, const json_t *value)
{
    return json_is_string(value) ? pool_intern(&print->pool, json_string_value(value))
                                 : NULL;
}

static const char *member(struct fingerprint *print, const json_t *object,
                          const char *key)
{
    return text_of(print, json_object_get(object, key));
}

/* NULL if a value is no text. */
static const struct labels *read_labels(struct fingerprint *print, json_t *object)
{
    const struct labels *labels = labels_none(&print->pool);
    const char *key;
    const json_t *value;
    json_object_foreach(object, key, value) {
        if (!json_is_string(value))
            return NULL;
        labels = labels_with(&print->pool, labels, key, json_string_value(value));
    }
    return labels;
}

static const struct labels *read_conditions(struct fingerprint *print,
                                            const json_t *head, const json_t *series)
{
    if (!json_object_get(series, "conditions"))
        return labels_none(&print->pool);
    json_t *set = json_array_get(json_object_get(head, "conditions"),
                                 (size_t)json_get_integer(series, "conditions", -1));
    return json_is_object(set) ? read_labels(print, set) : NULL;
}

static bool read_row(struct fingerprint *print, const json_t *row, struct trait *trait)
{
    const json_t *value = json_array_get(row, 1), *noise = json_array_get(row, 2);
    trait->part = read_labels(print, json_array_get(row, 0));
    trait->text = text_of(print, value);
    trait->value = json_is_number(value) ? json_number_value(value) : NAN;
    trait->noise = json_number_value(noise);
    trait->runs = (unsigned)json_integer_value(json_array_get(row, 3));
    trait->with = text_of(print, json_array_get(row, 4));
    if (!trait->part || !json_is_object(json_array_get(row, 0)))
        return false;
    if (trait->kind == TRAIT_FIGURE || trait->kind == TRAIT_COUNTER)
        return json_is_number(value) && json_is_number(noise) && trait->noise >= 0;
    return trait->text || (json_is_number(value) && trait->kind != TRAIT_CABLE);
}

static int read_series(struct fingerprint *print, struct node_print *node,
                       const json_t *head, const json_t *series, struct error *err)
{
    int kind = json_get_choice(series, "kind", trait_kind_names);
    struct trait trait = {.metric = member(print, series, "metric"),
                          .kind = (enum trait_kind)(kind < 0 ? 0 : kind),
                          .conditions = read_conditions(print, head, series)};
    const json_t *rows = json_object_get(series, "parts"), *row;
    size_t index;
    if (kind < 0 || !trait.metric || !trait.conditions || !json_is_array(rows))
        return error_set(err, "a series lacks its metric, kind, conditions or parts");
    const struct metric_info *info = metric_find(trait.metric);
    if (kind == TRAIT_CABLE
            ? !text_equal(trait.metric, CABLE_METRIC)
            : trait_kind_of(info) != kind ||
                  !text_equal(info->unit, json_get_text(series, "unit")))
        return error_set(err,
                         "this release does not know %s as a %s in that unit: take the "
                         "baseline again",
                         trait.metric, trait_kind_names[kind]);
    json_array_foreach(rows, index, row) {
        if (!read_row(print, row, &trait))
            return error_set(err, "a part of %s has no proper value", trait.metric);
        VEC_PUSH(&print->pool.arena, &node->traits, trait);
    }
    return 0;
}

/* `name` is whose line it must be; NULL for the fabric's. */
static int read_node(struct fingerprint *print, const json_t *head, const json_t *line,
                     const char *name, struct error *err)
{
    const json_t *all = json_object_get(line, "series"), *series;
    size_t index;
    if (!json_is_array(all) || !text_equal(json_get_text(line, "node"), name))
        return error_set(err, "the line of %s should be here",
                         name ? name : "the fabric");
    struct node_print *node = name ? fingerprint_add_node(print, name) : &print->fabric;
    json_array_foreach(all, index, series)
        if (read_series(print, node, head, series, err) < 0)
            return -1;
    return 0;
}

static int read_head(struct fingerprint *print, const json_t *head, struct error *err)
{
    struct arena *arena = &print->pool.arena;
    const json_t *json = json_object_get(head, "source"), *entry;
    int decision = json_get_choice(json, "verdict", decision_names);
    size_t index;
    if (!text_equal(json_get_text(head, "format"), "shakedown-baseline"))
        return error_set(err, "it is not a file that `shakedown baseline` wrote");
    if (json_get_integer(head, "version", 0) != BASELINE_VERSION)
        return error_set(err, "it has version %lld, and this release reads %d",
                         (long long)json_get_integer(head, "version", 0),
                         BASELINE_VERSION);
    struct print_source *source = &print->source;
    *source = (struct print_source){
        .name = member(print, json, "name"),
        .package = member(print, json, "package"),
        .class = member(print, json, "class"),
        .contract_sha256 = member(print, json, "contract_sha256"),
        .journal_sha256 = member(print, json, "journal_sha256"),
        .date = member(print, json, "date"),
        .decision = (enum decision)(decision < 0 ? DECISION_HOLD : decision),
        .simulated = json_is_true(json_object_get(json, "simulated")),
        .unaccepted = member(print, json, "unaccepted"),
        .is_damaged = json_is_true(json_object_get(json, "damaged")),
        .waivers = json_copy_list(arena, json, "waivers"),
        .signers = json_copy_list(arena, json, "signers")};
    string_list stages = json_copy_list(arena, json, "stages");
    VEC_EACH(name, &stages) {
        int stage = text_index(*name, stage_names);
        source->stages |= stage < 0 ? 0 : STAGE_BIT(stage);
    }
    bool is_whole = decision >= 0 && source->name && source->package && source->date &&
                    source->contract_sha256 && source->journal_sha256 &&
                    (source->unaccepted || !source->is_damaged) &&
                    json_is_array(json_object_get(head, "nodes"));
    json_array_foreach(json_object_get(head, "nodes"), index, entry)
        is_whole &= json_is_string(json_array_get(entry, 0));
    return is_whole ? 0 : error_set(err, "it does not name its source and its nodes");
}

static int read_outcome(struct fingerprint *print, const json_t *line,
                        struct error *err)
{
    struct arena *arena = &print->pool.arena;
    const json_t *item;
    size_t index;
    bool is_whole = json_is_array(json_object_get(line, "gates"));
    json_array_foreach(json_object_get(line, "terms"), index, item) {
        struct pair term = {text_of(print, json_array_get(item, 0)),
                            text_of(print, json_array_get(item, 1))};
        is_whole &= term.key && term.value;
        VEC_PUSH(arena, &print->terms, term);
    }
    json_array_foreach(json_object_get(line, "gates"), index, item) {
        int state = json_get_choice(item, "state", state_names),
            effect = json_get_choice(item, "effect", decision_names);
        is_whole &= state >= 0 && effect >= 0 && json_get_text(item, "id");
        if (is_whole)
            VEC_PUSH(arena, &print->gates,
                     (struct print_gate){member(print, item, "id"),
                                         member(print, item, "metric"),
                                         (enum gate_state)state, (enum decision)effect,
                                         json_copy_list(arena, item, "nodes")});
    }
    json_array_foreach(json_object_get(line, "findings"), index, item) {
        int severity = json_get_choice(item, "severity", severity_names);
        is_whole &= severity >= 0 && json_get_text(item, "text");
        if (is_whole)
            VEC_PUSH(arena, &print->findings,
                     (struct print_finding){
                         (enum severity)severity, member(print, item, "text"),
                         member(print, item, "part"), member(print, item, "stage")});
    }
    return is_whole ? 0
                    : error_set(err, "the terms, gates and findings should be here");
}

static const char *name_at(const json_t *head, size_t index)
{
    return json_string_value(
        json_array_get(json_array_get(json_object_get(head, "nodes"), index), 0));
}

static size_t node_count(const json_t *head)
{
    return json_array_size(json_object_get(head, "nodes"));
}

/* The position of a node, or the count of nodes if none or several fit. */
static size_t find_node(const json_t *head, const char *wanted)
{
    size_t count = node_count(head), found = count, fits = 0;
    for (size_t i = 0; i < count; i++) {
        if (text_equal(name_at(head, i), wanted))
            return i;
        if (host_names_fit(name_at(head, i), wanted) && fits++ == 0)
            found = i;
    }
    return fits == 1 ? found : count;
}

/* Line `index` after the head. */
static int read_line(struct fingerprint *print, const json_t *head, size_t index,
                     const char *text, size_t length, struct error *err)
{
    json_t *line = json_loadb(text, length, 0, NULL);
    int result = !line ? error_set(err, "it is cut short, or no JSON")
                 : index > node_count(head)
                     ? read_outcome(print, line, err)
                     : read_node(print, head, line, name_at(head, index), err);
    json_decref(line);
    return result;
}

static int read_all(struct fingerprint *print, const char *path, const char *only,
                    struct error *err)
{
    struct buffer bytes = {0};
    if (file_read_text(path, FILE_LIMIT, &bytes, err) < 0) {
        buffer_release(&bytes);
        return -1;
    }
    const char *text = buffer_text(&bytes);
    size_t length = strcspn(text, "\n");
    json_t *head = json_loadb(text, length, 0, NULL);
    int result = read_head(print, head, err) < 0 ? error_wrap(err, "%s", path) : 0;
    size_t count = node_count(head),
           wanted = only && !result ? find_node(head, only) : 0;
    for (size_t i = 0; result == 0 && i < count + 2; i++) {
        text += length + (text[length] != '\0');
        length = strcspn(text, "\n");
        if ((!only || (i == wanted && i < count)) &&
            read_line(print, head, i, text, length, err) < 0)
            result = error_wrap(err, "%s:%zu", path, i + 2);
    }
    text += length;
    if (result == 0 && text[strspn(text, " \r\n")])
        result = error_set(err, "%s:%zu: the baseline ends here, and more text follows",
                           path, count + 3);
    json_decref(head);
    buffer_release(&bytes);
    return result;
}

int fingerprint_load(struct fingerprint *print, const char *path, struct error *err)
{
    return read_all(print, path, NULL, err);
}

/* By the head's offsets, which fit only while the file is as it was written. */
static bool seek_node(struct fingerprint *print, FILE *file, const char *node)
{
    struct error ignored;
    char *text = NULL;
    size_t capacity = 0;
    ssize_t length = getline(&text, &capacity, file);
    json_t *head = length > 0 ? json_loadb(text, (size_t)length, 0, NULL) : NULL;
    bool is_read = read_head(print, head, &ignored) == 0;
    size_t index = is_read ? find_node(head, node) : 0;
    if (is_read && index < node_count(head)) {
        json_int_t offset = json_integer_value(
            json_array_get(json_array_get(json_object_get(head, "nodes"), index), 1));
        is_read = fseeko(file, offset, SEEK_CUR) == 0 &&
                  (length = getline(&text, &capacity, file)) > 0 &&
                  read_line(print, head, index, text, (size_t)length, &ignored) == 0;
    }
    json_decref(head);
    free(text);
    return is_read;
}

int fingerprint_load_node(struct fingerprint *print, const char *path, const char *node,
                          struct error *err)
{
    FILE *file = path_is_regular(path) ? fopen(path, "re") : NULL;
    bool is_read = file && seek_node(print, file, node);
    if (file)
        fclose(file);
    if (is_read)
        return 0;
    fingerprint_release(print);
    return read_all(print, path, node, err);
}
