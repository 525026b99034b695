/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/probe.h"

#include <string.h>

#include "base/text.h"

extern const struct probe probe_node, probe_tcp;

const struct probe *const probe_table[] = {&probe_node, &probe_tcp, NULL};

const struct probe *probe_find(const char *name, struct error *err)
{
    struct nearest nearest = {.word = name};
    for (const struct probe *const *probe = probe_table; *probe; probe++) {
        if (strcmp((*probe)->name, name) == 0)
            return *probe;
        nearest_offer(&nearest, (*probe)->name);
    }
    error_format(err, "unknown probe '%s'; the nearest is '%s'", name, nearest.best);
    return NULL;
}

void probe_print(FILE *out, json_t *observation)
{
    json_print(out, observation);
    fflush(out);
}
