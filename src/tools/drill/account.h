/* SPDX-License-Identifier: Apache-2.0
 * What a drill's probe printed, put in order, for the files that judge its parts. */
#pragma once

#include "tools/drill/answers.h"
#include "tools/drill/phases.h"
#include "tools/drill/traffic.h"
#include "tools/observed.h"

struct poll {
    double began, ended;
    int status;      /* -1 if it did not end by itself */
    bool is_stopped; /* by the probe, before its deadline: neither good nor bad */
    const char *output, *complaint;
    unsigned line;
};
typedef VEC(struct poll) poll_list;

/* Moments are seconds since 1970, and NAN for what never happened. */
struct account {
    struct reading *reading;
    struct arena *arena;
    const struct observed *observed;
    struct run *run; /* that the figures go to */
    struct drill drill;
    struct cluster cluster;
    struct {
        double began;
        const char *lack; /* what it waited for in vain */
        int status;       /* of the injection or the rollback; -1 if it never ended */
        const char *output;
        unsigned line;
    } phases[PHASE_COUNT];
    const char *abort;
    bool is_blind; /* it was aborted since the abort command gave no answer */
    unsigned abort_line;
    struct map polls;
    const struct traffic *traffic; /* empty if the drill sent none */
};

/* account.c. For observed_follow(): the traffic's lines are too many to keep. */
void account_keep(struct observed *observed, struct observed_line line);
/* Returns whether the output is whole; if not, the run is incomplete. */
bool account_gather(struct account *account, struct reading *reading,
                    struct observed *observed);
/* All polls of a check; `node` is NULL but for the monitor. */
poll_list account_polls(const struct account *account, const char *check,
                        const char *node);
/* The first poll from `since` on that succeeded, or NULL. */
const struct poll *account_first_good(const struct account *account, const char *check,
                                      double since);
double account_began(const struct account *account, enum phase phase);
/* Whether a poll lay wholly between the injection's end and the rollback. */
bool account_is_under_fault(const struct account *account, const struct poll *poll);
unsigned account_look_line(const struct account *account,
                           const struct server_look *look);
void account_number(const struct account *account, const char *metric, double value,
                    unsigned line);
void account_lack(const struct account *account, const char *metric, const char *format,
                  ...) PRINTF_LIKE(3, 4);

/* Each part emits its figures, and counts its checks that showed the fault. */
void services_emit(const struct account *account);
int services_saw_fault(const struct account *account);
void monitor_emit(const struct account *account);
void counters_emit(const struct account *account);
void course_emit(const struct account *account);
void job_emit(const struct account *account);
int job_saw_fault(const struct account *account);
/* serving.c. Why the traffic has tested nothing; NULL if it has, or there was none. */
const char *serving_doubt(const struct account *account);
int serving_saw_fault(const struct account *account);
void serving_emit(const struct account *account);
void serving_emit_wrong(const struct account *account);
void replicas_emit(const struct account *account, const replica_list *replicas);
/* state.c, if the job printed events. With `goes_on`, it was only we who ended it. */
void state_emit(const struct account *account, bool goes_on);
