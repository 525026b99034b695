/* SPDX-License-Identifier: Apache-2.0 */
/* The JSON lines that our own probes print, gathered into one list for each run. */
#pragma once

#include "tools/reading.h"

struct observed_line {
    const json_t *json;
    unsigned line;
};

struct observed {
    struct run *run; /* new, with its node; incomplete if a line is garbled */
    const json_t *first;
    int version;
    VEC(struct observed_line) lines; /* between the first and the end */
    unsigned last_line;
    bool has_end;
    struct arena arena; /* released, like the lines, when the run has been read */
    void *state;        /* the reader's own; NULL at first */
};

/* How the output of a probe begins. */
#define OBSERVED_MARK(probe) "{\"shakedown\": \"" probe "\""

/* Call `read` for each run of the probe in a log, in which pdsh or srun may have
 * interleaved several. It opens and closes the run. */
int observed_read(struct reading *reading, const char *probe, int newest_version,
                  int (*read)(struct reading *reading, struct observed *observed,
                              struct error *err),
                  struct error *err);
/* The same for output that is too long to keep: `take` sees each line after the first,
 * the end too, and `lines` stays empty. */
int observed_follow(struct reading *reading, const char *probe, int newest_version,
                    void (*take)(struct observed *observed, struct observed_line line),
                    int (*read)(struct reading *reading, struct observed *observed,
                                struct error *err),
                    struct error *err);
/* For a member whose leader reports for it. */
bool observed_recognise_nothing(const char *text);
int observed_read_nothing(struct reading *reading, struct error *err);

/* The `struct tool` of such a member. */
#define OBSERVED_MEMBER_READ_BY(probe, recognise_, read_)                              \
    {                                                                                  \
        .name = probe "-member",                                                       \
        .summary = "shakedown probe " probe " --raw --connect", .input = TOOL_LOG,     \
        .is_ours = true, .yields = (const char *const[]){NULL}, .is_bystander = true,  \
        .recognise = (recognise_), .read = (read_)                                     \
    }
#define OBSERVED_MEMBER(probe)                                                         \
    OBSERVED_MEMBER_READ_BY(probe, observed_recognise_nothing, observed_read_nothing)
