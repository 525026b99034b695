/* SPDX-License-Identifier: Apache-2.0
 * Seeing a soak through the loss of nodes, and of its controller. */
#pragma once

#include "runner/steps.h"

struct vigil {
    struct stage_vigil told;
    struct runner *runner;
};

/* Names the soak. If it is resumed, waits for the nodes of its last leg. */
int vigil_open(struct vigil *vigil, struct runner *runner);
/* Bring what the driver is told up to date. */
void vigil_update(struct vigil *vigil);
/* Reach those of the nodes that are lost again, for as long as the contract allows.
 * Those that stay away are left out. */
int vigil_await(struct vigil *vigil, const string_list *nodes);
