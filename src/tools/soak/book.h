/* SPDX-License-Identifier: Apache-2.0
 * What is kept of a soak while its pieces come. Times are seconds of the controller's
 * clock, since the account's first leg began. */
#pragma once

#include "evidence/collective.h"
#include "tools/pci_address.h"
#include "tools/soak/account.h"
#include "tools/soak/spans.h"

/* Samples that are further apart than this many intervals leave a gap. */
#define MOST_INTERVALS 2.5
enum { MOST_PARTS = 1024, MOST_COLUMNS = 32, MOST_LEVELS = 5, MOST_HOLES = 1024 };
enum { THROTTLED_BY_HEAT_OR_BRAKE = 0x8 | 0x20 | 0x40 | 0x80 };

enum part_kind { PART_GPU, PART_PORT, PART_HOST, PART_KINDS };
/* The columns that we use, of each kind. */
enum {
    G_CLOCK,
    G_TEMPERATURE,
    G_POWER,
    G_THROTTLE,
    G_BUSY,
    G_MEMORY,
    G_CORRECTED,
    G_UNCORRECTED,
    G_LINK_ERRORS,
    COLUMNS
};
enum { P_UP, P_RATE, P_SENT, P_FLAPS, P_BIT_ERRORS, P_ERRORS, P_WAITS, P_RESENT };
enum { H_MEMORY, H_LOAD_MEMORY, H_LOAD_TOTAL };
#define BIT(column) (1U << (column))

struct incident {
    double from_s, until_s, count;
    unsigned line;
    const char *text;    /* may be NULL */
    const char *planned; /* what was declared for it, or NULL */
    bool is_many;        /* it stands for all that came after the first few */
};
typedef VEC(struct incident) incident_list;

/* How many samples each bin of a level has. */
struct weights {
    uint16_t bins[COURSE_BINS];
};

struct xid_sighting {
    int code;
    unsigned ways;
    double at_s;
};
struct xid_log {
    incident_list counted;
    VEC(struct xid_sighting) recent;
};

/* A GPU, a port, or the host itself. */
struct soak_part {
    enum part_kind kind;
    bool is_expected, was_up;
    bool is_down_counted;              /* as a flap, since it was last up */
    unsigned seen, lacking, saturated; /* columns: ever; in the last row; ever */
    unsigned may_fall;                 /* counters, after a reboot */
    int64_t last_ms;                   /* of its last whole sample in this leg, or -1 */
    double last_s;
    unsigned line;
    int64_t values[COLUMNS]; /* the last known, or -1 */
    double values_s[COLUMNS];
    /* The last sample's levels count once the next shows that the load went on. */
    float levels[MOST_LEVELS];
    double levels_s;
    struct soak_series *series;
    struct weights *weights;
    double samples, throttled, hottest, bits;
    unsigned throttled_line, hottest_line;
    int64_t early_flaps; /* seen in its state, and not yet in its counter */
    incident_list incidents[COLUMNS];
    struct xid_log xids;
    struct course_gpu *gpu;
    struct course_port *port;
    const char *uuid, *rail;
    struct pci_address address;
};
typedef VEC(struct soak_part *) part_list;

/* A node was lost, or has rebooted, or both. */
struct absence {
    double from_s, lost_s, back_s; /* NAN if it was not lost, or is not back */
    const struct soak_leg *leg;    /* in which it was lost */
    unsigned line;
    bool is_reboot;
};

struct soak_node {
    const char *name, *boot_id;
    part_list parts;
    struct soak_part *host;
    struct soak_series series[NODE_SERIES];
    struct weights weights[NODE_SERIES];
    span_list holes;   /* in which some part was not sampled */
    double whole_s;    /* since when it has had these GPUs */
    double sampled_s;  /* NAN before its first sample */
    double last_share; /* in the open window of laggards */
    const struct soak_leg *leg, *lost_in;
    bool lists_ports, has_sampler, sees_xids;
    const char *blind; /* why it may have had Xids that we did not see */
    unsigned line, blind_line;
    struct xid_log xids; /* of no known GPU */
    /* Of the codes that need the kernel's words: those from NVML, and from its log. */
    unsigned bare_codes, worded_codes, bare_line;
    bool lost_kernel_lines;
    VEC(struct absence) absences;
};

enum member_role { MEMBER_OTHER, MEMBER_SAMPLER, MEMBER_LEADER };

struct soak_member {
    enum member_role role;
    struct soak_node *node; /* NULL if it is not of the leg's hosts */
    double zero_s;          /* when its own clock began */
    bool has_clock, has_ended;
    /* Of a sampler: our column for each of a row's values, or -1; parts by number. */
    bool has_columns, is_watched_twice, has_nvml_events;
    signed char columns[PART_KINDS][MOST_COLUMNS];
    int widths[PART_KINDS];
    part_list parts[PART_KINDS];
};

/* What the load's own reader, and the endings of the members, say of a leg. */
struct leg_outcome {
    const char *ending;
    const char *unfit; /* why its time does not count */
    unsigned unfit_line;
    struct incident failure; /* none without a count */
    const char *failed_part, *wrong_part, *wrong_text;
    double relaunches, wrong, useful_s;
    unsigned wrong_line;
    VEC(struct label) facts;
    VEC(struct label) plan; /* the `train.plan` of a training job */
    VEC(struct finding) findings;
};

struct rate_sums {
    double count, mean, squares, work, seconds;
};

struct soak_leg {
    double from_s, until_s;
    double fresh_s; /* what is before it belongs to an earlier leg */
    double piece_s; /* of the piece before the one in hand */
    double in_hand_s;
    unsigned line;
    size_t first_span, hosts, lost_nodes;
    const char *host_list;
    int64_t gpus, passes;
    double progress_s; /* NAN before any */
    double next_s;     /* by when more progress was due; NAN likewise */
    bool is_over, is_interrupted, is_closed, has_finished;
    /* When these first happened; NAN if they did not. */
    double lost_s, sampler_ended_s, fault_s, relaunched_s, leader_ended_s;
    struct incident crash; /* of a member of the load */
    const char *crashed_node;
    incident_list wrong;
    struct leg_outcome outcome; /* once it is closed */
};

struct rank_work {
    struct soak_node *node;
    double compute_s, steps;
    bool is_stuck;
};

/* The open leg's members, and its leader's output. */
struct leg_state {
    struct arena arena;
    VEC(struct soak_member *) members;
    struct buffer kept;
    VEC(unsigned) kept_lines;
    bool has_leader, has_dropped, has_end, is_alive;
    const struct collective *op;
    int64_t size;
    VEC(struct rank_work) ranks;
    string_list hosts;
    double zero_t, last_t, tokens_per_rank;
    int64_t number, bad_step, commit_step, save_step;
    double save_t, progress_ms, usual_s;
    double steady_s, steady_timed; /* of the last advance that was no stall */
    double window_s, window_passes;
};

struct planned_fault {
    const char *what;
    string_list nodes;
    double from_s, until_s;
};

/* The laxest settings of any leg. */
struct soak_terms {
    double interval_s, port_interval_s, warmup_s, wait_s, gpus;
};

struct soak_account {
    struct arena *arena;
    struct source source; /* of its first piece */
    const char *soak;
    bool is_training;
    double duration_s, interval_s, port_interval_s, warmup_s, wait_s;
    double soak_began_s;                /* with whichever load came first */
    const struct soak_account *sibling; /* of that load, if it is the other */
    struct soak_terms terms;
    VEC(struct planned_fault) planned;
    VEC(struct soak_node *) nodes;
    struct map nodes_by_name;
    VEC(struct soak_leg *) legs;
    struct leg_state open;
    span_list loaded; /* in which the load made progress */
    double now_s;
    uint64_t digest;           /* of all its pieces */
    struct soak_course course; /* without nodes and events */
    struct weights rate_weights, checkpoint_weights;
    struct rate_sums rates,
        calm_rates; /* all, and those beside no checkpoint's drain */
    double rate, commits;
    const char *unproven; /* why there may have been wrong data that we did not see */
    unsigned line, rate_line, unproven_line;
    bool lacks_tokens, has_checked;
    int64_t size, leg_number; /* the last in a preface */
    const struct collective *op;
    VEC(struct finding) findings;
};

struct soak_book {
    struct arena arena;
    VEC(struct soak_account *) accounts;
    struct soak_account *current; /* with a leg that takes lines */
    struct soak_account *latest;  /* the same, or that of the last leg */
    struct map pieces;
};

/* One that the preface lists, or that was ever up. */
static inline bool is_watched_port(const struct soak_part *part)
{
    return part->port && (part->is_expected || part->was_up);
}

static inline struct soak_leg *account_leg(const struct soak_account *account)
{
    return *VEC_LAST(&account->legs);
}

/* preface.c. Begins a leg; NULL if the preface makes no sense. */
struct soak_account *preface_read(struct soak_book *book, const struct source *source,
                                  const json_t *preface, const struct piece_line *line);

/* legs.c */
double account_time(const struct soak_account *account, int64_t at_us);
void leg_take(struct soak_account *account, const struct piece_line *line);
void leg_end_piece(struct soak_account *account, int64_t at_us);
void leg_close(struct soak_account *account);
/* When a member's own time was, as far as the piece that brought it allows. */
double member_time(const struct soak_account *account, struct soak_member *member,
                   double ms, const struct piece_line *line);
/* Whether the controller may as well have been the one that was cut off. */
bool leg_lost_all(const struct soak_leg *leg);

/* incidents.c */
/* What was declared for that node, or for any if it is NULL; else NULL. */
const char *account_planned(const struct soak_account *account, const char *node,
                            double from_s, double until_s);
/* The same for what a counter shows to have come at some time between the two: NULL
 * too if the load ran for longer than `patience_s` before or after the window. */
const char *account_planned_throughout(const struct soak_account *account,
                                       const char *node, struct span span,
                                       double patience_s);
/* Lines of the stream are missing, so any wrong data or Xid may be. */
void account_lose_lines(struct soak_account *account, unsigned line,
                        const char *reason);
/* The text is copied. */
void incident_add(struct arena *arena, incident_list *list, struct incident incident);
void account_remark(struct soak_account *account, enum severity severity,
                    const char *part, unsigned line, const char *format, ...)
    PRINTF_LIKE(5, 6);
const char *part_name(struct arena *arena, const struct soak_part *part);

/* bins.c */
extern const int part_levels[PART_KINDS]; /* how many of its first series are levels */
void series_clear(struct soak_series *series, size_t count);
/* The bin of a time, which may merge all bins. */
size_t account_bin(struct soak_account *account, double at_s);
void level_add(struct soak_series *series, struct weights *weights, size_t bin,
               float value);

/* parts.c. These find or add. A port that is not watched is NULL. */
struct soak_node *account_node(struct soak_account *account, const char *name);
struct soak_part *node_gpu(struct soak_account *account, struct soak_node *node,
                           int index);
struct soak_part *node_port(struct soak_account *account, struct soak_node *node,
                            const char *name, bool may_add);
/* From when to the end of the open leg it has no samples, allowing `grace` for those
 * that are not yet due. */
double node_shown_until(const struct soak_account *account,
                        const struct soak_node *node, bool grace);
double part_patience_s(const struct soak_account *account,
                       const struct soak_part *part);

/* sampler.c, rows.c and xids.c: a sampler's lines. */
void sampler_take(struct soak_account *account, struct soak_member *member,
                  const struct piece_line *line);
/* Returns whether the row makes sense. */
bool row_take(struct soak_account *account, struct soak_member *member,
              enum part_kind kind, const struct piece_line *line);
void xid_take_event(struct soak_account *account, struct soak_member *member,
                    const json_t *json, const struct piece_line *line);
void xid_take_kernel(struct soak_account *account, struct soak_member *member,
                     const json_t *json, const struct piece_line *line);
/* Why some of its Xids may be uncounted, and where that shows; or NULL. */
const char *xid_doubt(const struct soak_node *node, unsigned *line);
void node_blind(struct soak_node *node, unsigned line, const char *reason);

/* leader.c, passes.c and steps.c: the load's lines. The last two return whether the
 * line is to be kept for the load's own reader. */
void leader_take(struct soak_account *account, struct soak_member *member,
                 const struct piece_line *line);
bool pass_take(struct soak_account *account, struct soak_member *member,
               const json_t *json, const struct piece_line *line);
bool step_take(struct soak_account *account, struct soak_member *member,
               const json_t *json, const struct piece_line *line);
struct advance {
    double ms, took_s; /* it ended at that time of the leader's */
    double timed;      /* grows with the time that the load's rate accounts for */
    bool is_pause;     /* which may take longer than is usual */
};
/* Returns when it ended. */
double load_advance(struct soak_account *account, struct soak_member *member,
                    struct advance advance, const struct piece_line *line);
/* Whether a time is in the running launch of the load, and past its warm-up. */
bool load_is_warm(const struct soak_account *account, double at_s);
void load_add_rate(struct soak_account *account, double work, double seconds,
                   double at_s, unsigned line);
void load_doubt(struct soak_account *account, unsigned line, const char *reason);
/* Give ranks to a node, which may be NULL. */
void load_place_ranks(struct soak_account *account, const char *node, int64_t first,
                      int64_t count);
struct rank_work *load_rank(const struct soak_account *account, int64_t rank);

/* laggards.c. Close the window if `at_s` is past it, or is NAN. */
void laggards_move(struct soak_account *account, double at_s);

/* outcome.c. Of the open leg, as far as it has come. */
struct leg_outcome leg_outcome(struct arena *arena, const struct soak_account *account);
