/* SPDX-License-Identifier: Apache-2.0 */
#include "stages/wants.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

gate_refs wants_gates(struct arena *arena, const struct contract *contract,
                      const char *family, const char *tool)
{
    gate_refs gates = {0};
    VEC_EACH(gate, &contract->gates) {
        const struct term *tools = gate_term(gate, "tool");
        if (gate->purpose == GATE_JUDGES && gate->metric &&
            text_starts(gate->metric, family) &&
            (!tool ||
             (tools ? list_has(&tools->values, tool) : !strcmp(tool, "shakedown"))))
            VEC_PUSH(arena, &gates, gate);
    }
    return gates;
}

string_list wants_values(struct arena *arena, const gate_refs *gates, const char *label)
{
    string_list values = {0};
    VEC_EACH(gate, gates)
        if (gate_term(*gate, label))
            list_append(arena, &values, &gate_term(*gate, label)->values);
    list_sort_unique(&values);
    return values;
}

/* NAN if the gate sets no such limit of its own. */
static double limit_of(const struct gate *gate, const char *metric,
                       struct quantity limit)
{
    const struct unit *unit = unit_find(metric_find(metric)->unit);
    if (strcmp(gate->metric, metric) != 0 || gate->of != OF_NOTHING || !limit.unit)
        return NAN;
    return unit_agrees(limit.unit, unit) ? unit_convert(limit.number, limit.unit, unit)
                                         : limit.number;
}

double wants_floor(const gate_refs *gates, const char *metric, double fallback)
{
    double floor = NAN;
    VEC_EACH(gate, gates)
        floor = fmax(floor, limit_of(*gate, metric, (*gate)->min));
    return isnan(floor) ? fallback : floor;
}

double wants_cap(const gate_refs *gates, const char *metric, double fallback)
{
    double cap = NAN;
    VEC_EACH(gate, gates)
        cap = fmin(cap, limit_of(*gate, metric, (*gate)->max));
    return isnan(cap) ? fallback : cap;
}

void stage_on_each_node(struct arena *arena, const string_list *nodes, struct task task,
                        struct member member, task_list *tasks)
{
    VEC_EACH(node, nodes) {
        struct task own = task;
        own.name = arena_printf(arena, "%s %s", task.name, *node);
        member.node = *node;
        VEC_PUSH(arena, &own.members, member);
        VEC_PUSH(arena, tasks, own);
    }
}

void stage_remark(struct arena *arena, const struct stage_input *input,
                  const char *format, ...)
{
    va_list args;
    va_start(args, format);
    VEC_PUSH(arena, &input->memory->remarks, arena_vprintf(arena, format, args));
    va_end(args);
}

int wants_repeats(const struct contract *contract, const char *const *yields,
                  const char *label, const char *value)
{
    const struct run measures = {.yields = yields};
    int most = 1;
    VEC_EACH(gate, &contract->gates) {
        const struct term *term = gate_term(gate, label);
        if (gate->purpose == GATE_JUDGES && gate->repeat_count > most &&
            run_yields(&measures, gate->metric) &&
            (!term || list_has(&term->values, value)))
            most = gate->repeat_count;
    }
    return most;
}

void wants_abort_limits(struct arena *arena, const struct contract *contract,
                        string_list *argv)
{
    gate_refs gates = wants_gates(arena, contract, "burn.", NULL);
    double celsius = wants_cap(&gates, "burn.temperature", 0);
    if (celsius > 0)
        VEC_PUSH(arena, argv,
                 arena_printf(arena, "--abort-temperature=%s",
                              number_format(celsius, 15).text));
}
