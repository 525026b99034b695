/* SPDX-License-Identifier: Apache-2.0 */
/* The most that a fabric can carry. A ceiling is not an expectation. */
#pragma once

#include "evidence/collective.h"

struct fabric_shape {
    int64_t domains;       /* NVLink domains that take part */
    int64_t ranks;         /* in all of them */
    double domain_gbyte_s; /* one domain's NICs together, one way */
};

/* Bus bandwidth in GB/s, without reduction in the switches. Returns false where the
 * fabric is not the bound: inside one domain, or for a collective with no formula. */
bool ceiling_busbw(const struct collective *collective,
                   const struct fabric_shape *shape, double *gbyte_s);
