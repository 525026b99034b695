/* SPDX-License-Identifier: Apache-2.0
 * Tells when a service under traffic is well: by its requests, and by its replicas. */
#include "tools/drill/traffic.h"

#include <math.h>

#include "base/text.h"
#include "tools/inference/exposition.h"

#define FARTHEST_US 1e18

void traffic_take(struct traffic *traffic, const json_t *json, unsigned line)
{
    struct arena *arena = &traffic->account.arena;
    const json_t *plan = json_object_get(json, "plan");
    if (plan && !traffic->has_plan) {
        traffic->has_plan = true;
        traffic->answers = json_get_integer(plan, "answers", 0);
        traffic->timeout_s = json_get_number(plan, "timeout", 0) / 1e6;
        traffic->server =
            (struct server_account){arena, json_copy_text(arena, plan, "model")};
        account_open(&traffic->account, plan, line);
    } else if (traffic->has_plan) {
        account_take(&traffic->account, json, line);
        server_account_take(&traffic->server, json);
        if (traffic->look_lines.count < traffic->server.looks.count)
            VEC_PUSH(arena, &traffic->look_lines, line);
        traffic->is_done = text_equal(json_get_text(json, "end"), "done");
    }
}

void traffic_release(struct traffic *traffic)
{
    account_release(&traffic->account);
}

int64_t traffic_time(const struct traffic *traffic, double moment)
{
    double time = moment * 1e6 - (double)traffic->account.epoch;
    return llround(fmax(-FARTHEST_US, fmin(time, FARTHEST_US)));
}

double traffic_moment(const struct traffic *traffic, int64_t time)
{
    return ((double)traffic->account.epoch + (double)time) / 1e6;
}

bool request_is_troubled(const struct request_entry *request)
{
    return request->outcome != REQUEST_UNSETTLED &&
           (request->outcome != REQUEST_COMPLETED || request->retries);
}

/* When a request times out is the client's choice, and says nothing of the service. */
int64_t request_trouble_time(const struct request_entry *request)
{
    bool has_gone_on = request->outcome == REQUEST_TIMED_OUT ||
                       (request->outcome == REQUEST_COMPLETED && request->first >= 0);
    return request->due + (!has_gone_on         ? request->last
                           : request->first > 0 ? request->first
                                                : 0);
}

size_t traffic_allowance(const struct traffic *traffic, const struct drill *drill)
{
    size_t count = traffic->account.requests.count;
    double seconds =
        count ? (double)VEC_LAST(&traffic->account.requests)->due / 1e6 : 0;
    return (size_t)(drill->service.background_percent / 100 * (double)count *
                    drill->steady / fmax(seconds, drill->steady));
}

size_t traffic_calm_from(const struct traffic *traffic, const struct drill *drill,
                         size_t count)
{
    const struct request_entry *all = traffic->account.requests.items;
    size_t allowed = traffic_allowance(traffic, drill), troubled = 0, end = count;
    for (size_t i = count; i-- > 0;) {
        if (!request_is_troubled(&all[i]))
            continue;
        for (troubled++; (double)(all[end - 1].due - all[i].due) > drill->steady * 1e6;
             end--)
            troubled -= request_is_troubled(&all[end - 1]);
        if (troubled > allowed)
            return i + 1;
    }
    return 0;
}

static double work_done(const struct traffic *traffic, const struct server_look *look)
{
    const char *model = exposition_model(look->page, traffic->server.model);
    double rounding = 0;
    return exposition_count(look->page, FIGURE_REQUESTS, model, &rounding) +
           exposition_count(look->page, FIGURE_TOKENS, model, &rounding);
}

/* Whether it has served between two looks that both had figures. */
static bool has_served(const struct traffic *traffic, const struct server_look *earlier,
                       const struct server_look *later)
{
    return earlier && earlier->page && later->page && !later->has_restarted &&
           work_done(traffic, later) > work_done(traffic, earlier);
}

static void see(const struct traffic *traffic, struct replica *replica,
                const struct server_look *look, int64_t injected, int64_t released)
{
    const struct server_look *last = replica->last;
    bool is_out = !look->page || look->has_restarted,
         serves = has_served(traffic, last, look);
    replica->last = look;
    if (look->t_us < injected) {
        replica->had_served |= serves;
        replica->longest_queue = fmax(replica->longest_queue, look->waiting);
    } else if (look->t_us < released) {
        replica->was_lost |= is_out;
    } else if (is_out) {
        replica->serves = false;
        replica->back = NULL;
    } else {
        replica->serves |= serves && last->t_us >= released;
        if (!replica->back && (replica->serves || !replica->had_served) &&
            !(look->waiting > replica->longest_queue))
            replica->back = look;
    }
}

replica_list traffic_replicas(struct arena *arena, const struct traffic *traffic,
                              int64_t injected, int64_t released)
{
    replica_list replicas = {0};
    struct map by_source = {0};
    VEC_EACH(look, &traffic->server.looks) {
        struct replica *replica = map_get(&by_source, look->source);
        if (!replica) {
            replica = ARENA_NEW(arena, struct replica);
            replica->first = look;
            map_put(arena, &by_source, look->source, replica);
            VEC_PUSH(arena, &replicas, replica);
        }
        see(traffic, replica, look, injected, released);
    }
    return replicas;
}

const char *replica_lack(struct arena *arena, const struct replica *replica)
{
    const struct server_look *last = replica->last;
    if (!last->page)
        return arena_printf(arena, "%s does not answer: %.200s", last->source,
                            last->error);
    return arena_printf(arena, "%s %s", last->source,
                        replica->had_served && !replica->serves
                            ? "answers, but has served nothing since it came back"
                            : "has not shown a queue as short as before the fault");
}
