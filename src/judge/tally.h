/* SPDX-License-Identifier: Apache-2.0 */
/* What the parts of the judge share. Not for use outside this folder. */
#pragma once

#include "judge/judge.h"

/* Where something was measured, with hosts under the contract's names. */
struct place {
    const struct labels *labels;
    string_list hosts;
    bool foreign; /* it names a host that is not in the cluster */
};

/* A record's labels and its run's facts together, split by role. */
struct view {
    const struct labels *all, *conditions;
    const struct place *place;
    const struct quantity
        *uncertainty; /* measured with it, or NULL; no unit if garbled */
};

struct run_state {
    const struct run *run;
    size_t index;
    const struct run_state *execution; /* itself, or the first view of the same run */
    const char *transport;             /* its own, or shown by its debug output */
    unsigned failed_row;               /* the line of one that no gate takes; else 0 */
    const char *settings;              /* NCCL's; the same */
    bool used, copy;
    bool is_set_aside;               /* no gate draws on its status */
    struct inference_run *inference; /* where the contract has that section; or NULL */
    struct training_job *job;        /* that it is, or is derived from; or NULL */
    struct kept_records *timed;      /* for the stage `contention`; or NULL */

    /* For hints: how it stood against limits, and its figure at its largest size. */
    bool has_met, has_missed;
    double share_of_floor, top_busbw;
    int64_t top_size;
};

/* What a sample is good for, once the gate has screened it. */
enum use {
    USE_COUNTS,
    USE_UNSURE, /* it may belong to the gate: a miss holds, and a pass proves nothing */
    USE_SHOWN,  /* its run is not whole, or it went over the wrong transport */
    USE_STALE,  /* from before a repair or a new baseline */
    USE_DROPPED,
};

struct sample {
    double number; /* in its group's unit */
    const char *text;
    const struct view *view;
    struct run_state *run;
    uint32_t line, order;
    uint8_t kind, use;
    bool has_odd_unit : 1; /* it was measured, and is unavailable only for that */
    /* Once its place is judged: whether it is one of the runs that decided, whether it
     * is the worst of them, and what the repeat rule made of them. */
    bool decided : 1, is_worst : 1, place_fails : 1, lacks_repeats : 1;
};

/* The samples of one metric under one set of conditions. */
struct group {
    const char *metric;
    const struct metric_info *info; /* NULL for a site's metric */
    const struct labels *conditions;
    const struct unit *unit;    /* NULL while it has no number */
    VEC(struct sample) samples; /* sorted by place when screened */
    size_t counted;
};

/* A metric keeps its unwaivable class under a gate whose pattern takes in others too.
 */
static inline bool metric_is_strict(const struct metric_info *info)
{
    return info && !class_is_waivable(info->class);
}

/* A repair or a new baseline: what was measured before it is stale. */
struct change {
    int64_t sequence;
    string_list nodes; /* none means all */
    stage_set stages;
    const char *what;
};

/* Everything that one gate has gathered. */
struct tally {
    const struct gate *gate;
    struct gate_result *result;
    VEC(struct group *) groups, references;
    struct map groups_by_key, holds_by_reason;
    struct map reported;          /* what has been said once, and need not be again */
    size_t seen;                  /* records of its metric */
    const char *set_aside;        /* why some run was, as an experiment; or NULL */
    string_list *rejected;        /* for each term, values that it turned away */
    VEC(struct quorum *) quorums; /* for `enough` */
    struct map quorums_by_node;
    size_t hold_count,
        gap_count; /* of the holds, those that an optional gate may have */
    double worst_margin;
    size_t uncovered;         /* failures that no waiver covers */
    bool rejects;             /* whatever the gate's criticality */
    bool needs_repair;        /* a run of ours left a gap, which no rerun alone fills */
    string_list repair_nodes; /* where, as far as is known */
    bool touched, evaluated;
};

struct gpu_sighting {
    const char *uuid;
    const string_list *host; /* just one */
    const struct run *run;
    unsigned line;
};

struct judge {
    struct pool own_pool, *pool;
    struct arena memory, *arena; /* which points at that */
    const struct contract *contract;
    const struct campaign *campaign;
    waiver_list waivers;
    struct verdict verdict;

    struct tally *tallies; /* one for each gate of the contract */
    struct map routes, views, places, parts, files, software, seen_nodes, spared,
        known_strangers, listed_findings, overrides, likely_causes;
    VEC(struct run_state *) runs;
    VEC(struct run_state *)
    doubtful; /* of the first `sifted` runs: not ok, or unvalidated */
    size_t sifted;
    VEC(struct training_job *) jobs;
    VEC(struct service_record *) service_records;
    VEC(struct change) changes;
    VEC(struct gpu_sighting) gpu_sightings;
    string_list problems, strangers, left_out;
    uint32_t order;
    bool (*keeps)(const char *metric);
    struct kept_page *kept_first, *kept_last;
    struct sweep_page *sweep_pages;
    struct contention *contention;
};

#define EACH_TALLY(each, judge)                                                        \
    for (struct tally *each = (judge)->tallies;                                        \
         each < (judge)->tallies + (judge)->contract->gates.count; each++)

/* match.c */
enum match { MATCH_NO, MATCH_UNSURE, MATCH_YES };
const struct view *view_of(struct judge *judge, const struct labels *facts,
                           const struct labels *own);
/* `*at` is the term that said no, or the first that could not be checked. */
enum match match_where(const struct gate *gate, const struct run *run,
                       const struct view *view, const struct term **at);
bool match_value(const struct term *term, const char *wanted, const struct view *view);
bool match_size(double wanted, double size, int64_t ranks);

/* twins.c */
void twins_keep(struct judge *judge, const struct run *run, const struct view *view,
                const struct record *record);
void twins_judge(struct judge *judge, struct tally *tally);

/* history.c */
void history_read_notes(struct judge *judge);
void history_see_software(struct judge *judge, const struct run *run,
                          const struct record *record, const struct view *view);
void history_pair_runs(struct judge *judge);
void history_choose_spares(struct judge *judge);
const char *history_baseline(struct judge *judge);
/* The last change after `sequence` that touches the hosts and stages, or NULL. */
const struct change *history_change_since(const struct judge *judge, int64_t sequence,
                                          const string_list *hosts, stage_set stages);
bool history_is_spared(const struct judge *judge, const string_list *hosts);
/* A standing attestation for a gate on all these hosts, made after `sequence`. */
const struct note *history_attestation(const struct judge *judge,
                                       const struct gate *gate,
                                       const string_list *hosts, int64_t sequence,
                                       bool of_transport);

/* experiments.c */
/* Whether it has the label `experiment`. Only its wrong data counts. */
bool experiment_is_marked(const struct run *run);
/* Whether it is marked, or forces an algorithm, and the gate does not ask for that. */
bool experiment_is_apart(const struct judge *judge, const struct gate *gate,
                         const struct run *run);
/* The overrides that it ran with and the site has not declared, or NULL. */
const char *experiment_override(struct judge *judge, const struct gate *gate,
                                const struct run_state *state);

/* Whether the gate passes over the sample for either reason. It says so once. */
bool experiment_sets_aside(struct judge *judge, struct tally *tally,
                           const struct group *group, const struct sample *sample);

/* transport.c. The first gives NULL if none is shown. */
const char *transport_of(const struct sample *sample);

void transport_check(struct judge *judge, struct tally *tally,
                     const struct group *group, struct sample *sample);

/* hints.c: once the gates are settled and the suspects found. */
void hints_draw(struct judge *judge);

/* outcome.c */
struct observation observe(struct judge *judge, const struct group *group,
                           const struct sample *sample);
enum origin origin_of(const struct sample *sample);
struct figure figure_of(struct judge *judge, double number, const struct unit *unit,
                        int digits);
bool waiver_reaches(const struct judge *judge, const struct waiver *waiver,
                    const string_list *hosts);
enum standing { MAY_BE_WAIVED, NEVER_WAIVED, REJECTS };
void outcome_fail(struct judge *judge, struct tally *tally, struct observation failure,
                  enum standing standing);
/* `hosts` and `file` may be NULL. */
void outcome_hold(struct judge *judge, struct tally *tally, const string_list *hosts,
                  const char *file, unsigned line, const char *format, ...)
    PRINTF_LIKE(6, 7);
#define outcome_hold_at(judge, tally, sample, ...)                                     \
    outcome_hold(judge, tally, &(sample)->view->place->hosts,                          \
                 (sample)->run->run->file, (sample)->line, __VA_ARGS__)
/* True the first time that a gate is asked about these three values on a topic. */
enum topic {
    TOPIC_HOLD_NODE,
    TOPIC_TRANSPORT,
    TOPIC_MEMBER,
    TOPIC_NODE,
    TOPIC_RUN,
    TOPIC_FAILED,
    TOPIC_MISS,
    TOPIC_BOUNDS
};
bool outcome_is_new(struct judge *judge, struct tally *tally, enum topic topic,
                    uint64_t a, uint64_t b, uint64_t c);
void outcome_remark(struct judge *judge, struct tally *tally, const char *text);
/* Whether an attestation stands in for what could not be measured on these hosts. */
bool outcome_attested(struct judge *judge, struct tally *tally,
                      const string_list *hosts);
/* " with op=... size=..." or "", to tell a group from the gate's others. */
const char *outcome_group_name(struct judge *judge, const struct tally *tally,
                               const struct group *group);
/* A run of ours on these hosts left a gap, which no rerun alone fills. */
void outcome_needs_repair(struct judge *judge, struct tally *tally,
                          const string_list *hosts);
void outcome_settle(struct judge *judge, struct tally *tally);

/* screen.c, stale.c: decide what each sample and run is good for. */
/* What a row of a table says went wrong in its run, or NULL. */
const char *screen_row_error(const struct labels *labels);
/* Why a value is no measurement of this cluster, or NULL. */
const char *screen_row_doubt(struct judge *judge, const struct group *group,
                             const struct sample *sample);
void screen_gate(struct judge *judge, struct tally *tally);
void stale_check(struct judge *judge, struct tally *tally);
/* Whether the gate draws on a run that did not end well. */
bool screen_draws_on(struct judge *judge, const struct tally *tally,
                     const struct run_state *state);
/* The end of the run of samples, from `from`, that share a place. */
size_t group_place_end(const struct group *group, size_t from);
/* The median of the numbers that count in samples[from, to). Returns whether any do. */
bool group_median(const struct group *group, size_t from, size_t to, double *median);
/* The median over the places of the cluster; returns how many there are. */
size_t group_fleet_median(const struct group *group, double *median);

/* bounds.c: a gate's limits for one place, in the group's unit. */
struct bounds {
    const char *unknown; /* why there are none */
    double low, high;    /* infinite where there is no limit */
    double reference;
    double uncertainty, uncertainty_share;
};
struct bounds bounds_for_group(struct judge *judge, struct tally *tally,
                               const struct group *group);
/* A baseline, or another gate, may have a figure of its own for a place. */
struct bounds bounds_for_place(struct judge *judge, struct tally *tally,
                               const struct group *group, const struct bounds *of_group,
                               const struct place *place);
bool bounds_convert(struct quantity quantity, const struct unit *unit, double *number);

/* growth.c: leave one sample at each place, which says how much its counter rose. */
void growth_fold(struct judge *judge, struct tally *tally, struct group *group);

/* quorum.c: for a gate with `enough`, take a place's outcome, and then settle each
 * node. `miss` is NULL if the place meets the limit. */
void quorum_count(struct judge *judge, struct tally *tally, const struct group *group,
                  const struct sample *sample, const struct observation *miss);
void quorum_doubt(struct judge *judge, struct tally *tally, const struct group *group,
                  const struct sample *sample);
void quorum_judge(struct judge *judge, struct tally *tally);

/* values.c, uniform.c, drift.c, coverage.c, scope.c */
void drift_judge(struct judge *judge, struct tally *tally);
void values_judge(struct judge *judge, struct tally *tally, const struct group *group);
/* Hold one number against the gate's limits, and record nothing. Returns why that
 * cannot be done, or NULL; and fills `miss` if it is one. */
const char *values_try(struct judge *judge, struct tally *tally,
                       const struct group *group, const struct sample *sample,
                       struct observation *miss);
void uniform_judge(struct judge *judge, struct tally *tally, const struct group *group);
void coverage_judge(struct judge *judge, struct tally *tally);
void scope_judge(struct judge *judge);

/* current.c: keep a record, whether or not a gate takes it. */
void current_keep(struct judge *judge, struct run_state *state, const struct view *view,
                  const struct record *record);

/* sweeps.c: keep a bandwidth that no gate took, for the curves. */
void sweeps_keep(struct judge *judge, struct run_state *state, const struct view *view,
                 const struct record *record);

/* contention.c: keep a record that pairing may need; pair the runs, before the gates
 * are evaluated. */
bool contention_needs(const char *metric);
void contention_keep(struct judge *judge, struct run_state *state,
                     const struct record *record);
void contention_derive(struct judge *judge);
/* Whether that stage ran it. */
bool contention_owns(const struct run *run);

/* training.c: keep a job's record; compare the jobs, before the gates are evaluated;
 * and find the likely causes of their failures, after. */
void training_keep(struct judge *judge, struct run_state *state,
                   const struct record *record);
void training_derive(struct judge *judge);
void training_settle(struct judge *judge);

/* services.c: keep a record of the storage, the scheduler or a drill, for the report.
 * services_blame.c: find the likely causes of their failures. */
bool services_need(const char *metric);
void services_keep(struct judge *judge, const struct run_state *state,
                   const struct view *view, const struct record *record);
void services_blame(struct judge *judge);
/* hints_inference.c: the same for an inference service. */
void hints_of_inference(struct judge *judge);

/* findings.c */
void findings_list(struct judge *judge);
/* Once the gates are settled and the suspects found. */
void findings_list_troubled(struct judge *judge);

/* judge.c */
struct tally *judge_tally(const struct judge *judge, const char *id);
void judge_evaluate(struct judge *judge, struct tally *tally);
