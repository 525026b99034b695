/* SPDX-License-Identifier: Apache-2.0 */
/* One pass condition. */
#pragma once

#include "base/units.h"
#include "evidence/catalogue.h"

enum term_kind { TERM_VALUES, TERM_RANGE, TERM_LARGEST, TERM_SMALLEST };

/* One key of `where`. */
struct term {
    const char *key;
    enum term_kind kind;
    string_list values; /* normalized */
    bool any;           /* one of the values is enough; else each needs a result */
    double low, high;
    bool is_default; /* ours, not the contract's: it lets an absent label through */
    bool all_ranks;
};
typedef VEC(struct term) term_list;

enum each { EACH_NODE = 1, EACH_GPU = 2, EACH_PORT = 4, EACH_PAIR = 8 };
extern const char *const each_names[]; /* by bit */

extern const char *const transport_names[];

enum reference_kind {
    OF_NOTHING,
    OF_FIGURE,
    OF_FLEET_MEDIAN,
    OF_BASELINE,
    OF_CEILING,
    OF_GATE
};

enum repeat_rule { RULE_EVERY, RULE_MEDIAN, RULE_MEAN, RULE_SOME };

enum spread_statistic {
    SPREAD_MEDIAN_DISTANCE, /* largest distance from the median, over the median */
    SPREAD_DEVIATION,       /* sample deviation over mean */
};
extern const char *const statistic_names[], *const statistic_meanings[];

enum spread_across { ACROSS_ALL, ACROSS_PLACES, ACROSS_REPEATS };
extern const char *const across_names[];

enum gate_purpose {
    GATE_JUDGES,
    GATE_STATEMENT,     /* passes on a person's attestation */
    GATE_FIGURE,        /* only shows a figure */
    GATE_CONFIGURATION, /* tells whether the baseline is comparable */
    GATE_WRONG_DATA,    /* built in; shown only if it does not pass */
};

/* What `equals` or `one_of` allows. */
struct expected {
    const char *text;
    bool is_number;
    struct quantity quantity;
};

/* A quantity is absent when its unit is NULL. */
struct gate {
    const char *id;
    enum gate_purpose purpose;
    const char *defined_by; /* "contract", "profile NAME", ... */
    const char *file;
    unsigned line;

    const char *metric; /* may end in * */
    term_list where;
    unsigned each;

    struct quantity min, max; /* percentages, if `of` is given */
    enum reference_kind of;
    struct quantity of_figure;
    const char *of_gate;
    struct quantity uncertainty; /* counts against the measurement */
    VEC(struct expected) allowed;
    const char *pattern; /* `matches`, with * and ? */
    int enough;          /* of a node's places that must meet the limit; 0 for all */
    bool of_rails;       /* `enough: rails`: a port counts once, however often seen */
    bool growth;         /* the limit is on how much a counter rose */
    bool same;
    string_list except; /* patterns of metrics that the gate passes over */
    bool has_spread;
    double spread_percent;
    enum spread_statistic statistic;
    enum spread_across across;
    string_list by; /* places that `same` and `spread` keep apart */
    const char *transport;

    int repeat_count, repeat_passes;
    enum repeat_rule rule;
    int retests;

    bool critical, attestable;
    bool optional; /* what could not be measured does not hold the verdict */
    enum gate_class class;
    stage_set stages;     /* those that it may belong to; 0 for none in particular */
    const char *workload; /* applies only to this kind */
    const char *owner, *source, *statement;
};

/* With a repeat count of one, critical. */
struct gate gate_new(const char *id, const char *metric, const char *defined_by);
const struct term *gate_term(const struct gate *gate, const char *key);
/* As a gate's metric: all that healthy nodes have in common. */
#define GATE_DRIFT_METRIC "configuration"
bool gate_is_drift(const struct gate *gate);
/* Whether it is about that metric. */
bool gate_takes(const struct gate *gate, const char *metric);
/* Whether each measurement is held against a limit or a set of values. */
bool gate_tests_values(const struct gate *gate);
bool gate_has_limit(const struct gate *gate);
/* A profile's optional gate on collectives. It meets logs that were made for other
 * gates, so one that lacks a label, its transport, repeats or a reference holds
 * nothing. */
bool gate_is_extra(const struct gate *gate);
/* Add the defaults of its metric: the out-of-place column; one way, largest size. */
void gate_add_defaults(struct arena *arena, struct gate *gate);

/* In words: "op=all_reduce size=4 GiB"; "at least 90% of the fleet median"; all of it.
 */
const char *term_describe(struct arena *arena, const struct term *term);
const char *gate_describe_where(struct arena *arena, const struct gate *gate);
const char *gate_describe_limit(struct arena *arena, const struct gate *gate);
const char *gate_describe_repeats(struct arena *arena, const struct gate *gate);
const char *gate_describe(struct arena *arena, const struct gate *gate);
