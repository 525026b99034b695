/* SPDX-License-Identifier: Apache-2.0 */
/* The contract under which the simulated cluster was bought. */
#pragma once

#include "contract/contract.h"
#include "sim/cluster.h"

/* It says what should be there, whatever faults are planted. `heading` becomes its
 * first comment. */
struct contract *sim_contract(const struct sim_cluster *cluster, stage_set stages,
                              const char *heading, struct error *err);
