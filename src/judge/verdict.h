/* SPDX-License-Identifier: Apache-2.0 */
/* The outcome of judging: what every report is made from. */
#pragma once

#include "analysis/locate_inquiry.h"
#include "contract/contract.h"
#include "evidence/campaign.h"

/* In rising rank: reject outranks hold, which outranks conditional. */
enum decision { DECISION_ACCEPT, DECISION_CONDITIONAL, DECISION_HOLD, DECISION_REJECT };
extern const char *const decision_names[];

enum gate_state { STATE_PASS, STATE_FAIL, STATE_WAIVED, STATE_NOT_TESTED };
extern const char *const state_names[];

/* How many entries of one list a gate keeps. Its counts are always whole. */
enum { KEPT_FAILURES = 20000, KEPT_MISSING = 200000, KEPT_HOLDS = 200 };

/* A value as it is shown: `text` always, and `number` if it is one. */
struct figure {
    const char *text;
    bool is_number;
    double number;
};

/* What a failure in training is laid to. It decides no gate. */
struct likely_cause {
    const char *layer;
    const char *node;                 /* NULL if it is no one node's */
    const string_list *hosts;         /* of the job */
    const char *phrase, *text, *next; /* the first and the last may be NULL */
};

/* One result held against its limit. */
struct observation {
    const char *metric;
    const struct labels *labels; /* all that are known */
    const struct labels *where;  /* those that say where and how */
    const struct labels *asserted;
    struct figure value, limit;
    const char *limit_in_unit; /* for JSON, where limit.text may use another unit */
    const char *unit;
    const char *cause;   /* more on what happened; may be NULL */
    VEC(double) repeats; /* the runs behind a value, if several */
    enum origin origin;
    const char *file; /* NULL if no one line holds it */
    unsigned line;
    const struct waiver *waiver;
    const struct training_job *job;    /* that it is of; may be NULL */
    const struct likely_cause *likely; /* may be NULL */
};
/* The hosts that a failure tells against. With one, it is that node's own. */
string_list observation_hosts(struct arena *arena, const struct observation *failure);

/* A reason that keeps a gate from passing, with the first place that showed it. */
struct hold {
    const char *reason;
    string_list nodes;
    const char *file;
    unsigned line;
    size_t count;
};

/* A setting on which nodes do not agree, with each other or with the contract. */
struct side {
    const char *value;
    string_list nodes;
};
struct difference {
    const char *metric;
    string_list parts;      /* "gpu=3", for each that differs in this way */
    VEC(struct side) sides; /* the largest first */
    const char *text;       /* "61 nodes have X; gpu[007,019-020] have Y" */
    const char *file;       /* of a result of the smallest side */
    unsigned line;
};

struct gate_result {
    const struct gate *gate;
    enum gate_state state;
    enum decision effect; /* on the verdict */
    size_t judged;        /* results that counted */
    unsigned origins;     /* a bit for each origin among them */
    bool has_worst;
    struct observation worst; /* nearest to its limit, or furthest past it */

    VEC(struct observation) failures;
    size_t failure_count;
    VEC(struct difference) differences;
    string_list missing; /* members of the cluster with no result */
    size_t missing_count;
    string_list missing_nodes;
    VEC(struct hold *) holds;
    VEC(struct observation) superseded; /* misses that a repair or a retest replaced */
    string_list remarks;

    VEC(const struct waiver *) waivers; /* those that cover a failure */
    const struct note *attestation;     /* that the state rests on */
    const char *owner, *next;           /* who answers for it; the command to run */
};

enum file_use { FILE_USED, FILE_UNUSED, FILE_DUPLICATE, FILE_UNRECOGNISED };
extern const char *const file_use_names[];

struct file_report {
    const char *path;
    enum file_use use;
    const struct labels *asserted; /* may be NULL */
};

struct amendment {
    const char *time; /* NULL if it was never recorded */
    const char *by, *reason, *from_sha256, *to_sha256;
    string_list changes;
};

/* A likely cause, drawn from the pattern of failures. It proves nothing. */
struct hint {
    enum stage stage;
    string_list nodes; /* none for the whole cluster */
    const char *text, *next;
};

struct verdict {
    enum decision decision;
    const struct contract *contract;
    const char *contract_sha256;
    const struct campaign *campaign; /* NULL for loose files */
    int64_t date;
    bool simulated;
    const char
        *baseline; /* names the software and settings that were tested; may be NULL */

    VEC(struct gate_result *) gates;
    VEC(struct gate_result *) figures; /* reported, not judged */
    stage_set gaps;                    /* what a production claim would also need */
    string_list spared;                /* nodes that the spares stand in for */
    string_list troubled;       /* nodes with a failure or a finding of their own */
    struct diagnosis diagnosis; /* the parts behind slow paths; it decides nothing */
    VEC(struct hint) hints;
    stage_set
        widespread; /* where so much fails alike that wider tests would add nothing */
    VEC(struct finding) findings;
    waiver_list waivers; /* all that were given, whether or not they cover anything */
    VEC(struct amendment) amendments;
    VEC(struct file_report *) files;
};

/* The verdict as if only the gates of these stages, and those that guard the
 * evidence, existed. */
enum decision verdict_for_stages(const struct verdict *verdict, stage_set stages);
/* Whether it is a gate of that stage whose failure would taint later results. */
bool gate_result_taints(const struct gate_result *result, enum stage stage);
