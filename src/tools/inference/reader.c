/* SPDX-License-Identifier: Apache-2.0
 * Reads the observations of the inference probe. */
#include <string.h>

#include "base/text.h"
#include "tools/inference/figures.h"
#include "tools/inference/server.h"
#include "tools/observed.h"
#include "tools/tool.h"

enum { CAPTURE_VERSION = 1 };

struct capture {
    const json_t *plan;
    struct inference_account account;
    struct server_account server;
    unsigned server_line;
    bool is_done;
};

static bool recognise(const char *text)
{
    return strstr(text, OBSERVED_MARK("inference"));
}

static struct capture *capture_of(struct observed *observed)
{
    if (observed->state)
        return observed->state;
    struct capture *capture = ARENA_NEW(&observed->arena, struct capture);
    capture->plan = json_object_get(observed->first, "plan");
    capture->server = (struct server_account){&observed->arena,
                                              json_get_text(capture->plan, "model")};
    capture->server_line = observed->run->line;
    account_open(&capture->account, capture->plan, observed->run->line);
    return observed->state = capture;
}

static void take_line(struct observed *observed, struct observed_line line)
{
    struct capture *capture = capture_of(observed);
    const char *kind = json_get_text(line.json, "inference");
    account_take(&capture->account, line.json, line.line);
    server_account_take(&capture->server, line.json);
    if (kind && text_starts(kind, "server"))
        capture->server_line = line.line;
    capture->is_done = text_equal(json_get_text(line.json, "end"), "done");
}

static void add_facts(struct reading *reading, struct run *run,
                      const struct capture *capture)
{
    const struct inference_account *account = &capture->account;
    const char *job = json_get_text(capture->plan, "job");
    reading_fact(reading, run, "job", job);
    reading_fact(reading, run, "model", json_get_text(capture->plan, "model"));
    reading_fact(reading, run, "traffic", json_get_text(capture->plan, "traffic"));
    double rate = json_get_number(capture->plan, "rate",
                                  account->span > 0 ? (double)(account->offered - 1) *
                                                          1e6 / (double)account->span
                                                    : 0);
    if (text_equal(job, "search"))
        reading_fact(reading, run, "rate", number_format(rate, 4).text);
}

/* However the client ended, that is no failure of the service. */
static void settle(struct reading *reading, const struct observed *observed,
                   const struct capture *capture)
{
    const struct inference_account *account = &capture->account;
    const struct source *source = reading->source;
    struct run *run = observed->run;
    /* With the status 1 it has said why. */
    bool is_cut =
        source->ending != ENDING_EXIT || (source->code > 1 && !observed->has_end);
    if (account->wrong.text)
        reading_mark(reading, run, RUN_FAILED, account->wrong.line, "%s",
                     account->wrong.text);
    if (is_cut)
        reading_mark(reading, run, RUN_INCOMPLETE, observed->last_line,
                     "the client %s%s%s",
                     ending_describe(&reading->scratch, source->ending, source->code),
                     source->cause ? ": " : "", source->cause ? source->cause : "");
    if (account->doubt.text)
        reading_mark(reading, run, RUN_INCOMPLETE, account->doubt.line, "%s%s",
                     observed->has_end ? "" : "it has no end, and ",
                     account->doubt.text);
    if (!capture->is_done)
        reading_mark(reading, run, RUN_INCOMPLETE, observed->last_line,
                     observed->has_end ? "it was aborted" : "it has no end");
    if (source->code)
        reading_mark(reading, run, RUN_INCOMPLETE, observed->last_line, "the client %s",
                     ending_describe(&reading->scratch, source->ending, source->code));
}

static void emit_server(struct reading *reading, struct run *run,
                        const struct capture *capture)
{
    static const char *const metric = "inference.unreconciled";
    struct server_difference difference = server_account_reconcile(&capture->server);
    if (difference.unavailable)
        reading_unavailable(reading, run, metric, difference.unavailable, NULL,
                            capture->server_line);
    else
        reading_number(reading, run, metric, difference.count, NULL,
                       reading_label(reading, NULL, "note", difference.note),
                       capture->server_line);
}

static void emit_profile(struct reading *reading, struct run *run, const json_t *plan)
{
    static const struct label facts[] = {{"url", "inference.url"},
                                         {"api", "inference.api"},
                                         {"build", "inference.build"}};
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        if (json_get_text(plan, facts[i].key))
            reading_text(reading, run, facts[i].value,
                         json_get_text(plan, facts[i].key), NULL, run->line);
    if (json_is_number(json_object_get(plan, "speed")))
        reading_number(reading, run, "inference.speed",
                       json_get_number(plan, "speed", 0), NULL, NULL, run->line);
    if (json_is_number(json_object_get(plan, "lag")))
        reading_number(reading, run, "inference.allowed_lag",
                       json_get_number(plan, "lag", 0) / 1e3, NULL, NULL, run->line);
}

static void emit_run(struct reading *reading, struct run *run,
                     const struct capture *capture)
{
    /* The figures are the service's, and tell against no machine that called it. */
    run->facts = labels_with(reading->pool, run->facts, "node", NULL);
    run->facts = labels_with(reading->pool, run->facts, "hosts", NULL);
    inference_emit_figures(reading, run, &capture->account);
    emit_server(reading, run, capture);
    emit_profile(reading, run, capture->plan);
    if (!text_equal(labels_get(run->facts, "job"), "search"))
        inference_emit_course(reading, run, &capture->account);
    /* The status is settled, and reading_close() would fail a run for a crash. */
    const struct source *source = reading->source;
    reading->source = &(struct source){.file = source->file, .ending = ENDING_EXIT};
    reading_close(reading, run);
    reading->source = source;
}

static int read_run(struct reading *reading, struct observed *observed,
                    struct error *err)
{
    struct capture *capture = capture_of(observed);
    account_finish(&capture->account);
    add_facts(reading, observed->run, capture);
    settle(reading, observed, capture);
    int result = reading_open(reading, observed->run, err);
    if (result == 0)
        emit_run(reading, observed->run, capture);
    account_release(&capture->account);
    return result;
}

static int read_runs(struct reading *reading, struct error *err)
{
    return observed_follow(reading, "inference", CAPTURE_VERSION, take_line, read_run,
                           err);
}

static const char *const yields[] = {"inference.*", NULL};

const struct tool tool_inference = {
    .name = "inference",
    .summary = "shakedown probe inference --raw",
    .input = TOOL_LOG,
    .is_ours = true,
    .yields = yields,
    .command = "shakedown run inference --approve",
    .explains_exit = true,
    .recognise = recognise,
    .read = read_runs,
};

const struct tool tool_inference_member = OBSERVED_MEMBER("inference");
