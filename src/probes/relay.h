/* SPDX-License-Identifier: Apache-2.0
 * A member whose work is done by a child, its crew. It passes messages between that and
 * the leader, says `gone` if the crew ends, and has done well once it was told `bye`.
 */
#pragma once

#include "probes/mail.h"
#include "probes/probe.h"

struct relay_plan {
    const char *tool; /* for its first line */
    int version, position;
    /* Returns as mail_fork() does in the parent. */
    int (*start_crew)(int position, struct mail *crew);
    int silence_ms; /* optional: end if the leader's machine takes nothing for so long
                     */
};

bool relay_follow(FILE *out, const struct probe_request *request,
                  const struct relay_plan *plan);
