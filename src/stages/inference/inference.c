/* SPDX-License-Identifier: Apache-2.0
 * The stage `inference`: the agreed traffic, and then the search for the highest rate.
 * The runner ends it after wrong output. */
#include <math.h>

#include "analysis/inference/search.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "stages/inference/traffic.h"
#include "stages/wants.h"

#define JOB_FILE "job.json"
#define TRACE_FILE "trace"

/* The spare time is for reading a trace, meeting, and asking the server. */
enum { SPARE_S = 600, OUTPUT_LIMIT = 1 << 30 };

static int replays_asked(const struct contract *contract)
{
    return wants_repeats(contract, (const char *const[]){"inference.*", NULL}, "job",
                         "replay");
}

static const char *job_text(struct arena *arena, const struct stage_input *input,
                            const char *kind, double speed)
{
    const struct inference_method *method = input->contract->inference;
    const struct stage_traffic *traffic = input->traffic;
    struct buffer text = {0};
    json_t *job = stage_traffic_job(method, traffic, kind, speed);
    if (traffic->trace_text)
        json_put_text(job, "trace", TRACE_FILE);
    json_put_text(job, "trace_sha256", traffic->text_sha256);
    if (method->clients.count)
        json_object_set_new(job, "clients", json_text_list(&method->clients));
    json_add_line(&text, job);
    json_decref(job);
    return buffer_finish(&text, arena);
}

static void add_members(struct arena *arena, const struct stage_input *input,
                        const char *kind, double speed, struct task *task)
{
    const string_list *clients = &input->contract->inference->clients;
    struct member leader = {.node = clients->count ? clients->items[0] : TASK_HERE,
                            .argv = TASK_WORDS(arena, TASK_SELF, "probe", "inference",
                                               "--raw", "--job", JOB_FILE),
                            .tool = "inference",
                            .labels =
                                TASK_WORDS(arena, arena_printf(arena, "job=%s", kind)),
                            .ready = clients->count ? "ready " : NULL};
    if (clients->count)
        VEC_PUSH(arena, &leader.argv, "--serve");
    struct task_file job = {JOB_FILE, job_text(arena, input, kind, speed)};
    VEC_PUSH(arena, &leader.files, job);
    if (input->traffic->trace_text)
        VEC_PUSH(arena, &leader.files,
                 (struct task_file){TRACE_FILE, input->traffic->trace_text});
    VEC_PUSH(arena, &task->members, leader);
    for (size_t i = 0; i < clients->count; i++)
        VEC_PUSH(arena, &task->members,
                 (struct member){
                     .node = clients->items[i],
                     .argv = TASK_WORDS(arena, TASK_SELF, "probe", "inference", "--raw",
                                        arena_printf(arena, "--connect=%s", TASK_TOKEN),
                                        arena_printf(arena, "--position=%zu", i)),
                     .tool = "inference-member"});
}

static void plan_run(struct arena *arena, const struct stage_input *input,
                     const char *kind, int number, double speed, task_list *tasks)
{
    const struct inference_method *method = input->contract->inference;
    double span_s = input->traffic->span_s / speed;
    struct task task = {
        .name = arena_printf(arena, "%s %d", kind, number),
        .claims = TASK_WORDS(arena, "*"),
        .is_here = method->clients.count == 0,
        .is_stress = true,
        .shares_gpus = true,
        .estimate_ms = (int64_t)ceil(1000 * span_s),
        .deadline_ms =
            (int64_t)(1000 *
                      (span_s + (method->warmup + 1) * method->timeout_s + SPARE_S)),
        .output_limit = OUTPUT_LIMIT};
    add_members(arena, input, kind, speed, &task);
    VEC_PUSH(arena, tasks, task);
}

static void pass_record(void *context, const struct run *run,
                        const struct record *record)
{
    (void)context, (void)run, (void)record;
}

static void note_run(void *context, const struct run *run)
{
    (void)run;
    *(bool *)context = true;
}

/* It did not if it was refused. A dry run goes on as if it had. */
static bool last_step_ran(const struct stage_input *input)
{
    bool has_run = !input->results || input->step == 0;
    if (input->results)
        input->results->read(input->results,
                             &(struct sink){pass_record, note_run, &has_run});
    return has_run;
}

/* Why nothing can be sent, or NULL. */
static const char *why_not(struct arena *arena, const struct stage_input *input)
{
    string_list absent = {0};
    if (input->is_rehearsal)
        return "a rehearsal must not call the service, nor run its rollback";
    VEC_EACH(client, &input->contract->inference->clients)
        if (!list_has(&input->nodes, *client))
            VEC_PUSH(arena, &absent, *client);
    return absent.count ? arena_printf(arena, "of its clients, %s cannot take part",
                                       hostlist_compress(arena, &absent))
                        : NULL;
}

static void describe_rest(struct arena *arena, const struct stage_input *input)
{
    const struct inference_method *method = input->contract->inference;
    if (method->search.steps)
        stage_remark(arena, input,
                     "up to %d more run%s of the search, at rates from %s to %s "
                     "requests/s that follow from the results",
                     method->search.steps - 1,
                     text_plural((size_t)method->search.steps - 1),
                     number_format(method->search.from, 6).text,
                     number_format(method->search.to, 6).text);
    if (method->rollback)
        stage_remark(arena, input, "after a wrong answer or a leak, on %s: %s",
                     TASK_HERE, method->rollback);
}

/* The rate of a step of the search, from 0; or 0 for none. A resumed stage has later
 * steps' results already, and comes to each step as it did at first. */
static double choose_rate(struct arena *arena, const struct stage_input *input,
                          size_t step)
{
    const struct inference_method *method = input->contract->inference;
    struct search search = {0};
    if (!method->search.steps || (!input->results && step))
        return 0;
    if (input->results)
        input->results->search(input->results, &search);
    if (search.steps.count < step)
        return 0;
    search.steps.count = step;
    if (step)
        stage_remark(arena, input, "%s",
                     search_describe(arena, VEC_LAST(&search.steps)));
    return step && VEC_LAST(&search.steps)->rate == 0 ? 0
                                                      : search_next(method, &search);
}

static bool plan_search(struct arena *arena, const struct stage_input *input, int step,
                        task_list *tasks)
{
    const struct stage_traffic *traffic = input->traffic;
    double rate = choose_rate(arena, input, (size_t)step);
    if (rate > 0)
        plan_run(arena, input, "search", step + 1,
                 rate * traffic->span_s / (double)(traffic->requests - 1), tasks);
    else if (!input->results)
        describe_rest(arena, input);
    return rate > 0;
}

static bool plan(struct arena *arena, const struct stage_input *input, task_list *tasks)
{
    int replays = replays_asked(input->contract);
    const char *reason = why_not(arena, input);
    if (reason)
        stage_remark(arena, input, "no traffic is sent, since %s", reason);
    if (reason || !last_step_ran(input))
        return false;
    if (input->step >= replays)
        return plan_search(arena, input, input->step - replays, tasks);
    plan_run(arena, input, "replay", input->step + 1, 1, tasks);
    return true;
}

static const string_list *own_nodes(const struct contract *contract)
{
    return &contract->inference->clients;
}

const struct stage_driver stage_inference = {STAGE_INFERENCE, plan, .listens = true,
                                             .needs_section = true,
                                             .own_nodes = own_nodes};
