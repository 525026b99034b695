/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/ceiling.h"

#include <string.h>

bool ceiling_busbw(const struct collective *collective,
                   const struct fabric_shape *shape, double *gbyte_s)
{
    if (shape->domains < 2 || shape->ranks < shape->domains ||
        shape->domain_gbyte_s <= 0)
        return false;
    const char *op = collective->name;
    double domains = (double)shape->domains, ranks = (double)shape->ranks;
    double per_domain = ranks / domains, rate = shape->domain_gbyte_s;
    if (!strcmp(op, "all_reduce") || !strcmp(op, "all_gather") ||
        !strcmp(op, "reduce_scatter"))
        /* Each domain must take in the other domains' share of the data. */
        *gbyte_s = rate * domains / (domains - 1) * (ranks - 1) / ranks;
    else if (!strcmp(op, "alltoall"))
        /* Of a rank's n - 1 blocks, n - g leave its domain through its own NIC. */
        *gbyte_s = rate / per_domain * (ranks - 1) / (ranks - per_domain);
    else if (!strcmp(op, "broadcast") || !strcmp(op, "reduce"))
        *gbyte_s = rate;
    else
        return false;
    return true;
}
