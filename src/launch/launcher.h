/* SPDX-License-Identifier: Apache-2.0 */
/* The ways to reach nodes. A launcher only gets a shell script running on them. */
#pragma once

#include "contract/contract.h"
#include "evidence/task.h"

/* Where a campaign runs, and what the user said about it. */
struct site {
    struct arena arena;
    const struct launcher *launcher;
    pair_list options; /* of the command line, by name; a name may repeat */
    /* Names this campaign on the nodes and in the scheduler, the same after a crash:
     * "shakedown-" and hexadecimal digits. */
    const char *tag;
    int64_t patience_ms; /* for a node to answer */
    int64_t budget_ms;   /* for the whole command; 0 for none */
    bool dry_run;        /* say the commands that change something, and run none */
    void (*say)(const char *text);
    pair_list unreachable; /* node -> why, as acquire() finds out */
    void *state;           /* the launcher's own */
};

struct launcher {
    const char *name;
    const char *const *options; /* the names of those that only it takes */
    bool is_here;               /* the agent is this very file, so nothing is copied */
    bool is_shared; /* one process serves many nodes, and its input reaches them all */
    /* With is_shared: the variable that holds a node's name on that node. */
    const char *node_variable;

    /* Optional: the nodes to use when none are named. */
    int (*default_nodes)(struct site *site, string_list *nodes, struct error *err);
    /* Optional: get hold of the nodes (an allocation, pods). It may take long, but
     * gives up once interrupt_requested(). Fails only if no node can be had. */
    int (*acquire)(struct site *site, const string_list *nodes, struct error *err);
    /* Optional: look for nodes that were lost. Returns whether to give all back and
     * acquire anew; else it lists in `unreachable` those that are not worth a try. */
    bool (*needs_anew)(struct site *site, const string_list *lost);
    /* The command that runs `sh -c script` on the nodes (one, unless is_shared) with
     * its standard input and output connected to the command's own. */
    string_list (*command)(struct site *site, const string_list *nodes,
                           const char *script);
    /* Optional: give back all that acquire() took, also after it failed. It may then
     * be called again. */
    void (*release)(struct site *site);
};

string_list launcher_names(struct arena *arena);
const struct launcher *launcher_find(const char *name, struct error *err);
/* Refuse an option that belongs to another launcher. */
int launcher_check_options(const struct site *site, struct error *err);
/* The name of this machine. */
const char *launcher_own_host(struct arena *arena);

string_list site_values(struct site *site, const char *option);
void site_say(struct site *site, const char *format, ...) PRINTF_LIKE(2, 3);
/* Run a client, such as kubectl, on this machine. Returns its standard output, or
 * NULL with its own message as the error. `input` may be NULL. */
const char *site_ask(struct site *site, const string_list *argv, const char *input,
                     int64_t deadline_ms, struct error *err);
