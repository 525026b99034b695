/* SPDX-License-Identifier: Apache-2.0
 * Reads the section `contention`, and narrows its gates to what it asks for. */
#include "contract/contention.h"

#include <math.h>

#include "base/text.h"
#include "contract/methods.h"
#include "evidence/collective.h"
#include "evidence/task.h"

const char *const contention_load_names[] = {"checkpoint", "loader", "both",
                                             "compute",    "all",    NULL};
const char *const contention_job_names[] = {"trial",    "before", "alone",
                                            "together", "after",  NULL};

bool contention_load_takes(enum contention_load load, enum storage_path path)
{
    return load != LOAD_COMPUTE && ((path == PATH_WRITE && load != LOAD_LOADER) ||
                                    (path == PATH_READ && load != LOAD_CHECKPOINT));
}

bool contention_load_computes(enum contention_load load)
{
    return load == LOAD_COMPUTE || load == LOAD_ALL;
}

static int read_loads(struct arena *arena, struct contention_method *method,
                      const struct doc *node, struct error *err)
{
    const struct doc *list = doc_get(node, "loads");
    string_list names = {0};
    method->loads[LOAD_CHECKPOINT] = method->loads[LOAD_LOADER] = !list;
    if (doc_texts(arena, node, "loads", &names, err) < 0)
        return -1;
    VEC_EACH(name, &names) {
        int load = text_index(*name, contention_load_names);
        if (load < 0)
            return doc_fail(list, err, "a load is %s, not '%s'",
                            text_choices(arena, contention_load_names), *name);
        method->loads[load] = true;
    }
    return 0;
}

static int read_ops(struct arena *arena, struct contention_method *method,
                    const struct doc *node, struct error *err)
{
    static const char *const known[] = {"all_reduce", "all_gather", "reduce_scatter",
                                        "alltoall",   "sendrecv",   "broadcast",
                                        "reduce",     NULL};
    const struct doc *list = doc_get(node, "ops");
    string_list names = list ? (string_list){0} : TASK_WORDS(arena, "all_reduce");
    if (doc_texts(arena, node, "ops", &names, err) < 0)
        return -1;
    VEC_EACH(name, &names) {
        const struct collective *op = collective_find(*name);
        if (!op || text_index(op->name, known) < 0)
            return doc_fail(list, err, "a collective is %s, not '%s'",
                            text_choices(arena, known), *name);
        if (!list_has(&method->ops, op->name))
            VEC_PUSH(arena, &method->ops, op->name);
    }
    return 0;
}

static int read_measure(struct arena *arena, const struct doc *node, const char *key,
                        const char *unit, const double range[2], const char *in_words,
                        double *value, struct error *err)
{
    if (doc_measure(arena, node, key, unit, value, err) < 0)
        return -1;
    return *value < range[0] || *value > range[1]
               ? doc_fail(doc_get(node, key), err, "`%s` lies between %s", key,
                          in_words)
               : 0;
}

static int read_section(struct contract *contract, const struct doc *node,
                        struct error *err)
{
    static const char *const keys[] = {"loads",    "ops",  "size",
                                       "duration", "idle", NULL};
    struct arena *arena = &contract->arena;
    struct contention_method *method = ARENA_NEW(arena, struct contention_method);
    double size = (double)contract->collectives.largest, idle_percent = 5;
    method->duration_s = 60;
    contract->contention = method;
    if (doc_check_map(node, "contention", keys, err) < 0)
        return -1;
    if (!contract->storage)
        return doc_fail(node, err,
                        "`contention` needs the section `storage`, which describes its "
                        "loads");
    if (read_loads(arena, method, node, err) < 0 ||
        read_ops(arena, method, node, err) < 0 ||
        read_measure(arena, node, "size", "B", (double[]){4, 0x1p40}, "4 B and 1 TiB",
                     &size, err) < 0 ||
        read_measure(arena, node, "duration", "s", (double[]){0.01, 3600},
                     "10 ms and 1 h", &method->duration_s, err) < 0 ||
        read_measure(arena, node, "idle", "%", (double[]){0, 50}, "0% and 50%",
                     &idle_percent, err) < 0)
        return -1;
    method->size = (int64_t)size;
    method->idle_share = idle_percent / 100;
    return 0;
}

static const char *describe(struct arena *arena, const struct contract *contract)
{
    const struct contention_method *method = contract->contention;
    string_list loads = {0};
    for (int load = 0; load < CONTENTION_LOADS; load++)
        if (method->loads[load])
            VEC_PUSH(arena, &loads, contention_load_names[load]);
    return arena_printf(
        arena, "%s of %s for %g s; loads: %s; a load may be idle for %g%% of the time",
        text_join(arena, &method->ops, ", "), bytes_format(arena, (double)method->size),
        method->duration_s, text_join(arena, &loads, ", "), 100 * method->idle_share);
}

static int has_trait(const struct contract *contract, const char *trait)
{
    int load = text_index(trait, contention_load_names);
    return load < 0 ? -1 : contract->contention && contract->contention->loads[load];
}

static void add_term(struct contract *contract, struct gate *gate, struct term term)
{
    term.is_default = true;
    if (!gate_term(gate, term.key))
        VEC_PUSH(&contract->arena, &gate->where, term);
}

/* A limit is meant for each collective of the section, at its size, on all nodes. */
static void add_defaults(struct contract *contract, struct gate *gate)
{
    const struct contention_method *method = contract->contention;
    struct arena *arena = &contract->arena;
    add_term(contract, gate, (struct term){"op", TERM_VALUES, method->ops});
    add_term(contract, gate,
             (struct term){"size", TERM_VALUES,
                           TASK_WORDS(arena, arena_printf(arena, "%lld",
                                                          (long long)method->size))});
    add_term(
        contract, gate,
        (struct term){"nodes", TERM_RANGE,
                      .low = (double)contract->cluster.nodes.count - contract->spares,
                      .high = INFINITY});
}

const struct method_section method_contention = {STAGE_CONTENTION,
                                                 "contention",
                                                 read_section,
                                                 describe,
                                                 has_trait,
                                                 add_defaults,
                                                 .narrows_own_gates = true};
