/* SPDX-License-Identifier: Apache-2.0
 * Reads the section `soak`. */
#include "contract/soak.h"

#include <math.h>

#include "base/text.h"
#include "evidence/collective.h"

const char *const soak_load_names[] = {"collective", "train", NULL};

#define DAY_S 86400.0
#define LONGEST_S (90 * DAY_S)
#define SHORTEST_INTERVAL_S 0.1
enum { FEWEST_SAMPLES = 10, USUAL_SAMPLES = 60, MOST_PLANNED = 100 };

static int read_time(struct arena *arena, const struct doc *node, const char *key,
                     double least_s, double *seconds, struct error *err)
{
    if (doc_measure(arena, node, key, "s", seconds, err) < 0)
        return -1;
    return *seconds < least_s || *seconds > LONGEST_S
               ? doc_fail(doc_get(node, key), err, "`%s` lies between %g s and 90 d",
                          key, least_s)
               : 0;
}

static int read_interval(struct arena *arena, const struct doc *node, const char *key,
                         double duration_s, double *seconds, struct error *err)
{
    *seconds = fmax(SHORTEST_INTERVAL_S,
                    fmin(*seconds, floor(1000 * duration_s / USUAL_SAMPLES) / 1000));
    if (read_time(arena, node, key, SHORTEST_INTERVAL_S, seconds, err) < 0)
        return -1;
    return *seconds > duration_s / FEWEST_SAMPLES
               ? doc_fail(doc_get(node, key), err,
                          "`%s` is at most a tenth of `duration`, or no trend shows",
                          key)
               : 0;
}

static int read_times(struct arena *arena, struct soak_method *method,
                      const struct doc *node, struct error *err)
{
    if (read_time(arena, node, "duration", 1, &method->duration_s, err) < 0)
        return -1;
    method->warmup_s = fmin(method->warmup_s, method->duration_s / 10);
    if (read_interval(arena, node, "interval", method->duration_s, &method->interval_s,
                      err) < 0 ||
        read_interval(arena, node, "port_interval", method->duration_s,
                      &method->port_interval_s, err) < 0 ||
        read_time(arena, node, "warmup", 0, &method->warmup_s, err) < 0 ||
        read_time(arena, node, "gaps", 0, &method->gaps_s, err) < 0 ||
        read_time(arena, node, "rejoin", 0, &method->rejoin_s, err) < 0 ||
        read_time(arena, node, "wait", 1, &method->wait_s, err) < 0)
        return -1;
    return method->warmup_s > method->duration_s / 2
               ? doc_fail(doc_get(node, "warmup"), err,
                          "`warmup` leaves under half of `duration` to be measured")
               : 0;
}

static int read_loads(struct contract *contract, struct soak_method *method,
                      const struct doc *node, struct error *err)
{
    const struct doc *list = doc_get(node, "load");
    string_list names = {0};
    method->loads[SOAK_COLLECTIVE] = !list;
    if (doc_texts(&contract->arena, node, "load", &names, err) < 0)
        return -1;
    VEC_EACH(name, &names) {
        bool is_both = text_equal(*name, "both");
        int load = text_index(*name, soak_load_names);
        if (load < 0 && !is_both)
            return doc_fail(list, err, "a load is collective, train or both, not '%s'",
                            *name);
        for (int each = 0; each < SOAK_LOADS; each++)
            method->loads[each] |= is_both || each == load;
    }
    if (!method->loads[SOAK_TRAIN])
        return method->loads[SOAK_COLLECTIVE] ? 0
                                              : doc_fail(list, err, "`load` is empty");
    if (!(contract->described & STAGE_BIT(STAGE_TRAIN)))
        return doc_fail(
            list, err,
            "the load `train` needs the section `train`, which describes it");
    if (contract->train.period_s * (SOAK_CHECKPOINTS + 1) > method->duration_s)
        return doc_fail(list, err,
                        "`duration` must be at least %d times train.checkpoint.period, "
                        "which is %g s",
                        SOAK_CHECKPOINTS + 1, contract->train.period_s);
    return 0;
}

static int read_collective(struct arena *arena, struct soak_method *method,
                           const struct doc *node, struct error *err)
{
    static const char *const keys[] = {"op", "size", "iterations", NULL},
                             *const ops[] = {"all_reduce",     "all_gather",
                                             "reduce_scatter", "alltoall",
                                             "sendrecv",       "broadcast",
                                             "reduce",         NULL};
    double size = (double)method->collective.size;
    if (!node)
        return 0;
    if (!method->loads[SOAK_COLLECTIVE])
        return doc_fail(node, err,
                        "`collective` applies only to the load of that name");
    if (doc_check_map(node, "collective", keys, err) < 0 ||
        doc_text(node, "op", &method->collective.op, err) < 0 ||
        doc_measure(arena, node, "size", "B", &size, err) < 0 ||
        doc_integer(node, "iterations", 1, 20000, &method->collective.iterations, err) <
            0)
        return -1;
    const struct collective *op = collective_find(method->collective.op);
    if (!op || text_index(op->name, ops) < 0)
        return doc_fail(doc_get(node, "op"), err, "a collective is %s, not '%s'",
                        text_choices(arena, ops), method->collective.op);
    if (size < 4 || size > 0x1p40)
        return doc_fail(doc_get(node, "size"), err,
                        "`size` lies between 4 B and 1 TiB");
    method->collective.op = op->name;
    method->collective.size = (int64_t)size;
    return 0;
}

static int read_fault(struct contract *contract, struct soak_planned *fault,
                      const struct doc *node, struct error *err)
{
    static const char *const keys[] = {"what", "nodes", "from", "until", NULL};
    struct arena *arena = &contract->arena;
    if (doc_check_entry(node, "a planned fault", keys, keys, err) < 0 ||
        doc_text(node, "what", &fault->what, err) < 0 ||
        doc_hosts(arena, node, "nodes", &fault->nodes, err) < 0 ||
        read_time(arena, node, "from", 0, &fault->from_s, err) < 0 ||
        read_time(arena, node, "until", 0, &fault->until_s, err) < 0)
        return -1;
    if (fault->until_s <= fault->from_s)
        return doc_fail(node, err, "`until` must be later than `from`");
    VEC_EACH(name, &fault->nodes) {
        const struct host *host = cluster_find(&contract->cluster, *name);
        if (!host)
            return doc_fail(node, err, "%s is not in cluster.nodes", *name);
        *name = host->name;
    }
    return 0;
}

static int read_planned(struct contract *contract, struct soak_method *method,
                        const struct doc *node, struct error *err)
{
    const struct doc *const *entries;
    size_t count;
    double excused_s = 0;
    if (doc_entries(node, "planned", &entries, &count, err) < 0)
        return -1;
    if (count > MOST_PLANNED)
        return doc_fail(doc_get(node, "planned"), err,
                        "more than the limit of %d planned faults", MOST_PLANNED);
    for (size_t i = 0; i < count; i++) {
        struct soak_planned fault = {0};
        if (read_fault(contract, &fault, entries[i], err) < 0)
            return -1;
        excused_s += fault.until_s - fault.from_s;
        VEC_PUSH(&contract->arena, &method->planned, fault);
    }
    return excused_s > method->duration_s / 2
               ? doc_fail(doc_get(node, "planned"), err,
                          "planned faults may take at most half of `duration`")
               : 0;
}

static int read_error_rate(struct soak_method *method, const struct doc *node,
                           struct error *err)
{
    const char *text = NULL;
    if (doc_text(node, "bit_error_rate", &text, err) < 0)
        return -1;
    if (text && (!number_parse(text, &method->bit_error_rate) ||
                 method->bit_error_rate <= 0 || method->bit_error_rate >= 1))
        return doc_fail(doc_get(node, "bit_error_rate"), err,
                        "`bit_error_rate` lies between 0 and 1, as in 1e-12");
    return 0;
}

int soak_read(struct contract *contract, const struct doc *node, struct error *err)
{
    static const char *const keys[] = {
        "duration", "load",           "collective", "interval", "port_interval",
        "warmup",   "gaps",           "rejoin",     "restarts", "wait",
        "planned",  "bit_error_rate", NULL};
    struct arena *arena = &contract->arena;
    struct soak_method *method = ARENA_NEW(arena, struct soak_method);
    *method = (struct soak_method){.duration_s = DAY_S,
                                   .interval_s = 60,
                                   .port_interval_s = 300,
                                   .warmup_s = 600,
                                   .gaps_s = 1800,
                                   .rejoin_s = 1800,
                                   .wait_s = 600,
                                   .collective = {"all_reduce", INT64_C(4) << 30, 100},
                                   .restarts = 3};
    contract->soak = method;
    if (doc_check_map(node, "soak", keys, err) < 0 ||
        read_times(arena, method, node, err) < 0 ||
        read_loads(contract, method, node, err) < 0 ||
        read_collective(arena, method, doc_get(node, "collective"), err) < 0 ||
        doc_integer(node, "restarts", 0, 1000, &method->restarts, err) < 0 ||
        read_error_rate(method, node, err) < 0)
        return -1;
    return read_planned(contract, method, node, err);
}
