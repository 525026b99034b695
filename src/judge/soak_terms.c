/* SPDX-License-Identifier: Apache-2.0 */
#include "judge/soak_terms.h"

#include <math.h>

#include "base/hostlist.h"
#include "base/json.h"
#include "base/stats.h"
#include "base/text.h"
#include "contract/soak.h"
#include "judge/services.h"
#include "judge/training_derive.h"

#define SAME_TIME_S 0.001

/* Soaks of two halves are no soak of the whole. A node that no soak had is missed by
 * itself, and takes no time from the others. */
static size_t nodes_needed(const struct judge *judge, const struct tally *tally)
{
    struct arena scratch = {0};
    struct map seen = {0};
    size_t count = 0, agreed = judge->contract->cluster.nodes.count;
    VEC_EACH(group, &tally->groups) {
        VEC_EACH(sample, &(*group)->samples) {
            uint32_t place = sample->view->place->labels->id;
            count += !sample->run->run->is_table &&
                     map_mark(&scratch, &seen, &place, sizeof place);
        }
    }
    arena_release(&scratch);
    return count < agreed ? count : agreed;
}

/* Of the node that has the fewest on the fabric. */
static size_t ports_needed(const struct cluster *cluster)
{
    size_t fewest = cluster_needs_rdma(cluster) ? SIZE_MAX : 0;
    VEC_EACH(node, &cluster->nodes) {
        size_t own = cluster_devices(cluster, *node)->count;
        own = own ? own : cluster->rails.count;
        fewest = own < fewest ? own : fewest;
    }
    return fewest;
}

static bool is_declared(struct arena *arena, const struct soak_method *method,
                        const json_t *fault)
{
    VEC_EACH(own, &method->planned)
        if (fabs(own->from_s - json_get_number(fault, "from", NAN)) < SAME_TIME_S &&
            fabs(own->until_s - json_get_number(fault, "until", NAN)) < SAME_TIME_S &&
            text_equal(hostlist_compress(arena, &own->nodes),
                       json_get_text(fault, "nodes")))
            return true;
    return false;
}

static const char *laxer_setting(struct arena *arena, const struct soak_method *method,
                                 const json_t *terms)
{
    const struct {
        const char *key;
        double most_s;
    } limits[] = {{"interval", method->interval_s},
                  {"port_interval", method->port_interval_s},
                  {"warmup", method->warmup_s},
                  {"wait", method->wait_s}};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        double own_s = json_get_number(terms, limits[i].key, INFINITY);
        if (!at_most(own_s, limits[i].most_s))
            return arena_printf(arena, "ran with `%s` at %.9g s, not %.9g s",
                                limits[i].key, own_s, limits[i].most_s);
    }
    size_t index;
    const json_t *fault;
    json_array_foreach(json_object_get(terms, "planned"), index, fault)
        if (!is_declared(arena, method, fault))
            return "has a planned fault that the contract does not declare";
    return NULL;
}

static const char *other_load(const struct judge *judge, const struct tally *tally,
                              const json_t *terms)
{
    const struct contract *contract = judge->contract;
    const char *op = json_get_text(terms, "op");
    long long nodes = json_get_integer(terms, "nodes", 0),
              needed = (long long)nodes_needed(judge, tally),
              gpus = json_get_integer(terms, "gpus", 0),
              ports = json_get_integer(terms, "ports", 0),
              rails = (long long)ports_needed(&contract->cluster),
              size = json_get_integer(terms, "size", 0);
    if (nodes < needed)
        return arena_printf(judge->arena, "had %lld of the %lld nodes", nodes, needed);
    if (soak_watches_gpus(contract) && gpus < contract->cluster.gpus_per_node)
        return arena_printf(judge->arena, "watched %lld of a node's %d GPUs", gpus,
                            contract->cluster.gpus_per_node);
    if (ports < rails)
        return arena_printf(judge->arena, "watched %lld of a node's %lld ports", ports,
                            rails);
    /* The probe rounds a size to its ranks. */
    if (op && (!text_equal(op, contract->soak->collective.op) ||
               size < contract->soak->collective.size / 2))
        return arena_printf(judge->arena, "looped %s of %s", op,
                            bytes_format(judge->arena, (double)size));
    return NULL;
}

static const char *other_job(const struct judge *judge, const json_t *terms)
{
    size_t index;
    json_t *job, *value;
    const char *name;
    json_array_foreach(json_object_get(terms, "jobs"), index, job) {
        train_settings plan = {0};
        json_object_foreach(job, name, value)
            VEC_PUSH(judge->arena, &plan,
                     (struct train_setting){name, json_string_value(value)});
        const char *departure = training_soak_departure(judge, &plan);
        if (departure)
            return arena_printf(judge->arena, "ran a job that %s", departure);
    }
    return NULL;
}

const char *soak_objection(const struct judge *judge, const struct tally *tally,
                           const struct run *run)
{
    const char *text = services_text(judge, run, "soak.terms");
    json_t *terms = text ? json_loads(text, 0, NULL) : NULL;
    if (!terms)
        return "is no stream of a soak";
    const char *objection = laxer_setting(judge->arena, judge->contract->soak, terms);
    objection = objection ? objection : other_load(judge, tally, terms);
    /* Our own soak ran the job that was agreed then, and outlasts an amendment to it.
     */
    if (!objection && run->origin == ORIGIN_IMPORTED &&
        (judge->contract->described & STAGE_BIT(STAGE_TRAIN)))
        objection = other_job(judge, terms);
    json_decref(terms);
    return objection;
}
