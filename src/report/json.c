/* SPDX-License-Identifier: Apache-2.0 */
/* The verdict for programs. Fields are only ever added. */

#include "base/clock.h"
#include "base/files.h"
#include "report/report.h"
#include "report/suspects.h"

enum { VERDICT_VERSION = 1 };

static json_t *figure_json(const struct figure *figure)
{
    return figure->is_number ? json_quantity(figure->number) : json_text(figure->text);
}

static void put_place(json_t *json, const char *file, unsigned line)
{
    json_put_text(json, "file", file);
    if (file)
        json_put_number(json, "line", line);
}

static json_t *observation_json(const struct observation *seen)
{
    json_t *json =
        json_pack("{so so so so}", "metric", json_text(seen->metric), "labels",
                  labels_json(seen->labels), "value", figure_json(&seen->value),
                  "limit", figure_json(&seen->limit));
    json_put_text(json, "unit", seen->unit);
    json_put_text(json, "limit_text",
                  seen->limit_in_unit ? seen->limit_in_unit : seen->limit.text);
    json_put_text(json, "cause", seen->cause);
    json_put_text(json, "origin", origin_names[seen->origin]);
    if (seen->asserted && seen->asserted->count)
        json_object_set_new(json, "asserted", labels_json(seen->asserted));
    json_t *repeats = seen->repeats.count ? json_put_array(json, "repeats") : NULL;
    VEC_EACH(value, &seen->repeats)
        json_array_append_new(repeats, json_quantity(*value));
    put_place(json, seen->file, seen->line);
    if (seen->waiver)
        json_put_bool(json, "waived", true);
    return json;
}

static json_t *waiver_json(const struct waiver *waiver)
{
    return json_pack("{so so so ss ss so}", "owner", json_text(waiver->owner), "impact",
                     json_text(waiver->impact), "remedy", json_text(waiver->remedy),
                     "expires", date_format(waiver->expires).text, "retest",
                     date_format(waiver->retest).text, "nodes",
                     json_text_list(&waiver->nodes));
}

static json_t *difference_json(const struct difference *difference)
{
    json_t *json = json_pack("{so so so}", "metric", json_text(difference->metric),
                             "parts", json_text_list(&difference->parts), "text",
                             json_text(difference->text));
    json_t *sides = json_put_array(json, "values");
    VEC_EACH(side, &difference->sides)
        json_array_append_new(sides,
                              json_pack("{so so}", "value", json_text(side->value),
                                        "nodes", json_text_list(&side->nodes)));
    return json;
}

static void put_lists(json_t *json, const struct gate_result *result)
{
    json_t *failures = json_put_array(json, "failures");
    VEC_EACH(failure, &result->failures)
        json_array_append_new(failures, observation_json(failure));
    json_put_number(json, "failure_count", (double)result->failure_count);
    json_t *differences = json_put_array(json, "differences");
    VEC_EACH(difference, &result->differences)
        json_array_append_new(differences, difference_json(difference));
    json_object_set_new(json, "missing", json_text_list(&result->missing));
    json_put_number(json, "missing_count", (double)result->missing_count);
    json_t *reasons = json_put_array(json, "reasons"),
           *superseded = json_put_array(json, "superseded");
    VEC_EACH(hold, &result->holds) {
        json_t *reason = json_pack("{so so}", "reason", json_text((*hold)->reason),
                                   "nodes", json_text_list(&(*hold)->nodes));
        put_place(reason, (*hold)->file, (*hold)->line);
        json_array_append_new(reasons, reason);
    }
    VEC_EACH(seen, &result->superseded)
        json_array_append_new(superseded, observation_json(seen));
    json_t *waivers = json_put_array(json, "waivers"),
           *origins = json_put_array(json, "origins");
    VEC_EACH(waiver, &result->waivers)
        json_array_append_new(waivers, waiver_json(*waiver));
    for (int i = 0; origin_names[i]; i++)
        if (result->origins & 1U << i)
            json_array_append_new(origins, json_string(origin_names[i]));
    json_object_set_new(json, "notes", json_text_list(&result->remarks));
}

static json_t *gate_json(struct arena *arena, const struct gate_result *result)
{
    const struct gate *gate = result->gate;
    string_list stages = stages_list(arena, gate->stages);
    json_t *json =
        json_pack("{so ss ss sb so}", "id", json_text(gate->id), "state",
                  state_names[result->state], "class", class_names[gate->class],
                  "critical", gate->critical, "stages", json_text_list(&stages));
    json_put_text(json, "effect", decision_names[result->effect]);
    json_put_text(json, "metric", gate->metric);
    json_put_text(json, "rule",
                  gate->metric || gate->purpose == GATE_STATEMENT
                      ? gate_describe(arena, gate)
                      : gate->statement);
    json_put_text(json, "statistic",
                  gate->has_spread ? statistic_meanings[gate->statistic] : NULL);
    json_put_text(json, "source", gate->source);
    json_put_text(json, "owner", result->owner);
    json_put_number(json, "results", (double)result->judged);
    if (result->has_worst)
        json_object_set_new(json, "worst", observation_json(&result->worst));
    put_lists(json, result);
    if (result->attestation)
        json_object_set_new(json, "attestation", note_json(result->attestation));
    json_put_text(json, "next", result->next);
    return json;
}

static void put_findings(json_t *json, const struct verdict *verdict)
{
    json_t *findings = json_put_array(json, "findings");
    VEC_EACH(finding, &verdict->findings) {
        json_t *entry =
            json_pack("{ss so}", "severity", severity_names[finding->severity], "text",
                      json_text(finding->text));
        json_put_text(entry, "id", finding->id);
        json_put_text(entry, "part", finding->part);
        json_put_text(entry, "assignee", finding->assignee);
        json_put_text(entry, "next", finding->next);
        put_place(entry, finding->file, finding->line);
        json_array_append_new(findings, entry);
    }
}

static void put_hints(json_t *json, const struct verdict *verdict)
{
    json_t *hints = json_put_array(json, "hints");
    VEC_EACH(hint, &verdict->hints) {
        json_t *entry =
            json_pack("{ss so so}", "stage", stage_names[hint->stage], "nodes",
                      json_text_list(&hint->nodes), "text", json_text(hint->text));
        json_put_text(entry, "next", hint->next);
        json_array_append_new(hints, entry);
    }
}

static void put_record(json_t *json, const struct verdict *verdict)
{
    json_t *excluded = json_put_array(json, "excluded"),
           *amendments = json_put_array(json, "amendments");
    json_t *notes = json_put_array(json, "notes"),
           *files = json_put_array(json, "files");
    VEC_EACH(exclusion, &verdict->contract->exclusions)
        json_array_append_new(
            excluded, json_pack("{so so}", exclusion->gate ? "gate" : "condition",
                                json_text(exclusion->gate ? exclusion->gate
                                                          : exclusion->condition),
                                "reason", json_text(exclusion->reason)));
    VEC_EACH(amendment, &verdict->amendments)
        json_array_append_new(
            amendments,
            json_pack("{sb so so so ss ss so}", "recorded", amendment->time != NULL,
                      "time", json_text(amendment->time), "by",
                      json_text(amendment->by), "reason", json_text(amendment->reason),
                      "from", amendment->from_sha256, "to", amendment->to_sha256,
                      "changes", json_text_list(&amendment->changes)));
    if (verdict->campaign)
        VEC_EACH(note, &verdict->campaign->notes)
            json_array_append_new(notes, note_json(note));
    VEC_EACH(file, &verdict->files) {
        json_t *entry = json_pack("{so ss}", "path", json_text((*file)->path), "use",
                                  file_use_names[(*file)->use]);
        if ((*file)->asserted)
            json_object_set_new(entry, "asserted", labels_json((*file)->asserted));
        json_array_append_new(files, entry);
    }
}

json_t *report_json(const struct verdict *verdict)
{
    struct arena arena = {0};
    const struct contract *contract = verdict->contract;
    string_list gaps = stages_list(&arena, verdict->gaps);
    json_t *json = json_pack(
        "{ss si si so ss ss ss sb so so so}", "verdict",
        decision_names[verdict->decision], "version", VERDICT_VERSION, "rules",
        RULES_VERSION, "name", json_text(contract->name), "scope",
        scope_names[contract->scope], "contract_sha256", verdict->contract_sha256,
        "date", date_format(verdict->date).text, "simulated", verdict->simulated,
        "baseline", json_text(verdict->baseline), "gaps", json_text_list(&gaps),
        "spared", json_text_list(&verdict->spared));
    json_object_set_new(json, "nodes_with_findings",
                        json_text_list(&verdict->troubled));
    json_put_number(json, "node_count", (double)contract->cluster.nodes.count);
    json_t *gates = json_put_array(json, "gates"),
           *figures = json_put_array(json, "figures");
    VEC_EACH(result, &verdict->gates)
        json_array_append_new(gates, gate_json(&arena, *result));
    VEC_EACH(result, &verdict->figures)
        json_array_append_new(
            figures,
            json_pack("{so so}", "where",
                      json_text(gate_describe_where(&arena, (*result)->gate)), "worst",
                      (*result)->has_worst ? observation_json(&(*result)->worst)
                                           : json_null()));
    suspects_put_json(json, &verdict->diagnosis);
    put_hints(json, verdict);
    put_findings(json, verdict);
    put_record(json, verdict);
    arena_release(&arena);
    return json;
}

int report_summary(struct campaign *campaign, const struct stage_run *run,
                   const struct verdict *verdict, struct error *err)
{
    json_t *json = report_json(verdict);
    struct buffer text = {0};
    json_put_text(json, "run", run->path);
    json_add_indented(&text, json);
    buffer_putc(&text, '\n');
    json_decref(json);
    int result = file_write(
        path_join(&campaign->arena, campaign_path(campaign, run->path), "summary.json"),
        text.data, text.length, err);
    buffer_release(&text);
    return result;
}
