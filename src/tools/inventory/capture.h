/* SPDX-License-Identifier: Apache-2.0 */
/* What the two halves of the inventory's reader share. */
#pragma once

#include "tools/reading.h"

struct inventory {
    struct reading *reading;
    struct run *run;
    unsigned line;
    struct map port_states;
    int64_t active_ports, pci_gpus;
    int64_t gpus_listed, gpus_answering; /* -1 until NVML has counted them */
    bool saw_pci, saw_nvml;
};

/* One observation of a file, or of NVML. */
void inventory_read_file(struct inventory *inventory, const char *path,
                         const json_t *observation);
void inventory_read_nvml(struct inventory *inventory, const char *key,
                         const json_t *observation);
/* The counts, which are known only of a whole capture. */
void inventory_count_gpus(struct inventory *inventory);

/* NVML's reasons that mean a fault: hardware slowdown, heat in software and in
 * hardware, and the power brake. Idling and the power cap are healthy. */
enum { SLOWDOWN_REASONS = 0x08 | 0x20 | 0x40 | 0x80 };
