/* SPDX-License-Identifier: Apache-2.0 */
#include "sim/programs/leader.h"

#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "contract/doc.h"

enum { READY_US = 300000, EXIT_USAGE = 2 };

/* The text of the file that --job names; "" if there is none. */
static const char *job_file(const struct sim_call *call)
{
    const char *name = sim_option(call, "--job=");
    const string_list *argv = &call->execution->argv;
    for (size_t i = 1; i < argv->count; i++)
        name = text_equal(argv->items[i - 1], "--job") ? argv->items[i] : name;
    VEC_EACH(file, &call->execution->member->files)
        if (text_equal(file->name, name))
            return file->text;
    return "";
}

void sim_lead(struct sim_call *call, struct sim_answer *answer, sim_leader *leader,
              const char *refusal)
{
    answer->prints_us = answer->ends_us = READY_US;
    if (sim_option(call, "--connect=") || sim_option(call, "--clean"))
        return;
    json_t *plan = json_loads(job_file(call), 0, NULL);
    double seconds = leader(call, answer, plan);
    json_decref(plan);
    if (seconds >= 0) {
        answer->ends_us += llround(seconds * 1e6);
    } else {
        buffer_printf(&answer->err, "%s\n", refusal);
        answer->code = EXIT_USAGE;
    }
}

bool sim_plan_nodes(struct arena *arena, const struct sim_call *call,
                    const json_t *plan, const char *key, sim_node_list *nodes)
{
    string_list names = json_copy_list(arena, plan, key);
    return sim_cluster_find_all(arena, call->cluster, &names, nodes) && names.count;
}

const struct doc *sim_plan_section(struct arena *arena, const json_t *plan,
                                   const char *key)
{
    struct buffer text = {0};
    struct error ignored;
    if (!json_object_get(plan, key))
        return NULL;
    json_add_line(&text, json_object_get(plan, key));
    return doc_parse(arena, "job", buffer_finish(&text, arena), &ignored);
}

struct sim_capture sim_begin_with(struct sim_call *call, struct sim_answer *answer,
                                  const char *probe, int version, json_t *more)
{
    json_t *line =
        json_pack("{ss si ss ss}", "shakedown", probe, "version", version, "time",
                  clock_format(call->time_us).text, "host", call->node->name);
    json_object_update_new(line, more);
    json_add_line(&answer->out, line);
    buffer_putc(&answer->out, '\n');
    json_decref(line);
    return (struct sim_capture){call, call->node, &answer->out};
}
