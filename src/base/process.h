/* SPDX-License-Identifier: Apache-2.0 */
/* Runs one child from an argument vector, within a deadline and an output limit. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"

/* How a child came to an end. */
enum ending {
    ENDING_EXIT,     /* by itself; `code` is its status */
    ENDING_SIGNAL,   /* `code` is the signal */
    ENDING_DEADLINE, /* killed for taking too long */
    ENDING_FLOOD,    /* killed for printing too much */
    ENDING_LOST,     /* it never started, or its node stopped answering */
};
extern const char *const ending_names[];

struct process_request {
    const char *const *argv;        /* NULL-terminated; argv[0] is looked up in PATH */
    const string_list *environment; /* NAME=VALUE entries to add; may be NULL */
    const char *input;              /* for standard input; may be NULL */
    const char *folder;             /* to work in; may be NULL */
    int64_t deadline_ms;
    size_t output_limit;
};

struct process_result {
    enum ending ending;
    int code;
    struct buffer out, err; /* a failure to start is explained in `err` */
};

/* The child leads its own process group, all of which is killed when it ends. One
 * that survives SIGKILL, as in a hung driver call, is abandoned. */
void process_run(const struct process_request *request, struct process_result *result);
/* Only start it. `pipes` get its standard output and error, and never block. Returns
 * its id, or -1 with errno set. */
int process_spawn(const struct process_request *request, int pipes[2]);
void process_result_release(struct process_result *result);

/* "exited with status 3", "passed its deadline", ... */
const char *ending_describe(struct arena *arena, enum ending ending, int code);
/* The path of the running executable. */
const char *process_own_path(struct arena *arena);
