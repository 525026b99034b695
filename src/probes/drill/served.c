/* SPDX-License-Identifier: Apache-2.0
 * Runs the inference probe, relays its lines, and says when the service is well. */
#include "probes/drill/served.h"

#include <limits.h>
#include <math.h>
#include <unistd.h>

#include "base/process.h"
#include "base/text.h"
#include "probes/drill/load.h"
#include "probes/probe.h"
#include "tools/drill/traffic.h"

/* After its last request, the client waits for the servers' counts to settle. */
enum { LAST_LOOK_S = 90, FEWEST_REQUESTS = 3 };

struct served {
    struct subject subject, *others;
    struct load client;
    struct traffic traffic;
    size_t settled; /* how many requests are over, with all that were due before them */
    int64_t latest_due; /* of the requests that have been sent */
    struct arena words; /* of `lack`, which is worked out once in each `poll` */
    struct lack lack;
    double lack_at;
    bool has_recovered;
};

static const char *client_command(struct arena *arena)
{
    char here[PATH_MAX];
    return arena_printf(
        arena, "cd %s && exec %s probe inference --raw --job " DRILL_TRAFFIC_FILE,
        text_shell_quote(arena, getcwd(here, sizeof here) ? here : "."),
        text_shell_quote(arena, process_own_path(arena)));
}

/* Lines come as requests end. */
static void keep_in_order(struct served *s)
{
    struct request_entry *all = s->traffic.account.requests.items;
    size_t count = s->traffic.account.requests.count;
    for (size_t i = count; i > 1 && all[i - 2].index > all[i - 1].index; i--) {
        struct request_entry later = all[i - 2];
        all[i - 2] = all[i - 1];
        all[i - 1] = later;
    }
    while (s->settled < count && all[s->settled].index == (int64_t)s->settled)
        s->settled++;
}

static bool relay(void *context, FILE *out, const char *text)
{
    struct served *s = context;
    json_t *json = *text == '{' ? json_loads(text, 0, NULL) : NULL;
    if (!json)
        return false;
    /* With its mark, our output would be taken for a run of the stage `inference`. */
    json_object_del(json, "shakedown");
    traffic_take(&s->traffic, json, 0);
    keep_in_order(s);
    s->latest_due = json_get_integer(json, "latest", s->latest_due);
    json_t *line = drill_line("traffic");
    json_object_set_new(line, "line", json);
    probe_print(out, line);
    return true;
}

static void enter(struct subject *self, struct course *course)
{
    struct served *s = (struct served *)self;
    s->others->enter(s->others, course);
    s->lack_at = 0;
    if (course->phase == PHASE_BASELINE) {
        s->client = (struct load){"traffic", client_command(course->checks.arena),
                                  .take = relay, .context = s};
        load_start(&s->client, course->checks.out, &course->fault);
    }
    if (course->phase == PHASE_OVER) {
        errand_stop(&s->client.errand);
        /* Open requests get their time, unless nothing can come of the drill. */
        if (course->began[PHASE_AFTER] > 0)
            s->client.errand.kill_at += s->traffic.timeout_s + LAST_LOOK_S;
    }
}

static bool tend(struct subject *self, struct course *course, struct arena *scratch,
                 pollfd_list *fds)
{
    struct served *s = (struct served *)self;
    load_tend(&s->client, course->checks.out, course->checks.arena, course->drill);
    errand_watch(scratch, &s->client.errand, fds);
    return s->others->tend(s->others, course, scratch, fds) || s->client.errand.shell;
}

static const char *alarm_of(struct subject *self)
{
    return ((struct served *)self)->traffic.account.wrong.text;
}

static int64_t time_of(const struct served *s, const struct course *course,
                       enum phase phase)
{
    return traffic_time(&s->traffic,
                        phase <= course->phase ? course->began[phase] : NAN);
}

/* The requests that are over, and have met no trouble, from `since` on. */
static struct account_interval calm_since(const struct served *s,
                                          const struct drill *drill, int64_t since)
{
    const struct request_entry *all = s->traffic.account.requests.items;
    size_t from = traffic_calm_from(&s->traffic, drill, s->settled);
    if (from + FEWEST_REQUESTS > s->settled)
        return (struct account_interval){0, -1};
    return (struct account_interval){since > all[from].due ? since : all[from].due,
                                     all[s->settled - 1].due};
}

static const char *lack_of_calm(struct served *s, struct account_interval calm,
                                double seconds)
{
    const char *failure = s->traffic.account.failure.text;
    if ((double)calm.until - (double)calm.from >= seconds * 1e6)
        return NULL;
    return arena_printf(&s->words,
                        "the service has not completed its traffic for `steady`, at "
                        "the first attempt%s%s",
                        failure ? "; its first failure: " : "", failure ? failure : "");
}

static replica_list replicas_of(struct served *s, const struct course *course)
{
    return traffic_replicas(&s->words, &s->traffic, time_of(s, course, PHASE_INJECT),
                            time_of(s, course, PHASE_ROLLBACK));
}

static const char *lack_of_start(struct served *s, const struct course *course)
{
    const struct drill *drill = course->drill;
    replica_list replicas = replicas_of(s, course);
    const char *lack = lack_of_calm(s, calm_since(s, drill, 0), drill->steady);
    VEC_EACH(replica, &replicas)
        if (!lack && (!(*replica)->last->page || (*replica)->last == (*replica)->first))
            lack = (*replica)->last->page ? "a replica's metrics were read only once"
                                          : replica_lack(&s->words, *replica);
    return lack;
}

static const char *lack_of_hold(struct served *s, const struct course *course)
{
    int64_t since = time_of(s, course, PHASE_HOLD);
    replica_list replicas = replicas_of(s, course);
    VEC_EACH(replica, &replicas)
        if ((*replica)->last->t_us < since)
            return "a replica's metrics have not been read under the fault";
    /* To wait for its end would hold the fault until its retries were used up. */
    return s->latest_due >= since ? NULL : "no request has been sent under the fault";
}

static const char *lack_of_recovery(struct served *s, const struct course *course,
                                    struct account_interval calm, double seconds)
{
    replica_list replicas = replicas_of(s, course);
    VEC_EACH(replica, &replicas)
        if (!(*replica)->back)
            return replica_lack(&s->words, *replica);
    return lack_of_calm(s, calm, seconds);
}

static const char *lack_after(struct served *s, const struct course *course)
{
    const struct drill *drill = course->drill;
    struct account_interval calm =
        calm_since(s, drill, time_of(s, course, PHASE_AFTER));
    replica_list replicas = replicas_of(s, course);
    VEC_EACH(replica, &replicas)
        if ((*replica)->back && (*replica)->back->t_us > calm.from)
            calm.from = (*replica)->back->t_us;
    const char *lack = lack_of_recovery(s, course, calm, drill->steady);
    if (!lack && account_totals(&s->traffic.account, calm).checked < s->traffic.answers)
        return "the known answers have not all come back";
    return lack;
}

static const char *describe_end(struct served *s)
{
    const char *doubt = s->traffic.account.doubt.text;
    return doubt ? doubt : load_describe_end(&s->words, &s->client);
}

static struct lack lack_of_service(struct served *s, const struct course *course)
{
    enum phase phase = course->phase;
    /* An end under the fault leaves the rest of the drill to be judged. */
    if (!s->client.errand.shell)
        return (struct lack){phase < PHASE_INJECT ? describe_end(s) : NULL, true};
    if (phase < PHASE_INJECT)
        return (struct lack){lack_of_start(s, course)};
    if (phase == PHASE_HOLD)
        return (struct lack){lack_of_hold(s, course)};
    /* What the last phase waited for in vain is not waited for again. */
    if (phase == PHASE_AFTER)
        return (struct lack){s->has_recovered ? lack_after(s, course) : NULL};
    const char *lack = lack_of_recovery(
        s, course, calm_since(s, course->drill, time_of(s, course, phase)), 0);
    s->has_recovered = !lack;
    return (struct lack){lack};
}

static struct lack lack(struct subject *self, struct course *course,
                        struct arena *scratch)
{
    struct served *s = (struct served *)self;
    if (drill_now() >= s->lack_at + course->drill->poll) {
        arena_release(&s->words);
        s->lack = lack_of_service(s, course);
        s->lack_at = drill_now();
    }
    struct lack others = s->others->lack(s->others, course, scratch);
    return s->lack.text && (s->lack.is_final || !others.text) ? s->lack : others;
}

struct subject *served_new(struct arena *arena, struct subject *others)
{
    struct served *s = ARENA_NEW(arena, struct served);
    s->subject = (struct subject){enter, tend, lack, alarm_of};
    s->others = others;
    return &s->subject;
}

void served_release(struct subject *subject)
{
    struct served *s = (struct served *)subject;
    load_release(&s->client);
    traffic_release(&s->traffic);
    arena_release(&s->words);
}
