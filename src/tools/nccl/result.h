/* SPDX-License-Identifier: Apache-2.0 */
/* One run of nccl-tests, as its table and its JSON both describe it. */
#pragma once

#include "tools/nccl/channels.h"

/* A figure, and half a unit of its last printed digit. */
struct printed {
    double value, slack;
};
bool printed_parse(const char *text, struct printed *out);
/* Narrow a table's ratio of busbw to algbw by one row. Returns false if no ratio
 * fits all rows so far. */
bool bus_ratio_narrow(struct bus_ratio *ratio, struct printed algbw,
                      struct printed busbw);

struct nccl_half {
    bool present, checked;
    struct printed time_us, algbw, busbw;
    double wrong; /* a count; in the old layout, the largest difference */
};

struct nccl_row {
    unsigned line;
    int64_t size;
    const char *datatype, *redop;
    struct nccl_half halves[2]; /* out of place, in place */
};

struct nccl_rank {
    int64_t rank, group, pid;
    const char *host, *gpu, *model;
};

/* Numbers that were not printed are -1. Strings live in the reading's scratch. */
struct nccl_result {
    struct run *run;
    const char *program, *tool_version, *host;
    int64_t ranks_per_process, min_bytes, max_bytes, step_factor, step_bytes;
    int64_t ranks; /* when the list is of processes, not ranks */
    bool old_layout, cpu_time;
    VEC(struct nccl_rank) listed;
    VEC(struct nccl_row) rows;
    struct nccl_channels channels;
    int64_t out_of_bounds;
    unsigned footer_line, last_line;
};

extern const char *const collective_yields[];

void nccl_result_init(struct reading *reading, struct nccl_result *result,
                      unsigned line);
/* "2.28.3" from 22803. */
const char *nccl_version_text(struct arena *arena, int64_t code);
/* Check that the run is whole and adds up, and hand it over. */
int nccl_result_finish(struct reading *reading, struct nccl_result *result,
                       struct error *err);
/* The "error" that a finished run prints is NCCL's last warning, however harmless. */
void nccl_result_warn(struct reading *reading, struct nccl_result *result,
                      unsigned line, const char *text);
