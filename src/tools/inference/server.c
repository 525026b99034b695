/* SPDX-License-Identifier: Apache-2.0 */
#include "tools/inference/server.h"

#include <math.h>

#include "base/map.h"
#include "base/text.h"
#include "tools/inference/exposition.h"

bool server_must_count(const json_t *request)
{
    static const char *const given_up[] = {
        "abort", "aborted", "error", "cancelled", "timeout", "content_filter", NULL};
    return text_equal(json_get_text(request, "ended"), "finish") &&
           text_index(json_get_text(request, "finish"), given_up) < 0;
}

/* Behind a gateway's error the engine may have gone on to the end, and SGLang counts
 * even a request that its scheduler refuses. */
static bool may_have_counted(const json_t *attempt)
{
    const char *ended = json_get_text(attempt, "ended");
    int64_t status = json_get_integer(attempt, "status", 0);
    if (text_equal(ended, "status"))
        return status == 400 || status == 408 || status >= 500;
    return !text_equal(ended, "unreachable") && !text_equal(ended, "local");
}

static int64_t tokens_in(const json_t *request, const char *key)
{
    int64_t tokens = json_get_integer(request, key, -1);
    return tokens > INT32_MAX ? -1 : tokens;
}

void client_totals_add(struct client_totals *totals, const json_t *request)
{
    int64_t asked = tokens_in(request, "output"),
            tokens = tokens_in(request, "output_tokens"), doubtful = 0;
    size_t index;
    json_t *attempt;
    json_array_foreach(json_object_get(request, "earlier"), index, attempt)
        doubtful += may_have_counted(attempt);
    if (server_must_count(request)) {
        totals->finished++;
        totals->uncounted += tokens < 0;
        totals->least_tokens += tokens < 0 ? 0 : tokens;
        totals->most_tokens += tokens < 0 ? 0 : tokens;
    } else {
        doubtful += may_have_counted(request);
    }
    totals->doubtful += doubtful;
    totals->most_tokens += asked < 0 ? 0 : doubtful * asked;
}

static bool has_restarted(const struct server_account *account,
                          const struct server_look *look)
{
    for (size_t i = account->looks.count; i-- > 0;) {
        const struct server_look *last = &account->looks.items[i];
        if (last->page && text_equal(last->source, look->source))
            return !text_equal(last->started, look->started) ||
                   exposition_has_restarted(last->page, look->page);
    }
    return false;
}

static void read_page(const struct server_account *account, struct server_look *look,
                      const char *text)
{
    struct server_page *page = ARENA_NEW(account->arena, struct server_page);
    struct error err;
    if (exposition_read(account->arena, text, page, &err) < 0) {
        look->error = arena_strdup(account->arena, err.text);
        return;
    }
    const char *model = exposition_model(page, account->model);
    look->page = page;
    look->running = exposition_gauge(page, FIGURE_RUNNING, model);
    look->waiting = exposition_gauge(page, FIGURE_WAITING, model);
    look->cache = exposition_gauge(page, FIGURE_CACHE, model);
    look->has_restarted = has_restarted(account, look);
}

static const char *text_or(struct arena *arena, const json_t *line, const char *key,
                           const char *fallback)
{
    const char *text = json_copy_text(arena, line, key);
    return text ? text : fallback;
}

static void take_look(struct server_account *account, const json_t *line)
{
    struct arena *arena = account->arena;
    const char *text = json_get_text(line, "text");
    struct server_look look = {
        .when = text_or(arena, line, "when", ""),
        .t_us = json_get_integer(line, "t", 0),
        .source = text_or(arena, line, "source", "the server"),
        .error = text_or(arena, line, "error", text ? NULL : "its line has no text"),
        .running = NAN,
        .waiting = NAN,
        .cache = NAN,
        .started = json_copy_text(arena, line, "started"),
    };
    if (!look.error)
        read_page(account, &look, text);
    VEC_PUSH(arena, &account->looks, look);
}

static void take_log(struct server_account *account, const json_t *line)
{
    struct arena *arena = account->arena;
    struct buffer missing = {0};
    size_t at;
    json_t *index;
    json_array_foreach(json_object_get(line, "missing"), at, index) {
        buffer_separate(&missing, ", ");
        buffer_printf(&missing, "%lld", (long long)json_integer_value(index));
    }
    int64_t status = json_get_integer(line, "status", -1);
    account->log.was_asked = true;
    account->log.seen = json_get_integer(line, "seen", -1);
    account->log.missing = buffer_finish(&missing, arena);
    account->log.error = json_copy_text(arena, line, "error");
    if (!account->log.error && status > 0)
        account->log.error =
            arena_printf(arena, "exited with status %lld", (long long)status);
    if (!account->log.error && (status < 0 || account->log.seen < 0))
        account->log.error = "has no result";
}

void server_account_take(struct server_account *account, const json_t *line)
{
    const char *kind = json_get_text(line, "inference");
    if (text_equal(kind, "request") && !json_is_true(json_object_get(line, "warmup")))
        client_totals_add(&account->client, line);
    else if (text_equal(kind, "server"))
        take_look(account, line);
    else if (text_equal(kind, "server-log"))
        take_log(account, line);
}

struct replica {
    const char *source;
    const struct server_look *before, *after;
    bool has_restarted;
};
typedef VEC(struct replica *) replica_list;

static replica_list list_replicas(const struct server_account *account)
{
    replica_list replicas = {0};
    struct map by_source = {0};
    VEC_EACH(look, &account->looks) {
        struct replica *replica = map_get(&by_source, look->source);
        if (!replica) {
            replica = ARENA_NEW(account->arena, struct replica);
            replica->source = look->source;
            map_put(account->arena, &by_source, look->source, replica);
            VEC_PUSH(account->arena, &replicas, replica);
        }
        if (text_equal(look->when, "before") && !replica->before)
            replica->before = look;
        if (text_equal(look->when, "after"))
            replica->after = look;
        replica->has_restarted |= look->has_restarted;
    }
    return replicas;
}

static const char *lack_of_look(struct arena *arena, const struct server_look *look,
                                const char *when)
{
    if (look && look->page)
        return NULL;
    return arena_printf(arena, "was not read %s the traffic%s%s", when,
                        look ? ": " : "", look ? look->error : "");
}

/* SGLang and TensorRT-LLM show a counter only from its first count, so a page may lack
 * it before the traffic, and after it if the replica got none. */
static const char *lack_of(const struct server_account *account,
                           const struct replica *replica)
{
    const char *lack = lack_of_look(account->arena, replica->before, "before");
    if (lack || (lack = lack_of_look(account->arena, replica->after, "after")))
        return lack;
    if (replica->has_restarted)
        return "began its count anew: the server restarted, or the URL does not always "
               "reach the same replica";
    if (!exposition_model(replica->after->page, account->model))
        return arena_printf(account->arena, "has several models, and none is '%s'",
                            account->model);
    VEC_EACH(sample, &replica->after->page->samples)
        if (sample->figure != FIGURE_STARTED)
            return NULL;
    return "has no metric of vLLM, SGLang, TensorRT-LLM or llama.cpp";
}

struct server_count {
    double count, rounding;
    const char *alias; /* another name under which some of it was found */
};

/* Returns why there is none, or NULL. */
static const char *sum_replicas(const struct server_account *account,
                                const replica_list *replicas, enum server_figure figure,
                                struct server_count *sum)
{
    bool has_counter = false;
    VEC_EACH(each, replicas) {
        const struct server_page *before = (*each)->before->page,
                                 *after = (*each)->after->page;
        const char *model = exposition_model(after, account->model);
        has_counter |= exposition_has(after, figure);
        sum->count += exposition_count(after, figure, model, &sum->rounding) -
                      exposition_count(before, figure, model, &sum->rounding);
        sum->alias = text_equal(model, account->model) ? sum->alias : model;
    }
    if (figure == FIGURE_TOKENS && account->client.uncounted)
        return "the server counts only tokens, and some replies had no usage report";
    return has_counter && isfinite(sum->count)
               ? NULL
               : "the server's metrics count no requests";
}

static struct server_difference compare_counts(const struct server_account *account,
                                               enum server_figure figure,
                                               const struct server_count *server)
{
    const struct client_totals *client = &account->client;
    bool in_tokens = figure == FIGURE_TOKENS;
    double least = (double)(in_tokens ? client->least_tokens : client->finished),
           most = in_tokens ? (double)client->most_tokens
                            : least + (double)client->doubtful,
           lacking = least - server->count - server->rounding,
           surplus = server->count - server->rounding - most;
    struct buffer note = {0};
    buffer_printf(&note, "the server counted %.0f %s", server->count,
                  in_tokens ? "output tokens" : "requests");
    if (server->rounding > 0)
        buffer_printf(&note, " (to within %.0f)", ceil(server->rounding));
    if (server->alias)
        buffer_printf(&note, " under the name '%.100s'", server->alias);
    buffer_printf(&note, ", and the client %.0f", least);
    if (most > least)
        buffer_printf(&note, " to %.0f", most);
    if (surplus > 0)
        buffer_puts(&note, ": the service had other traffic, or served some twice");
    if (lacking > 0)
        buffer_puts(&note,
                    ": a replica is not in `metrics`, or something else answered");
    return (struct server_difference){.count = ceil(fmax(0, fmax(lacking, surplus))),
                                      .note = buffer_finish(&note, account->arena),
                                      .is_short = lacking > 0};
}

static struct server_difference by_metrics(const struct server_account *account)
{
    replica_list replicas = list_replicas(account);
    enum server_figure figure = FIGURE_REQUESTS;
    struct server_count sum = {0};
    const char *lack;
    VEC_EACH(each, &replicas) {
        if ((lack = lack_of(account, *each)))
            return (struct server_difference){
                arena_printf(account->arena, "%s %s", (*each)->source, lack)};
        if ((*each)->after->page->lacks_requests)
            figure = FIGURE_TOKENS;
    }
    lack = sum_replicas(account, &replicas, figure, &sum);
    return lack ? (struct server_difference){lack}
                : compare_counts(account, figure, &sum);
}

static struct server_difference by_log(const struct server_account *account)
{
    int64_t seen = account->log.seen, finished = account->client.finished;
    if (account->log.error)
        return (struct server_difference){arena_printf(
            account->arena, "the command for the server's log %s", account->log.error)};
    const char *note = arena_printf(
        account->arena, "the server's log has %lld of %lld completed requests%s%s",
        (long long)seen, (long long)finished,
        *account->log.missing ? "; the first that it lacks: " : "",
        account->log.missing);
    return (struct server_difference){.count = fabs((double)(finished - seen)),
                                      .note = note,
                                      .is_short = seen < finished};
}

/* Neither of two accounts makes up for the other. */
struct server_difference server_account_reconcile(const struct server_account *account)
{
    if (!account->looks.count && !account->log.was_asked)
        return (struct server_difference){"the server's own account was not read"};
    if (!account->looks.count || !account->log.was_asked)
        return account->log.was_asked ? by_log(account) : by_metrics(account);
    struct server_difference metrics = by_metrics(account), log = by_log(account);
    if (metrics.unavailable || log.unavailable)
        return metrics.unavailable ? metrics : log;
    return (struct server_difference){
        .count = fmax(metrics.count, log.count),
        .note = arena_printf(account->arena, "%s; %s", metrics.note, log.note),
        .is_short = metrics.is_short || log.is_short};
}
