/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/inference/server.h"

#include <math.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/secrets.h"
#include "base/text.h"
#include "probes/http/client.h"
#include "probes/inference/server_log.h"
#include "probes/inference/tenants.h"
#include "tools/inference/exposition.h"
#include "tools/inference/server.h"

enum {
    PATIENCE_S = 5,
    LOOK_US = 10000000,
    SETTLE_US = 10000000,
    SETTLE_PAUSE_MS = 200,
    DRILL_PERIOD_US = 2000000,
    LONGEST_LOG_S = 300,
    NAP_MS = 50,
    SHORTEST_KEY = 8,
    LONGEST_PAGE = 64 << 20,
};

/* Each has a thread of its own, so that a dead replica holds up no other. */
struct metrics_source {
    struct server_watch *watch;
    const char *url, *shown;
    string_list headers;
    pthread_t thread;
    bool has_thread;
    json_t *line; /* of its last look */
};

struct server_watch {
    struct arena arena;
    struct tenants tenants;
    const struct inference_job *job;
    const char *nonce;
    struct outlet *outlet;
    VEC(struct metrics_source) sources;
    json_t *earlier; /* the lines that the next count starts from */
    struct client_totals warmup, traffic;
    struct log_search log;
    int64_t start_us;
    atomic_bool is_over;
};

/* All before the path, in one spelling. Two that are equal here are so to any parser.
 */
static const char *origin_of(struct arena *arena, const char *url)
{
    const char *authority = text_after(url, "://");
    size_t length =
        authority ? (size_t)(authority - url) + strcspn(authority, "/?#") : strlen(url);
    char *origin = text_lower(arena_strndup(arena, url, length));
    const char *usual_port = text_starts(origin, "https://") ? ":443" : ":80";
    if (text_ends(origin, usual_port))
        origin[length - strlen(usual_port)] = '\0';
    return origin;
}

static void add_source(struct server_watch *watch, const char *url,
                       const char *authorization)
{
    struct arena *arena = &watch->arena;
    const struct inference_method *method = &watch->job->method;
    struct metrics_source source = {watch, url, secrets_masked(arena, url, environ)};
    VEC_PUSH(arena, &source.headers, "Accept: text/plain; version=0.0.4");
    if (authorization &&
        text_equal(origin_of(arena, url), origin_of(arena, method->url)))
        VEC_PUSH(arena, &source.headers, authorization);
    VEC_PUSH(arena, &watch->sources, source);
}

struct download {
    struct buffer page;
    int64_t until_us;
};

static bool receive_page(void *context, const char *data, size_t length)
{
    struct download *download = context;
    buffer_add(&download->page, data, length);
    return download->page.length <= LONGEST_PAGE &&
           clock_steady_us() < download->until_us;
}

/* A label may hold a key. Only whole ones, since a part may be a metric's name. */
static const char *without_keys(struct arena *arena, const struct tenants *tenants,
                                const char *text)
{
    VEC_EACH(tenant, &tenants->all)
        if (tenant->key && strlen(tenant->key) >= SHORTEST_KEY)
            text = text_replace(
                arena, text, tenant->key,
                arena_printf(arena, "[masked %d]", (int)(tenant - tenants->all.items)));
    return secrets_masked(arena, text, environ);
}

/* llama.cpp tells its start only in a header. */
static void put_page(const struct tenants *tenants, json_t *line, struct buffer *page,
                     struct http_response *response)
{
    struct arena scratch = {0};
    struct buffer selected = {0};
    exposition_select(buffer_text(page), &selected);
    json_put_text(line, "text",
                  without_keys(&scratch, tenants, buffer_finish(&selected, &scratch)));
    json_put_text(line, "started",
                  http_header(&scratch, response, "Process-Start-Time-Unix"));
    arena_release(&scratch);
}

static int fetch_page(const struct metrics_source *source, json_t *line,
                      struct error *err)
{
    struct http_client *client = http_open(err);
    if (!client)
        return -1;
    struct download download = {.until_us = clock_steady_us() + LOOK_US};
    struct http_response response = {0};
    struct http_request request = {.method = "GET",
                                   .url = source->url,
                                   .headers = source->headers,
                                   .ca_file = source->watch->job->method.ca_file,
                                   .patience_s = PATIENCE_S,
                                   .receive = receive_page,
                                   .context = &download};
    int result =
        http_perform(client, &request, &response, err) == HTTP_ANSWERED ? 0 : -1;
    if (result == 0 && response.status != 200)
        result = error_set(err, "it answers with status %ld", response.status);
    if (result == 0)
        put_page(&source->watch->tenants, line, &download.page, &response);
    buffer_release(&download.page);
    http_response_release(&response);
    http_close(client);
    return result;
}

/* Until the line is printed, `t` is on the steady clock. */
static json_t *look_at(const struct metrics_source *source)
{
    struct error err;
    json_t *line =
        json_pack("{ss ss sI so}", "inference", "server", "when", "", "t",
                  (json_int_t)clock_steady_us(), "source", json_text(source->shown));
    if (fetch_page(source, line, &err) < 0)
        json_put_text(line, "error", err.text);
    return line;
}

static void print_look(const struct server_watch *watch, const json_t *look,
                       const char *when)
{
    json_t *line = json_deep_copy(look);
    json_put_text(line, "when", when);
    json_put_number(line, "t",
                    (double)(json_get_integer(look, "t", 0) - watch->start_us));
    outlet_put(watch->outlet, line);
}

static void *look_once(void *context)
{
    struct metrics_source *source = context;
    source->line = look_at(source);
    return NULL;
}

static void *keep_looking(void *context)
{
    const struct metrics_source *source = context;
    const struct server_watch *watch = source->watch;
    for (int64_t due_us = watch->start_us + DRILL_PERIOD_US; !watch->is_over;) {
        if (clock_steady_us() < due_us) {
            poll(NULL, 0, NAP_MS);
            continue;
        }
        json_t *line = look_at(source);
        print_look(watch, line, "during");
        json_decref(line);
        while (due_us <= clock_steady_us())
            due_us += DRILL_PERIOD_US;
    }
    return NULL;
}

/* Signals stay with the calling thread. */
static void start_threads(struct server_watch *watch, void *(*work)(void *source))
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    VEC_EACH(source, &watch->sources)
        source->has_thread = pthread_create(&source->thread, NULL, work, source) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void join_threads(struct server_watch *watch)
{
    VEC_EACH(source, &watch->sources) {
        if (source->has_thread)
            pthread_join(source->thread, NULL);
        source->has_thread = false;
    }
}

static json_t *look_at_all(struct server_watch *watch)
{
    json_t *lines = json_array();
    start_threads(watch, look_once);
    join_threads(watch);
    VEC_EACH(source, &watch->sources) {
        json_array_append_new(lines, source->line ? source->line : look_at(source));
        source->line = NULL;
    }
    return lines;
}

static void take_looks(struct server_account *account, const json_t *lines,
                       const char *when)
{
    size_t index;
    json_t *line;
    json_array_foreach(lines, index, line) {
        json_put_text(line, "when", when);
        server_account_take(account, line);
    }
}

static bool has_drained(const struct server_account *account)
{
    VEC_EACH(look, &account->looks)
        if (text_equal(look->when, "after") && look->running + look->waiting > 0)
            return false;
    return true;
}

/* Counters may lag behind the replies. So look until they have all that they must, and
 * then stand still; a surplus cannot go away. A drill loses counts with its
 * replicas, and waits for their queues instead. */
static void look_until_settled(struct server_watch *watch,
                               const struct client_totals *totals)
{
    struct arena scratch = {0};
    int64_t until_us = clock_steady_us() + SETTLE_US;
    json_t *lines = NULL;
    for (const char *last_note = ""; watch->sources.count;
         poll(NULL, 0, SETTLE_PAUSE_MS)) {
        struct server_account account = {&scratch, watch->job->method.model,
                                         .client = *totals};
        json_decref(lines);
        lines = look_at_all(watch);
        take_looks(&account, watch->earlier, "before");
        take_looks(&account, lines, "after");
        struct server_difference found = server_account_reconcile(&account);
        bool stands =
            !found.is_short && (found.count > 0 || text_equal(found.note, last_note));
        if (clock_steady_us() >= until_us ||
            (watch->job->goes_round ? has_drained(&account) : stands))
            break;
        last_note = found.note;
    }
    json_decref(watch->earlier);
    watch->earlier = lines;
    arena_release(&scratch);
}

static void print_looks(const struct server_watch *watch, const char *when)
{
    size_t index;
    json_t *line;
    json_array_foreach(watch->earlier, index, line)
        print_look(watch, line, when);
}

struct server_watch *server_watch_open(const struct inference_job *job,
                                       const char *nonce, struct outlet *outlet)
{
    struct server_watch *watch = memory_required(calloc(1, sizeof *watch));
    struct error told_by_engine;
    tenants_read(&watch->arena, &job->method, nonce, &watch->tenants, &told_by_engine);
    watch->job = job;
    watch->nonce = nonce;
    watch->outlet = outlet;
    VEC_EACH(url, &job->method.metrics)
        add_source(watch, *url,
                   watch->tenants.all.count ? watch->tenants.all.items->authorization
                                            : NULL);
    watch->earlier = look_at_all(watch);
    return watch;
}

void server_watch_note(struct server_watch *watch, const json_t *line)
{
    if (!text_equal(json_get_text(line, "inference"), "request"))
        return;
    bool is_warmup = json_is_true(json_object_get(line, "warmup"));
    client_totals_add(is_warmup ? &watch->warmup : &watch->traffic, line);
    if (watch->job->method.log && !is_warmup && server_must_count(line))
        log_search_add(&watch->log, line);
}

void server_watch_before(struct server_watch *watch)
{
    look_until_settled(watch, &watch->warmup);
}

void server_watch_start(struct server_watch *watch, int64_t start_us)
{
    watch->start_us = start_us;
    print_looks(watch, "before");
    if (watch->job->goes_round)
        start_threads(watch, keep_looking);
}

static void stop_looking(struct server_watch *watch)
{
    watch->is_over = true;
    join_threads(watch);
}

void server_watch_after(struct server_watch *watch)
{
    const struct inference_method *method = &watch->job->method;
    stop_looking(watch);
    look_until_settled(watch, &watch->traffic);
    print_looks(watch, "after");
    if (method->log)
        outlet_put(
            watch->outlet,
            log_search_run(&watch->log, method->log, watch->nonce,
                           (int64_t)(fmin(method->timeout_s, LONGEST_LOG_S) * 1e6)));
}

void server_watch_close(struct server_watch *watch)
{
    stop_looking(watch);
    json_decref(watch->earlier);
    log_search_release(&watch->log);
    arena_release(&watch->arena);
    free(watch);
}
