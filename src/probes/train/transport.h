/* SPDX-License-Identifier: Apache-2.0 */
/* Picks the few lines of one process's NCCL log that show its transport. */
#pragma once

#include <stdbool.h>

enum { TRAIN_TRANSPORT_TRAITS = 9 };

/* Ready to use when zeroed. */
struct train_transport {
    bool is_seen[1 << TRAIN_TRANSPORT_TRAITS];
};

/* Whether the line tells of the transport, and something that no earlier one did. */
bool train_transport_is_news(struct train_transport *transport, const char *line);
