/* SPDX-License-Identifier: Apache-2.0
 * What a lone client and a leader share: the signals that end a run, and its own lines.
 */
#pragma once

#include "probes/inference/engine.h"

/* Blocks them, and returns a descriptor for `stop_fd`. */
int conduct_catch_signals(struct error *err);
enum conduct_wish { WISH_NONE, WISH_LIMIT, WISH_HALT };
/* SIGTERM is how a drill's traffic ends, and may come more than once. */
enum conduct_wish conduct_take_signal(const struct engine_setup *setup,
                                      bool has_started);

/* The start lies that far ahead. */
json_t *conduct_start(int64_t lead_us);
/* Its `requests` are those that are due by that time from the start. */
json_t *conduct_stop(const struct engine_setup *setup, int64_t time_us);
/* `client` is -1 for a leader's own. */
json_t *conduct_trouble(int client, const char *text);
/* A run that was halted has none. */
json_t *conduct_end(enum engine_end end);
