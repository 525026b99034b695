/* SPDX-License-Identifier: Apache-2.0 */
/* Carries out tasks on the simulated cluster, on a virtual clock. It starts no
 * process, opens no socket, and never sleeps. */
#pragma once

#include "evidence/task.h"
#include "sim/cluster.h"

/* The cluster must outlive it. `start_us` is the time of day, since 1970, at which
 * its clock starts. */
struct executor *sim_executor_create(const struct sim_cluster *cluster,
                                     int64_t start_us);
