/* SPDX-License-Identifier: Apache-2.0 */
/* One job of the collective probe, while its leader's output is read. */
#pragma once

#include "tools/nccl/channels.h"
#include "tools/observed.h"

struct job_port {
    const char *name;
    double bytes; /* sent and received */
    unsigned line;
};

struct job_node {
    const char *name, *boot_id, *library_version;
    int64_t ranks, first_rank;  /* no ranks unless it has reported some */
    unsigned line, socket_line; /* the second, if its log shows sockets */
    struct nccl_channels channels;
    VEC(struct job_port) ports;
};

struct job_rank {
    int64_t number, gpu;
    const struct job_node *node;
    const json_t *json;
    unsigned line;
};

/* One size of a sweep, in place or out of place. */
struct job_row {
    struct job_sweep *sweep;
    struct job_row *twin; /* the same row of a later sweep */
    int64_t asked;
    bool in_place;
    /* As measured; `json` is NULL until then. */
    const json_t *json;
    unsigned line;
    int64_t size, checked, wrong;
    double time_us;
    /* Of its iterations; 0 if they are too few to have a median. */
    double slowest_ratio;
    size_t slow_count;
};

/* One repeat of a sweep, which becomes a run. */
struct job_sweep {
    struct run *run;
    const struct collective *op;
    int64_t repeat;
    VEC(struct job_row) rows;
    size_t measured;
    VEC(const struct observed_line *) wrong_ranks;
};

struct probe_job {
    struct reading *reading;
    struct observed *observed;
    struct arena *arena;
    /* Its status and facts go to every sweep, and its findings to the first. */
    struct run *whole;

    VEC(struct job_node) nodes;
    VEC(struct job_rank *) ranks;
    VEC(struct job_sweep) sweeps;
    struct map nodes_by_name, ranks_by_number, rows_by_key;
    struct map blamed;
    int64_t rank_count; /* 0 unless every node has reported */
    struct nccl_channels channels;
    const struct observed_line *startup;
    const struct job_row *last_row;
    bool is_loop; /* its one row is the sum of its passes */
    int64_t passes;
    bool is_tampered;
    bool says_why; /* it reports something for which the probe exits 1 */
};

/* job.c: take in what the first line promises, and then the other lines. */
void job_gather(struct probe_job *job);
const struct job_rank *job_rank(const struct probe_job *job, int64_t number);
/* "rank 3 (gpu001, GPU 3)". */
const char *job_rank_text(const struct probe_job *job, int64_t number);
/* Make the latest finding of a run one about that node. */
void job_pin_finding(const struct probe_job *job, struct run *run,
                     const struct job_node *node);

/* placement.c: check that every node and rank is there, once. */
void job_check_placement(struct probe_job *job);

/* trouble.c: the lines `fault`, `wrong_rank` and `skipped`; and wrong data as a whole.
 */
void job_read_fault(struct probe_job *job, const struct observed_line *line);
void job_read_wrong_rank(struct probe_job *job, const struct observed_line *line);
void job_read_skip(struct probe_job *job, const struct observed_line *line);
void job_check_data(struct probe_job *job, struct job_sweep *sweep);

/* network.c: set the facts of the transport, as far as each node bears them out. */
void job_check_network(struct probe_job *job);

/* timeline.c. */
void job_emit_times(const struct probe_job *job, const struct job_row *row);

/* iterations.c: count the slow ones of each row, and report them. */
void job_check_iterations(struct probe_job *job, struct job_sweep *sweep);
