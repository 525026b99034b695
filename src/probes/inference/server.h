/* SPDX-License-Identifier: Apache-2.0
 * Takes the server's own account: its metrics around the traffic, and then its log. */
#pragma once

#include "probes/inference/job.h"
#include "probes/inference/outlet.h"

/* All calls come from one thread. Those that wait are for when it does not send. */
struct server_watch;

/* Before the warm-up; it waits. */
struct server_watch *server_watch_open(const struct inference_job *job,
                                       const char *nonce, struct outlet *outlet);
/* Any line of the engine. */
void server_watch_note(struct server_watch *watch, const json_t *line);
/* After the warm-up, and before the start is chosen; it waits. */
void server_watch_before(struct server_watch *watch);
/* After the `start` line. In a drill, threads now look every two seconds. */
void server_watch_start(struct server_watch *watch, int64_t start_us);
/* When each request is over; it waits. */
void server_watch_after(struct server_watch *watch);
/* Before the last line. */
void server_watch_close(struct server_watch *watch);
