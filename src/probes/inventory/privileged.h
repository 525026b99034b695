/* SPDX-License-Identifier: Apache-2.0 */
/* What `--sudo` runs on a node. */
#pragma once

#include <stdint.h>

#define PSTORE "/sys/fs/pstore"
#define PSTORE_ARCHIVE "/var/lib/systemd/pstore"

/* Those for a node that has come back. The inventory's stand before them. */
enum privileged_command {
    PRIVILEGED_OLD_JOURNAL = 7,
    PRIVILEGED_PSTORE,
    PRIVILEGED_BMC_EVENTS,
    PRIVILEGED_BMC_TIME,
};

/* Each as it follows `sudo -n`, with DEVICE for every mlx5 RDMA device in turn, or
 * with PORT for every port that has no counters in sysfs; BOOT is a boot id. All only
 * read, and reach nothing beyond the node. NULL-terminated. */
extern const char *const privileged_commands[];

struct capture;
/* The output of one, which runs as this user without `sudo`. Else NULL, and the
 * problem. */
char *privileged_run(struct capture *capture, enum privileged_command command,
                     const char *boot_id, int64_t end_us, const char **problem);
