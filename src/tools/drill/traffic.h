/* SPDX-License-Identifier: Apache-2.0
 * The inference traffic under a drill, for the probe and for its reader. Times are
 * microseconds from the traffic's start. */
#pragma once

#include "contract/drills.h"
#include "tools/inference/account.h"
#include "tools/inference/server.h"

/* Ready when zeroed; it must stay where it is. */
struct traffic {
    struct inference_account account;
    struct server_account server;
    VEC(unsigned) look_lines; /* one for each of the server's looks */
    int64_t answers;          /* how many known ones the plan has */
    double timeout_s;
    bool has_plan, is_done;
};

/* A line of the inference probe, from its first to its end. */
void traffic_take(struct traffic *traffic, const json_t *json, unsigned line);
void traffic_release(struct traffic *traffic);
/* From seconds since 1970, and back. A moment that never came lies after all others. */
int64_t traffic_time(const struct traffic *traffic, double moment);
double traffic_moment(const struct traffic *traffic, int64_t time);

/* It was lost, or needed another attempt. */
bool request_is_troubled(const struct request_entry *request);
/* The last moment at which the service is known to have done badly by it. */
int64_t request_trouble_time(const struct request_entry *request);
/* How many troubled requests `service.background` allows within `steady`. */
size_t traffic_allowance(const struct traffic *traffic, const struct drill *drill);
/* Of the first `count` requests in the order in which they were due: the index from
 * which on no stretch of `steady` has more trouble than that. */
size_t traffic_calm_from(const struct traffic *traffic, const struct drill *drill,
                         size_t count);

/* What one source of the server's metrics has shown. */
struct replica {
    const struct server_look *first, *last;
    bool had_served, was_lost; /* before the fault; under it */
    double longest_queue;      /* before the fault */
    bool serves;               /* since the rollback, and its last outage */
    /* From which on it has answered and served, with its queue as short as before. */
    const struct server_look *back;
};
typedef VEC(struct replica *) replica_list;

replica_list traffic_replicas(struct arena *arena, const struct traffic *traffic,
                              int64_t injected, int64_t released);
/* Why it is not back. */
const char *replica_lack(struct arena *arena, const struct replica *replica);
