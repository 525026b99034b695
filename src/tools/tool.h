/* SPDX-License-Identifier: Apache-2.0 */
/* The tools whose output we read, each found by content. */
#pragma once

#include "tools/stream.h"
#include "tools/streams.h"

/* The last line of simulated output, which stays with a file that leaves its folder. */
#define SIMULATED_MARK "# shakedown: the output above is simulated"

enum tool_input {
    TOOL_DOCUMENT, /* takes the whole text; only the first that recognises it reads */
    TOOL_LOG,      /* takes lines; one log may hold the output of several */
    TOOL_STREAM,   /* takes the pieces of a streamed task: `gather`, and no `read` */
};

struct tool {
    const char *name;
    const char *summary;
    enum tool_input input;
    bool is_ours; /* a probe: when we have started it, its output holds no other tool's
                   */
    const char *const *yields; /* patterns of its metrics, or NULL for any */
    const char *label;         /* optional: the label `tool` of its results */
    /* Optional: the command that measures its metrics. `ask` is for one that depends
     * on the metric or the labels, and returns NULL where it has none to offer. */
    const char *command;
    const char *(*ask)(struct arena *arena, const char *metric,
                       const struct labels *wanted);
    const char *const *driven; /* patterns for which the node stage runs the program */
    /* The program also exits non-zero when it could not start a test, so a run's own
     * bad status and reason stand, and what it printed instead of a result is quoted.
     */
    bool explains_exit;
    bool is_launched; /* by mpirun or srun: only that complaint is quoted */
    /* Another process reports for this one, so its run is ok however it ends. */
    bool is_bystander;

    /* Looks at the decoded text, prefixes and all. It may be generous: a reader that
     * then finds no run has recognised nothing. */
    bool (*recognise)(const char *text);
    /* Fails only for input that its author must correct. A tool's own failure is a
     * run with that status. */
    int (*read)(struct reading *reading, struct error *err);
    /* Optional: drop what this format is known to leak. Returns whether it did. */
    bool (*redact)(struct buffer *text);

    /* For streams_read(). `opens` knows a line, less its indentation, that only this
     * tool prints: a "name: " before one is pdsh's prefix. */
    bool (*opens)(const char *text);
    /* Optional: texts that a run prints at most once. Where one stands more often than
     * there are runs, some output has been passed over. */
    const char *const *once;
    bool trims; /* it wants no blank lines, and no blanks around the others */
    int (*read_stream)(struct reading *reading, const struct stream *stream,
                       struct error *err);

    const struct gatherer *gather;
};

extern const struct tool *const tool_table[]; /* NULL-terminated */
const struct tool *tool_find(const char *name);
/* Whether one of the patterns, as in `yields`, fits the metric. */
bool tool_lists(const char *const *patterns, const char *metric);
/* The command that gets a metric; NULL if we know none. One that a vendor can run
 * without us comes first if `from_vendor`, and else one of ours. */
const char *tools_ask(struct arena *arena, const char *metric,
                      const struct labels *wanted, bool from_vendor);

/* Read decoded text, which is edited in place. Returns the number of runs: 0 means
 * not recognised. A source that names its tool always yields a run. */
int tools_read(struct pool *pool, const struct source *source, char *text,
               const struct sink *sink, struct error *err);

/* Fails for simulated output that has left its folder. */
int tools_refuse_simulated(const struct source *source, const char *text,
                           struct error *err);

/* Take the secrets out of a file's bytes before they are stored. Without any, the
 * bytes stay as they are; else they become plain UTF-8. Returns whether they changed.
 */
bool tools_redact(struct buffer *bytes, char *const *environment);
