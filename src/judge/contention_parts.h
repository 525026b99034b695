/* SPDX-License-Identifier: Apache-2.0
 * What the files that pair the runs of the stage `contention` share. */
#pragma once

#include <math.h>

#include "base/text.h"
#include "judge/contention.h"
#include "judge/tally.h"

struct kept_records {
    VEC(struct record) records;
};

/* A node's clock less the controller's, and the most that this can be wrong by; in
 * seconds, and NAN if the journal does not tell. */
struct clock_error {
    double offset, doubt;
};

/* contention_timeline.c: fill in the occasions and the switches. */
void contention_gather(struct judge *judge);
struct clock_error contention_clock(const struct occasion *occasion, const char *node);

/* contention_overlap.c: why the load cannot be said to have moved data on every node
 * throughout the timed part, or NULL; and the rate of all nodes in that part, or NAN.
 */
const char *contention_load_gap(struct judge *judge, const struct occasion *occasion);
double contention_load_rate(const struct occasion *occasion, enum storage_path path);
double contention_compute_rate(const struct occasion *occasion);

/* contention_hint.c: for a pairing that has its figures. */
void contention_hint(struct judge *judge, struct twinning *pairing);
