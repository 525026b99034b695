/* SPDX-License-Identifier: Apache-2.0 */
/* One process that the agent runs for the controller. */
#pragma once

#include <poll.h>
#include <sys/types.h>

#include "base/process.h"
#include "evidence/wire.h"

struct child {
    struct child *next;
    struct arena arena;
    int64_t id;
    const char *folder;
    string_list environment, cleanup;
    pid_t pid;
    int pipes[2]; /* its standard output and error; -1 once closed */
    int64_t deadline_us, kill_at_us, give_up_us;
    size_t output, output_limit;
    enum ending ending;
    int code;
    bool ended_by_us, cleaning;
    bool is_streamed;
};

/* Start what a "start" message asks for. One that cannot start ends at once. */
struct child *child_start(const json_t *message);
/* Ask it to end, and kill it if it does not. */
void child_stop(struct child *child, int64_t grace_us);
/* Pass on its output, hold it to its limits, and report its end. Returns false once
 * it and its cleanup are over; it is then freed. */
bool child_tend(struct child *child, struct link *link);
