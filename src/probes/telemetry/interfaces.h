/* SPDX-License-Identifier: Apache-2.0 */
/* One look at the network interfaces. */
#pragma once

#include "probes/telemetry/sampler.h"

struct interface {
    const char *name;
    int index; /* 0 if it was read from sysfs */
    bool is_loopback, has_device, has_route;
    int64_t values[P_COLUMNS]; /* data in bytes */
};
typedef VEC(struct interface) interface_list;

/* netlink.c. Those of this process's own namespace, which sysfs need not show. Returns
 * false if the kernel does not tell. */
bool interfaces_ask_kernel(struct arena *arena, interface_list *list);

/* interfaces.c. From the kernel; or from sysfs, with a root. */
interface_list interfaces_list(struct capture *capture);
struct interface interface_from_sysfs(struct capture *capture, const char *name);
/* Add its rate and its pause frames, which cost more to learn. */
void interface_ask_driver(struct arena *arena, struct interface *interface);

/* What both sources count. Any may be UNKNOWN. */
struct interface_counts {
    int64_t rx_bytes, tx_bytes, rx_errors, tx_errors, rx_crc_errors, rx_missed_errors,
        tx_dropped, carrier_down_count, carrier_changes;
};
void interface_count(struct interface *interface,
                     const struct interface_counts *counts);

/* rdma.c. Fill in a row from a port's folder in sysfs. Returns a bit for each column
 * that is stuck at its counter's top. */
unsigned rdma_port_read(struct capture *capture, const char *folder, int64_t *values);
