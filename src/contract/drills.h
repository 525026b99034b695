/* SPDX-License-Identifier: Apache-2.0
 * The section `drills`: faults that the site injects, and what it promises of each. */
#pragma once

#include "contract/contract.h"

/* The name of a drill's case is this and its id. */
#define DRILL_CASE "drill "

/* Commands are the site's shell lines, and NULL where the contract has none. Times are
 * seconds. */
struct drill {
    const char *id, *kind, *fault, *observer, *expected;
    string_list radius, targets; /* by the contract's names */
    const char *inject, *rollback, *proof, *confirm, *in_service;
    double hold, wait, poll, deadline, steady;
    struct {
        const char *when, *unless;
    } abort;
    struct {
        const char *check, *recovers;
        double within;
    } path;
    struct {
        const char *check;
        double within;
    } alarm;
    struct {
        const char *read;
        string_list unchanged;
    } counters;
    struct {
        const char *submit, *expect;
        double after;
    } admission;
    struct {
        const char *run, *progress, *starts;
        string_list expect;
        double stall, rate_percent;
    } job;
    struct {
        const char *run;
        double within; /* 0 if no restart is asked for */
    } restart;
    struct {
        const char *check;
        double outage;
    } management;
    struct {
        const char *query;
        double interval;
        string_list healthy, gap;
    } monitoring;
    struct {
        /* Which traffic goes where, in words; NULL if the drill sends none. */
        const char *traffic;
        double completion_percent, within, outage, retry_percent, background_percent;
        double slowdown_percent, cache_percent;
        const char *percentile;
    } service;
    pair_list beside; /* name -> command */
};

struct drills_method {
    VEC(struct drill) drills;
};

/* drills.c. NULL if the contract has no drill of that id. */
const struct drill *drills_find(const struct contract *contract, const char *id);

/* drills_fields.c: one table of a drill's keys serves the contract and the probe. */

/* Read the keys of an entry, and refuse one that is unknown or missing. */
int drill_read_fields(struct arena *arena, const struct doc *node, struct drill *drill,
                      struct error *err);
/* A drill with the names of its cluster, as the probe is given it and prints it. */
json_t *drill_json(const struct drill *drill, const struct cluster *cluster);
int drill_from_json(struct arena *arena, const json_t *json, struct drill *drill,
                    struct cluster *cluster, struct error *err);
void drill_add_terms(struct arena *arena, const struct drill *drill, pair_list *terms);

/* drills_service.c. Whether any drill has `service`. */
bool drills_send_traffic(const struct contract *contract);
/* Returns what is wrong with its `service`, or NULL. */
const char *drill_settle_service(struct contract *contract, struct drill *drill);

/* drills_gates.c. Add the gates that follow from what a drill promises. */
void drill_derive_gates(struct contract *contract, const struct drill *drill);
/* And those that follow from the contract's gates on the tails of inference. */
void drill_derive_tails(struct contract *contract, const struct drill *drill);
