/* SPDX-License-Identifier: Apache-2.0 */
/* The cluster that was agreed. What should be there comes from here alone. */
#pragma once

#include "base/map.h"
#include "contract/doc.h"
#include "contract/topology/topology.h"

/* Results of different classes are never compared. */
extern const char *const cluster_class_names[];

/* In the order of `enum coverage`. */
extern const char *const cluster_coverage_names[];

struct host {
    const char *name;
    size_t index;
    const char *rack, *leaf, *domain;
    string_list aliases;
    string_list devices; /* of its rails, where they are not those of `nic.devices` */
};

/* What the contract does not state is NULL or 0. */
struct cluster {
    const char *profile, *class, *data_center;
    string_list nodes;
    struct host *hosts; /* one for each node */
    struct map by_name; /* lower-case names and aliases */

    double memory_bytes; /* of a host */
    int gpus_per_node;
    const char *gpu_model, *gpu_generation, *form_factor, *interconnect;
    double gpu_memory_bytes;
    double gpu_pcie_gbit_s; /* the most that passes between a GPU and NICs, one way */
    int nodes_per_domain; /* of the scale-up (NVLink) domain; other paths use the fabric
                           */

    string_list rails;        /* their names; one NIC port a node on each */
    struct topology topology; /* from `topology` and `hosts`; empty if they give none */
    const char *coverage;     /* of the fabric's pairs: one of cluster_coverage_names */
    const char *nic_model;
    string_list
        nic_devices; /* those that are on the fabric, in the order of the rails */
    double rate_gbit_s;
    const char *engine; /* perftest or verbs; NULL for whichever the nodes have */
    int traffic_class, gid_index; /* one more than the number; 0 if it is not given */
    bool rdma_cm;
    double test_ms;
    const char *fabric_type, *layout, *oversubscription, *addressing, *isolation;
};

/* Read a `cluster` map over what is there already, so that a contract overrides
 * its profile. `node` may be NULL. */
int cluster_read(struct arena *arena, struct cluster *cluster, const struct doc *node,
                 struct error *err);

/* Make a host of each of `nodes`. An error is put at `node`. */
int cluster_index(struct arena *arena, struct cluster *cluster, const struct doc *node,
                  struct error *err);

/* By name or alias in any case, with or without a domain; NULL for a stranger. */
const struct host *cluster_find(const struct cluster *cluster, const char *name);
/* Its own NICs on the fabric, or else the cluster's; empty if none are named. */
const string_list *cluster_devices(const struct cluster *cluster, const char *name);
int64_t cluster_gpus(const struct cluster *cluster);
bool cluster_needs_rdma(const struct cluster *cluster);
