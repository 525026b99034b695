/* SPDX-License-Identifier: Apache-2.0 */
/* What we run on a node. A probe prints observations, and judges nothing. */
#pragma once

#include <stdio.h>

#include "base/json.h"

struct probe {
    const char *name;
    const char *summary;
    const char *tool; /* the reader of its output */
    /* Runs in a child of its own, since a sick GPU hangs the calls made to it.
     * `root` stands for / in every path that it reads. */
    void (*capture)(FILE *out, const char *root);
};

extern const struct probe *const probe_table[]; /* NULL-terminated */
const struct probe *probe_find(const char *name, struct error *err);

/* Print one observation at once, so that it survives a hang. Releases it. */
void probe_print(FILE *out, json_t *observation);
/* Ask NVML about the driver and each GPU. */
void probe_nvml(FILE *out);
