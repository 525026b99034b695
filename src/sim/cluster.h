/* SPDX-License-Identifier: Apache-2.0 */
/* The state of the simulated hardware. Faults change it, and programs report it. */
#pragma once

#include <stdint.h>

#include "base/map.h"
#include "sim/soak.h"

enum {
    SIM_FEWEST_NODES = 2,
    SIM_MOST_NODES = 4096,
    SIM_NODES_PER_RACK = 4,
    SIM_GPUS = 8,  /* of a node */
    SIM_RAILS = 8, /* one port for each GPU */
    SIM_PORT_GBPS = 400,
    SIM_PCIE_LANES = 16,
    SIM_NVLINKS = 18,
    SIM_STALLED_PERCENT = 4,
    SIM_STALL_MS = 800,
    SIM_SLOW_REROUTE_S = 40,
};

#define SIM_PROFILE "h100-sxm-8x400g-ib"
#define SIM_GPU_MODEL "NVIDIA H100 80GB HBM3"
#define SIM_BIOS "1.5.3"
#define SIM_DRIVER "570.86.15"
#define SIM_SLOW_RANK 1.3    /* its time for a step's work, over a healthy GPU's */
#define SIM_SLOW_WRITER 0.35 /* its rate, of a healthy node's */

struct sim_gpu {
    bool lost, remap_pending, power_brake, acs;
    bool overheats, miscomputes, bad_memory, slow_pcie; /* only a load shows these */
    bool trains_slowly, rank_dies, reads_bad_shard;     /* only training shows these */
    int ecc_uncorrected, pcie_width, links_down, xid;
};

struct sim_port {
    int leaf;    /* the switch that its cable goes to */
    double gbps; /* 0 if it is down */
    double loss; /* the share of its rate that it loses, though it reports none */
    int flaps_an_hour;
};

struct sim_leaf {
    double uplink_share; /* of a port's rate, what a path through the spines gets */
};

struct sim_node {
    const char *name, *driver, *bios;
    const char *boot_ids[2]; /* at first, and after a reboot */
    int index, rack;
    int group; /* nodes of one group share a leaf on each rail */
    bool unreachable;
    bool hangs; /* in any call to the GPU driver */
    /* Only collectives show these. */
    bool weak_nvswitch, nvls_off, uses_sockets, lacks_gpudirect, straggles;
    bool slow_mount, omits_optimizer;     /* only training shows these */
    bool writes_slowly, has_corrupt_file; /* only the stage `storage` shows these */
    bool leaves_gpus_open;                /* to the scheduler's other jobs */
    struct sim_gpu gpus[SIM_GPUS];
    struct sim_port ports[SIM_RAILS];
};

typedef VEC(const struct sim_node *) sim_node_list;

/* What is wrong with the site's services, and with no node. */
struct sim_site {
    bool splits_gangs;
    bool shares_a_rail; /* the storage's traffic does, with the collectives */
    bool stalls_requests, leaks_replies;
    bool reroutes_slowly, is_silent; /* after a link is lost */
};

struct sim_cluster {
    struct arena arena;
    uint64_t seed;
    int node_count, leaf_count;
    struct sim_node *nodes;
    struct sim_leaf *leaves;
    struct map by_name;
    struct sim_site site;
    struct sim_soak soak;
    double path_noise; /* the deviation of a path's rate, as a share of it */
};

/* A healthy cluster of SIM_FEWEST_NODES to SIM_MOST_NODES nodes. */
void sim_cluster_init(struct sim_cluster *cluster, int node_count, uint64_t seed);
void sim_cluster_release(struct sim_cluster *cluster);
/* NULL if it has no node of that name. */
struct sim_node *sim_cluster_find(const struct sim_cluster *cluster, const char *name);
/* Adds the nodes of those names. False if it lacks one. */
bool sim_cluster_find_all(struct arena *arena, const struct sim_cluster *cluster,
                          const string_list *names, sim_node_list *nodes);
int sim_working_gpus(const struct sim_node *node);
/* Its clock under load, as a share of a healthy GPU's. */
double sim_gpu_clock_share(const struct sim_gpu *gpu);
