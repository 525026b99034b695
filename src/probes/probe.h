/* SPDX-License-Identifier: Apache-2.0 */
/* What we run on a node. A probe prints observations, and judges nothing. */
#pragma once

#include <stdio.h>

#include "contract/contract.h"

/* What the command line asks of a probe. What it does not state is NULL or 0. */
struct probe_request {
    const char *root; /* stands for / in every path that is read */
    bool sudo;        /* run the commands that need root */
    bool only_gpus;
    bool serve; /* wait for a peer, which measures and has the results */
    const char *bind, *connect, *peer;
    int64_t duration_ms, wait_ms;
    pair_list options; /* all that were given, for a probe that reads its own */
    const char *datatype;
    double abort_celsius, abort_watts;
    bool unchecked;
    bool is_beside; /* other work, which waits for `ready` and then stops it */
    bool flips;     /* a bit, to show that the probe finds it */
    int64_t flip_gpu, flip_bit;
};

struct probe {
    const char *name;
    const char *summary;
    const char *tool;        /* the reader of its output */
    const char *client_tool; /* the reader with --connect, if it is another */
    bool keeps_own_time;     /* it ends a hang itself, and may rightly run for long */
    bool holds; /* a run that settles nothing exits as a hold, not as a fault */
    const char *const *options; /* the names of those that only it takes */
    /* Optional: refuse a request that makes no sense. */
    int (*check)(const struct probe_request *request, struct error *err);
    /* Runs in a child of its own, since a sick GPU hangs the calls made to it.
     * Returns whether it got to its end; if not, its observations say why. */
    bool (*capture)(FILE *out, const struct probe_request *request);
};

extern const struct probe *const probe_table[]; /* NULL-terminated */
const struct probe *probe_find(const char *name, struct error *err);

/* The observation that each probe begins with, which says where and when it ran. */
json_t *probe_first_line(const char *name, int version);
/* Print one observation at once, so that it survives a hang. Releases it. */
void probe_print(FILE *out, json_t *observation);

/* What a --job file holds, for the caller to release. */
json_t *probe_load_job(const char *file, struct error *err);

bool probe_has_option(const struct probe_request *request, const char *name);
/* Leaves `value` alone if the flag (with its dashes) is absent. */
int probe_read_option(const struct probe_request *request, const char *flag,
                      int64_t least, int64_t most, int64_t *value, struct error *err);
