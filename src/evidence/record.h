/* SPDX-License-Identifier: Apache-2.0 */
/* The one shape that every reader yields: runs, and their records. */
#pragma once

#include "base/units.h"
#include "evidence/collective.h"
#include "evidence/labels.h"

enum origin {
    ORIGIN_MEASURED, /* by us, on the node */
    ORIGIN_IMPORTED, /* from someone's file */
    ORIGIN_ATTESTED, /* a person's statement */
    ORIGIN_CALCULATED,
    ORIGIN_SIMULATED,
};
extern const char *const origin_names[];

enum value_kind { VALUE_NUMBER, VALUE_TEXT, VALUE_UNAVAILABLE };

/* Strings and labels are interned in the pool of the reading. */
struct record {
    const char *metric;
    enum value_kind kind;
    double number;           /* in the catalogue's unit, if it has the metric */
    const struct unit *unit; /* of a number */
    const char *text; /* a text; why it is unavailable; or a bare number as written */
    const struct labels *labels; /* its own; the run's facts count too */
    unsigned line;               /* in the run's file */
    int64_t from_us, until_us;   /* the interval watched, for a count of events */
};

enum run_status {
    RUN_OK,
    RUN_INCOMPLETE, /* cut short, or no work was done */
    RUN_FAILED,     /* it reports an error, wrong data or a failed test */
};
extern const char *const run_status_names[];

enum severity { SEVERITY_P1, SEVERITY_P2, SEVERITY_P3 };
extern const char *const severity_names[];

/* The text of a finding that matters only where the contract expects GPUs. */
#define FINDING_NO_GPU "this machine shows no NVIDIA GPU"

/* Something that a person should look at, whether or not a gate covers it. */
struct finding {
    enum severity severity;
    const char *part; /* what it is about; may be NULL */
    const char *text;
    const char *next; /* the command to run; may be NULL */
    const char *file;
    unsigned line;
    const char *id, *assignee; /* of one that a person recorded */
    const char *symptom;       /* a reader's word for it, for hints; may be NULL */
};

/* One execution of one tool. */
struct run {
    const char *format, *file;
    unsigned line;
    enum origin origin;
    enum run_status status;
    const char *reason; /* for a status other than ok */
    unsigned reason_line;

    const struct labels *facts;    /* labels of all its records */
    const struct labels *asserted; /* those facts that a person supplied */
    const char *const *yields;     /* patterns of what it set out to measure, or NULL */
    const char *hidden; /* a label that it lacks, and that has no safe default */

    bool may_be_wider; /* it ends in its list of ranks, so there may have been more */
    bool is_table;     /* each record is a repeat of its own */
    bool is_reference; /* a result to compare with, not one to judge */
    struct bus_ratio ratio;
    VEC(struct finding) findings;

    /* Runs with the same content are copies, and count once. */
    uint64_t content;
    uint64_t attempt_mark; /* the part of it that sets an attempt of ours apart */
    /* Runs with the same nonzero identity and different views are one execution
     * seen twice: a client and its server, a table and its JSON. */
    uint64_t identity;
    const char *view;
    string_list processes; /* "host:pid", to pair a run with its debug output */

    int64_t sequence; /* its place in the journal; 0 for a loose file */
    size_t record_count;
};

/* Receives a run's records, then the run. Its facts are final before the first
 * record and its status at the end. Runs outlive the reading; records do not. */
struct sink {
    void (*record)(void *context, const struct run *run, const struct record *record);
    void (*end)(void *context, const struct run *run);
    void *context;
};

/* Make the status worse, keeping the first reason given for the worst one. */
void run_mark(struct run *run, enum run_status status, unsigned line,
              const char *reason);
/* Whether the run set out to measure something that fits the pattern. */
bool run_yields(const struct run *run, const char *pattern);
/* The value with its unit, for people. */
const char *record_describe(struct arena *arena, const struct record *record);
