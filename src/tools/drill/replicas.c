/* SPDX-License-Identifier: Apache-2.0
 * How the servers' own metrics stood when the traffic of a drill was over. */
#include <math.h>

#include "base/text.h"
#include "tools/drill/account.h"

#define NO_METRICS "the section `inference` has no server.metrics"

static bool was_read_last(const struct replica *replica)
{
    return text_equal(replica->last->when, "after");
}

static void emit_back(const struct account *account, const replica_list *replicas)
{
    const struct replica *missing = NULL;
    double back = 0;
    VEC_EACH(replica, replicas) {
        if (!was_read_last(*replica)) {
            account_lack(account, "drills.replicas_back",
                         "%s was not read after the traffic", (*replica)->last->source);
            return;
        }
        back += (*replica)->back != NULL;
        missing = missing || (*replica)->back ? missing : *replica;
    }
    if (replicas->count == 0)
        account_lack(account, "drills.replicas_back", NO_METRICS);
    else
        reading_number(
            account->reading, account->run, "drills.replicas_back", back, NULL,
            reading_label(account->reading, NULL, "note",
                          missing ? replica_lack(account->arena, missing) : NULL),
            account_look_line(account, (missing ? missing : *replicas->items)->last));
}

/* What was there before our traffic is someone else's, and so may this be. */
static double left_in_queue(const struct replica *replica, const char **lack)
{
    double left = replica->last->running + replica->last->waiting;
    if (isnan(left))
        *lack = "has no gauge of its queue";
    else if (left > 0 && replica->first->running + replica->first->waiting > 0)
        *lack = "had requests before ours began, so those that are left may be others'";
    return left;
}

/* SGLang shows no gauge until it has served. */
static double left_in_cache(const struct replica *replica, const char **lack)
{
    if (isnan(replica->last->cache))
        *lack = "has no gauge of its cache";
    return 100 * fmax(0, replica->last->cache - fmax(replica->first->cache, 0));
}

static void emit_worst(const struct account *account, const replica_list *replicas,
                       const char *metric,
                       double (*left)(const struct replica *, const char **))
{
    const struct server_look *worst = NULL;
    double most = 0;
    VEC_EACH(replica, replicas) {
        const struct server_look *look = (*replica)->last;
        const char *lack = NULL;
        double value = left(*replica, &lack);
        if (!was_read_last(*replica) || !look->page)
            lack = "did not answer after the traffic";
        if (lack) {
            account_lack(account, metric, "%s %s", look->source, lack);
            return;
        }
        worst = !worst || value > most ? look : worst;
        most = fmax(most, value);
    }
    if (worst)
        reading_number(account->reading, account->run, metric, most, NULL,
                       reading_label(account->reading, NULL, "note",
                                     most > 0 ? worst->source : NULL),
                       account_look_line(account, worst));
    else
        account_lack(account, metric, NO_METRICS);
}

void replicas_emit(const struct account *account, const replica_list *replicas)
{
    emit_back(account, replicas);
    emit_worst(account, replicas, "drills.queued", left_in_queue);
    emit_worst(account, replicas, "drills.cache_held", left_in_cache);
}
