/* SPDX-License-Identifier: Apache-2.0 */
/* Writes a baseline file: a head, a line for each node, the fabric, and the outcome. */

#include <math.h>
#include <stdlib.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "base/version.h"
#include "fingerprint/traits.h"

static json_t *rounded(double value, int digits)
{
    return json_quantity(strtod(number_format(value, digits).text, NULL));
}

static json_t *labels_as_text(const struct labels *labels)
{
    json_t *object = json_object();
    VEC_EACH(label, labels)
        json_put_text(object, label->key, label->value);
    return object;
}

static json_t *row_json(const struct trait *trait)
{
    bool is_figure = trait->kind == TRAIT_FIGURE;
    json_t *row = json_array();
    json_array_append_new(row, labels_as_text(trait->part));
    json_array_append_new(row, trait->text ? json_text(trait->text)
                               : is_figure ? rounded(trait->value, 7)
                                           : json_quantity(trait->value));
    if (is_figure || trait->kind == TRAIT_COUNTER) {
        json_array_append_new(row, rounded(trait->noise, 3));
        json_array_append_new(row, json_integer(trait->runs));
    }
    if (trait->with)
        json_array_append_new(row, json_text(trait->with));
    return row;
}

static json_t *series_json(const struct trait *trait, json_t *rows)
{
    const struct metric_info *info = metric_find(trait->metric);
    json_t *series = json_object();
    json_put_text(series, "metric", trait->metric);
    json_put_text(series, "kind", trait_kind_names[trait->kind]);
    json_put_text(series, "unit", info ? info->unit : NULL);
    if (trait->conditions->count)
        json_object_set_new(series, "conditions", labels_as_text(trait->conditions));
    json_object_set_new(series, "parts", rows);
    return series;
}

static void add_line(struct buffer *out, json_t *line)
{
    json_add_line(out, line);
    buffer_putc(out, '\n');
    json_decref(line);
}

static void add_node(struct buffer *out, const struct node_print *node)
{
    json_t *line = json_object(), *all = json_array(), *rows = NULL;
    json_object_set_new(line, "node", json_text(node->name));
    json_object_set_new(line, "series", all);
    VEC_EACH(trait, &node->traits) {
        if (!rows || trait[-1].metric != trait->metric ||
            trait[-1].conditions != trait->conditions)
            json_array_append_new(all, series_json(trait, rows = json_array()));
        json_array_append_new(rows, row_json(trait));
    }
    add_line(out, line);
}

json_t *print_source_json(const struct print_source *source)
{
    struct arena scratch = {0};
    string_list stages = stages_list(&scratch, source->stages);
    json_t *json = json_object();
    json_put_text(json, "name", source->name);
    json_put_text(json, "package", source->package);
    json_put_text(json, "class", source->class);
    json_put_text(json, "contract_sha256", source->contract_sha256);
    json_put_text(json, "journal_sha256", source->journal_sha256);
    json_put_text(json, "date", source->date);
    json_put_text(json, "verdict", decision_names[source->decision]);
    json_put_bool(json, "simulated", source->simulated);
    json_put_bool(json, "damaged", source->is_damaged);
    json_object_set_new(json, "unaccepted", json_text(source->unaccepted));
    json_object_set_new(json, "waivers", json_text_list(&source->waivers));
    json_object_set_new(json, "signers", json_text_list(&source->signers));
    json_object_set_new(json, "stages", json_text_list(&stages));
    arena_release(&scratch);
    return json;
}

static json_t *outcome_json(const struct fingerprint *print)
{
    json_t *terms = json_array(), *gates = json_array(), *findings = json_array();
    VEC_EACH(term, &print->terms)
        json_array_append_new(
            terms, json_pack("[oo]", json_text(term->key), json_text(term->value)));
    VEC_EACH(gate, &print->gates)
        json_array_append_new(
            gates, json_pack("{sosossssso}", "id", json_text(gate->id), "metric",
                             json_text(gate->metric), "state", state_names[gate->state],
                             "effect", decision_names[gate->effect], "nodes",
                             json_text_list(&gate->nodes)));
    VEC_EACH(finding, &print->findings)
        json_array_append_new(findings, json_pack("{sssososo}", "severity",
                                                  severity_names[finding->severity],
                                                  "text", json_text(finding->text),
                                                  "part", json_text(finding->part),
                                                  "stage", json_text(finding->stage)));
    return json_pack("{sososo}", "terms", terms, "gates", gates, "findings", findings);
}

void fingerprint_encode(const struct fingerprint *print, struct buffer *out)
{
    struct buffer body = {0};
    json_t *index = json_array();
    VEC_EACH(node, &print->nodes) {
        json_array_append_new(index, json_pack("[oI]", json_text((*node)->name),
                                               (json_int_t)body.length));
        add_node(&body, *node);
    }
    add_node(&body, &print->fabric);
    add_line(&body, outcome_json(print));
    add_line(out, json_pack("{sssisssoso}", "format", "shakedown-baseline", "version",
                            BASELINE_VERSION, "shakedown", SHAKEDOWN_VERSION, "source",
                            print_source_json(&print->source), "nodes", index));
    buffer_add(out, body.data, body.length);
    buffer_release(&body);
}
