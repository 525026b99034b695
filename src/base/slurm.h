/* SPDX-License-Identifier: Apache-2.0 */
/* How to run one of Slurm's clients. */
#pragma once

/* These variables would filter or cut what the clients list, or make them ask a
 * question. */
#define SLURM_UNSET_FILTERS                                                            \
    "unset SINFO_PARTITION SQUEUE_ACCOUNT SQUEUE_LICENSES SQUEUE_NAMES "               \
    "SQUEUE_PARTITION SQUEUE_QOS SQUEUE_STATES SQUEUE_USERS SCANCEL_ACCOUNT "          \
    "SCANCEL_INTERACTIVE SCANCEL_NAME SCANCEL_PARTITION SCANCEL_QOS SCANCEL_STATE "    \
    "SCANCEL_USER SCANCEL_WCKEY SLURM_TOPO_LEN; "

/* For `sh -c`, with the client's words after it. */
#define SLURM_UNFILTERED SLURM_UNSET_FILTERS "exec \"$0\" \"$@\""
