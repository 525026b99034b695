/* SPDX-License-Identifier: Apache-2.0 */
/* A keeper is the parent of one process of a job. It relays what that prints, and sees
 * to it that neither it nor any descendant is left when it ends, or when the socket to
 * the supervisor does. It is outside the probe's process group, and takes no signal. */
#pragma once

#include "probes/mail.h"

/* Serves the orders `stop`, `arm`, `disarm` and `roll`. `index` counts on this node. */
_Noreturn void train_keep(struct mail *supervisor, const json_t *order, int position,
                          int index);

/* environment.c. Set this process's variables to those that the rank is to get. */
void train_set_environment(const json_t *order, int position, int index);
/* Have the reference job's NCCL log how it connects. Returns false for another job, and
 * where the site has asked for that log itself. */
bool train_ask_for_nccl_log(const json_t *order);
