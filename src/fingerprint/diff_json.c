/* SPDX-License-Identifier: Apache-2.0 */
/* A diff, for programs. */

#include "fingerprint/diff.h"

static json_t *gate_json(const struct gate_turn *turn)
{
    json_t *json = json_object();
    json_put_text(json, "id", (turn->after ? turn->after : turn->before)->id);
    json_put_text(json, "change", turn_names[turn->turn]);
    json_put_text(json, "before",
                  turn->before ? state_names[turn->before->state] : NULL);
    json_put_text(json, "after", turn->after ? state_names[turn->after->state] : NULL);
    json_put_bool(json, "worse", turn->is_worse);
    json_put_bool(json, "terms_changed", turn->is_reworded);
    json_object_set_new(json, "nodes", json_text_list(&turn->nodes));
    return json;
}

static json_t *finding_json(const struct finding_turn *turn)
{
    json_t *json = json_object();
    json_put_text(json, "change", turn_names[turn->turn]);
    json_put_text(json, "severity", severity_names[turn->finding->severity]);
    json_put_text(json, "part", turn->finding->part);
    json_put_text(json, "text", turn->finding->text);
    return json;
}

json_t *diff_json(const struct diff *diff)
{
    struct arena scratch = {0};
    string_list stale = stages_list(&scratch, diff->stale);
    json_t *json = json_object(), *changes = json_array(), *unmeasured = json_array(),
           *gates = json_array(), *findings = json_array();
    VEC_EACH(shift, &diff->comparison.shifts)
        json_array_append_new(shift->kind == SHIFT_UNMEASURED ? unmeasured : changes,
                              shift_json(shift));
    VEC_EACH(turn, &diff->gates)
        json_array_append_new(gates, gate_json(turn));
    VEC_EACH(turn, &diff->findings)
        json_array_append_new(findings, finding_json(turn));
    json_put_number(json, "version", DIFF_VERSION);
    json_put_bool(json, "clean", diff->is_clean);
    json_object_set_new(json, "before", print_source_json(&diff->before->source));
    json_object_set_new(json, "after", print_source_json(&diff->after->source));
    json_object_set_new(json, "warnings", json_text_list(&diff->warnings));
    json_object_set_new(json, "contract", json_text_list(&diff->contract_changes));
    json_put_number(json, "compared", (double)diff->comparison.traits);
    json_put_number(json, "figures_compared", (double)diff->comparison.figures);
    json_object_set_new(json, "changes", changes);
    json_object_set_new(json, "unmeasured", unmeasured);
    json_object_set_new(json, "gates", gates);
    json_object_set_new(json, "findings", findings);
    json_object_set_new(json, "stale", json_text_list(&stale));
    arena_release(&scratch);
    return json;
}
