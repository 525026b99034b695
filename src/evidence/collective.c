/* SPDX-License-Identifier: Apache-2.0 */
#include "evidence/collective.h"

#include <string.h>

#include "base/text.h"

const struct collective collective_table[] = {
    {"all_reduce", BUS_TWICE_SHARED}, {"all_gather", BUS_SHARED},
    {"reduce_scatter", BUS_SHARED},   {"alltoall", BUS_SHARED},
    {"alltoallv", BUS_SHARED},        {"gather", BUS_SHARED},
    {"scatter", BUS_SHARED},          {"sendrecv", BUS_WHOLE},
    {"broadcast", BUS_WHOLE},         {"reduce", BUS_WHOLE},
    {"hypercube", BUS_WHOLE},         {NULL, BUS_WHOLE},
};

enum { LONGEST_NAME = 40 };

/* Keep only the letters, in lower case. */
static void squeeze(const char *name, char out[LONGEST_NAME + 1])
{
    size_t length = 0;
    for (; *name && length < LONGEST_NAME; name++)
        if (char_is_alnum(*name))
            out[length++] = *name;
    out[length] = '\0';
    text_lower(out);
}

const struct collective *collective_find(const char *spelling)
{
    char wanted[LONGEST_NAME + 1], known[LONGEST_NAME + 1];
    squeeze(spelling, wanted);
    char *suffix = strstr(wanted, "perf");
    if (suffix)
        *suffix = '\0';
    for (const struct collective *at = collective_table; at->name; at++) {
        squeeze(at->name, known);
        if (strcmp(known, wanted) == 0)
            return at;
    }
    return NULL;
}

double collective_bus_factor(const struct collective *collective, int64_t ranks)
{
    double shared = (double)(ranks - 1) / (double)ranks;
    if (collective->formula == BUS_WHOLE)
        return 1;
    return collective->formula == BUS_SHARED ? shared : 2 * shared;
}

static bool holds(const struct bus_ratio *ratio, double factor)
{
    return factor >= ratio->low && factor <= ratio->high;
}

static bool fits(const struct bus_ratio *ratio, const struct collective *collective,
                 int64_t ranks)
{
    if (ratio->may_be_unscaled && holds(ratio, 1) &&
        !strcmp(collective->name, "all_gather"))
        return true;
    if (ranks > 0 || collective->formula == BUS_WHOLE)
        return holds(ratio, collective_bus_factor(collective, ranks > 0 ? ranks : 1));
    /* The factor rises with the ranks: try the counts around the lower bound. */
    double share = ratio->low / (collective->formula == BUS_SHARED ? 1 : 2);
    if (share >= 1 - 1e-9)
        return false;
    int64_t near = share > 0 ? (int64_t)(1 / (1 - share)) : 1;
    return holds(ratio, collective_bus_factor(collective, near)) ||
           holds(ratio, collective_bus_factor(collective, near + 1));
}

bool bus_ratio_fits(const struct bus_ratio *ratio, const char *op, int64_t ranks)
{
    if (!ratio->known)
        return true;
    for (const struct collective *at = collective_table; at->name; at++)
        if ((!op || strcmp(op, at->name) == 0) && fits(ratio, at, ranks))
            return true;
    return false;
}
