/* SPDX-License-Identifier: Apache-2.0
 * Reads the section `drills`, and refuses a drill that could prove nothing. */
#include "contract/drills.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "contract/load.h"
#include "contract/methods.h"

enum { LONGEST_ID = 40, MOST_DRILLS = 100 };
/* A monitor has one interval's grace at either end of a silence, which polls find. */
enum { FEWEST_INTERVALS = 5 };

const struct drill *drills_find(const struct contract *contract, const char *id)
{
    if (contract->drills)
        VEC_EACH(drill, &contract->drills->drills)
            if (text_equal(drill->id, id))
                return drill;
    return NULL;
}

static int check_id(const struct contract *contract, const struct doc *node,
                    const char *id, struct error *err)
{
    for (const char *at = id; *at; at++)
        if ((!char_is_alnum(*at) && !strchr("-_", *at)) || at - id >= LONGEST_ID)
            return doc_fail(node, err,
                            "a drill's id has up to %d letters, digits, - and _",
                            LONGEST_ID);
    return drills_find(contract, id)
               ? doc_fail(node, err, "the id '%s' appears twice", id)
               : 0;
}

static int name_nodes(const struct cluster *cluster, const struct doc *node,
                      string_list *names, struct error *err)
{
    VEC_EACH(name, names) {
        const struct host *host = cluster_find(cluster, *name);
        if (!host)
            return doc_fail(node, err, "%s is not in cluster.nodes", *name);
        *name = host->name;
    }
    list_sort_unique(names);
    return 0;
}

static int settle_nodes(const struct cluster *cluster, const struct doc *node,
                        struct drill *drill, struct error *err)
{
    const struct doc *radius = doc_get(node, "blast_radius"),
                     *target = doc_get(node, "target");
    if (name_nodes(cluster, radius, &drill->radius, err) < 0 ||
        name_nodes(cluster, target, &drill->targets, err) < 0)
        return -1;
    if (drill->radius.count == 0)
        return doc_fail(radius, err, "blast_radius names no node");
    VEC_EACH(name, &drill->targets)
        if (!list_has(&drill->radius, *name))
            return doc_fail(target, err, "the target %s is outside the blast radius",
                            *name);
    drill->targets = drill->targets.count ? drill->targets : drill->radius;
    return 0;
}

static const char *what_its_kind_needs(const struct drill *drill)
{
    static const char *const needs[][2] = {{"path", "path"},
                                           {"server", "admission"},
                                           {"control", "management"},
                                           {"restart", "restart"},
                                           {"replica", "service"}};
    for (size_t i = 0; i < COUNT_OF(needs); i++)
        if (text_equal(drill->kind, needs[i][0]))
            return needs[i][1];
    return "monitoring";
}

static const char *flaw_of_job(const struct drill *drill)
{
    const string_list *expect = &drill->job.expect;
    if (!drill->job.run && (drill->restart.within > 0 || drill->beside.count))
        return "`restart` and `beside` need a `job`";
    if (!drill->job.progress != !drill->job.starts)
        return "job.progress and job.starts go together: without the second, a restart "
               "would pass for survival";
    if (list_has(expect, "survives") != (drill->job.stall > 0))
        return "a job that `survives` needs job.stall, the longest that it may stand "
               "still, and no other takes one";
    if (list_has(expect, "survives") && drill->restart.within > 0)
        return "a job that `survives` has no `restart` to judge";
    if (list_has(expect, "restarts") && expect->count == 1 &&
        drill->restart.within <= 0)
        return "a job that `restarts` needs restart.within";
    if (drill->restart.within > 0 && list_has(expect, "dies") != !!drill->restart.run)
        return "restart.run is needed for a job that `dies`, and for no other";
    if (drill->job.rate_percent > 0 && list_has(expect, "dies") && !drill->restart.run)
        return "a job that `dies` has a rate afterwards only with restart.run";
    if (drill->beside.count && drill->job.rate_percent <= 0)
        return "`beside` needs job.rate, the share of its rate that the job must "
               "regain";
    return NULL;
}

static const char *flaw_of_times(const struct drill *drill)
{
    const double limits[] = {drill->hold, drill->path.within, drill->alarm.within,
                             drill->management.outage};
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        if (limits[i] > 0 && limits[i] < 2 * drill->poll)
            return "`poll` must be at most half of `hold` and of each limit on a check";
    if (drill->alarm.within > drill->hold || drill->admission.after >= drill->hold ||
        (text_equal(drill->path.recovers, "before-rollback") &&
         drill->path.within > drill->hold))
        return "`hold` must outlast the times in which the fault is to be answered";
    if (drill->monitoring.query &&
        drill->hold < FEWEST_INTERVALS * fmax(drill->monitoring.interval, drill->poll))
        return "`hold` must be at least five times monitoring.interval, and `poll`";
    if (drill->wait < drill->restart.within || drill->wait < drill->path.within ||
        drill->wait < drill->management.outage || drill->wait < drill->job.stall ||
        (drill->job.run && drill->wait < 2 * drill->steady))
        return "`wait` must be at least each limit, and with a job twice `steady`";
    if (drill->monitoring.query && !drill->confirm)
        return "`monitoring` needs `confirm`: only that tells when it was silenced";
    return NULL;
}

static int read_drill(struct contract *contract, const struct doc *node,
                      struct drill *drill, struct error *err)
{
    struct arena *arena = &contract->arena;
    if (drill_read_fields(arena, node, drill, err) < 0 ||
        check_id(contract, doc_get(node, "id"), drill->id, err) < 0 ||
        settle_nodes(&contract->cluster, node, drill, err) < 0 ||
        sections_read_pairs(arena, doc_get(node, "beside"), "beside", NULL, NULL,
                            &drill->beside, err) < 0)
        return -1;
    if (!doc_get(node, what_its_kind_needs(drill)))
        return doc_fail(node, err, "a drill of the kind %s needs the key '%s'",
                        drill->kind, what_its_kind_needs(drill));
    if (drill->admission.submit && drill->admission.after <= 0)
        drill->admission.after = drill->hold / 2;
    const char *flaw = flaw_of_job(drill) ? flaw_of_job(drill) : flaw_of_times(drill);
    flaw = flaw ? flaw : drill_settle_service(contract, drill);
    return flaw ? doc_fail(node, err, "drill %s: %s", drill->id, flaw) : 0;
}

static int read_section(struct contract *contract, const struct doc *node,
                        struct error *err)
{
    static const char *const keys[] = {"in_service", "list", NULL};
    struct drills_method *method = ARENA_NEW(&contract->arena, struct drills_method);
    struct drill usual = {
        .hold = 60, .wait = 900, .poll = 2, .deadline = 30, .steady = 60};
    const struct doc *const *entries;
    size_t count;
    contract->drills = method;
    if (doc_check_entry(node, "drills", keys, keys, err) < 0 ||
        doc_text(node, "in_service", &usual.in_service, err) < 0 ||
        doc_entries(node, "list", &entries, &count, err) < 0)
        return -1;
    if (count == 0 || count > MOST_DRILLS)
        return doc_fail(node, err, "drills.list holds 1 to %d drills", MOST_DRILLS);
    for (size_t i = 0; i < count; i++) {
        struct drill drill = usual;
        if (read_drill(contract, entries[i], &drill, err) < 0)
            return -1;
        VEC_PUSH(&contract->arena, &method->drills, drill);
    }
    return 0;
}

static const char *describe(struct arena *arena, const struct contract *contract)
{
    string_list ids = {0};
    VEC_EACH(drill, &contract->drills->drills)
        VEC_PUSH(arena, &ids, drill->id);
    return arena_printf(arena, "%s; the nodes in service are told by %s",
                        text_join(arena, &ids, ", "),
                        contract->drills->drills.items->in_service);
}

static void derive_gates(struct contract *contract)
{
    VEC_EACH(drill, &contract->drills->drills)
        drill_derive_gates(contract, drill);
}

static void follow_gates(struct contract *contract)
{
    VEC_EACH(drill, &contract->drills->drills)
        drill_derive_tails(contract, drill);
}

static void add_terms(struct arena *arena, const struct contract *contract,
                      pair_list *terms)
{
    VEC_EACH(drill, &contract->drills->drills)
        drill_add_terms(arena, drill, terms);
}

const struct method_section method_drills = {.stage = STAGE_DRILLS,
                                             .read = read_section,
                                             .describe = describe,
                                             .derive_gates = derive_gates,
                                             .add_terms = add_terms,
                                             .follow_gates = follow_gates};
