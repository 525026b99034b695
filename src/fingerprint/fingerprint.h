/* SPDX-License-Identifier: Apache-2.0 */
/* What a cluster was like when it was tested: for each node, and for the fabric. */
#pragma once

#include "evidence/package.h"
#include "judge/verdict.h"

enum { BASELINE_VERSION = 1 };

enum trait_kind {
    TRAIT_IDENTITY, /* the serial number of a part */
    TRAIT_VERSION,
    TRAIT_SETTING, /* or a state that a healthy node keeps */
    TRAIT_CABLE,   /* the switch port at the other end */
    TRAIT_COUNTER,
    TRAIT_FIGURE,
};
extern const char *const trait_kind_names[];

/* One metric of one part, under one set of conditions. */
struct trait {
    const char *metric;
    enum trait_kind kind;
    unsigned runs;
    const struct labels *part; /* within its node; in the fabric, the whole place */
    const struct labels *conditions;
    const char *text; /* or NULL, and then a number in the catalogue's unit: */
    double value;
    double noise;     /* of a figure or a counter: one standard deviation */
    const char *with; /* the other node of a path, if only one was tried; or NULL */
};

/* Whether it is a counter of lasting harm, which has no noise though it may be waived.
 */
bool trait_is_scar(const struct trait *trait);

struct node_print {
    const char *name; /* NULL for the fabric */
    VEC(struct trait) traits;
};

struct print_source {
    const char *name, *package, *class; /* the contract's name and class; the path */
    const char *contract_sha256, *journal_sha256, *date;
    enum decision decision;
    bool simulated;
    const char *unaccepted; /* why it is no sound baseline, or NULL */
    bool is_damaged;
    string_list waivers, signers; /* in words */
    stage_set stages;             /* that have results */
};

struct print_gate {
    const char *id, *metric; /* the second may be NULL */
    enum gate_state state;
    enum decision effect;
    string_list nodes; /* that it fails on */
};

struct print_finding {
    enum severity severity;
    const char *text, *part, *stage; /* the last two may be NULL */
};

/* Ready to use when zeroed. All that it points at lives in its pool. */
struct fingerprint {
    struct pool pool;
    struct print_source source;
    VEC(struct node_print *) nodes;
    struct map nodes_by_name;
    struct node_print fabric; /* and whatever else is of many nodes together */
    pair_list terms;          /* of the contract */
    VEC(struct print_gate) gates;
    VEC(struct print_finding) findings;
};

void fingerprint_release(struct fingerprint *print);
/* The node of exactly that name: NULL if there is none; or made if there is none. */
struct node_print *fingerprint_node(const struct fingerprint *print, const char *name);
struct node_print *fingerprint_add_node(struct fingerprint *print, const char *name);
/* Also in another case, or with or without a domain. NULL if none or several fit. */
const struct node_print *fingerprint_find_node(const struct fingerprint *print,
                                               const char *name);

/* Judge a package as of `date`, and take its fingerprint whatever the verdict. */
int fingerprint_package(struct fingerprint *print, struct package *package,
                        int64_t date, struct error *err);

/* From fresh records of one node, whichever host they name. Read them into the sink
 * with the fingerprint's pool, and then finish, which frees the taker. Figures count
 * only from runs that ended well; repeats of one are folded into their median. */
struct taker *taker_create(struct fingerprint *print);
struct sink taker_sink(struct taker *taker, const char *node);
void taker_finish(struct taker *taker);

/* A baseline file. */
void fingerprint_encode(const struct fingerprint *print, struct buffer *out);
int fingerprint_load(struct fingerprint *print, const char *path, struct error *err);
/* Only the source, and one node, named in any case, with or without a domain. If the
 * file has no such node, `print->nodes` stays empty. */
int fingerprint_load_node(struct fingerprint *print, const char *path, const char *node,
                          struct error *err);
json_t *print_source_json(const struct print_source *source);

/* The section `baseline` of a contract. */
void fingerprint_as_section(const struct fingerprint *print, struct buffer *out);
