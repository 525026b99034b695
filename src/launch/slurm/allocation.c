/* SPDX-License-Identifier: Apache-2.0 */
/* An allocation of our own: asking for it, waiting, and giving it back. */

#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hostlist.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "launch/slurm/slurm.h"

enum {
    MINUTE_MS = 60000,
    QUEUE_MS = 30 * MINUTE_MS, /* the wait for an allocation, without a budget */
    TICK_MS = 100,
    FIRST_LOOK_US = 1000000, /* at the queue; each pause is twice the last */
    LONGEST_PAUSE_US = 30000000,
    LET_GO_US = 5000000,
};

#define GRANTED "@sd-job "

/* What to ask for. */
struct request {
    string_list nodes;
    int64_t gpus;
};

/* A step sees only the GPUs that its job asked for, even on whole nodes. Asking for
 * fewer than a node has would make it look faulty, so the most is the default. */
static int plan_request(struct site *site, const string_list *nodes,
                        struct request *request, struct error *err)
{
    struct arena *arena = &site->arena;
    const char *gpus = pairs_get(&site->options, "gpus");
    struct map known = {0};
    if (slurm_read_nodes(site, &known, err) < 0)
        return -1;
    request->gpus = 0;
    VEC_EACH(name, nodes) {
        const struct node *node = map_get(&known, *name);
        slurm_leave_out(site, *name, slurm_out_of_service(site, node, false));
        if (node && !node->is_in_partition)
            slurm_leave_out(site, *name,
                            arena_printf(arena, "it is not in Slurm's partition %s",
                                         pairs_get(&site->options, "partition")));
        if (node && !pairs_get(&site->unreachable, *name) && node->gpus > request->gpus)
            request->gpus = node->gpus;
    }
    if (gpus)
        integer_parse(gpus, &request->gpus);
    VEC_EACH(name, nodes) {
        const struct node *node = map_get(&known, *name);
        if (node && node->gpus < request->gpus)
            slurm_leave_out(
                site, *name,
                arena_printf(arena,
                             "Slurm offers %lld GPUs on it, and the allocation "
                             "takes %lld on each node (--gpus)",
                             (long long)node->gpus, (long long)request->gpus));
    }
    return slurm_remaining(site, nodes, &request->nodes, err);
}

/* salloc's command says the job's id, and holds the allocation until its input ends. */
static string_list salloc_words(struct site *site, const struct request *request)
{
    static const char hold[] = "echo \"" GRANTED "$SLURM_JOB_ID\"; read -r _ || :";
    static const char *const passed[] = {"partition", "account", "reservation"};
    struct arena *arena = &site->arena;
    string_list argv =
        TASK_WORDS(arena, "salloc", "--exclusive", "--mem=0", "--no-kill", "--no-bell",
                   arena_printf(arena, "--nodes=%zu", request->nodes.count),
                   arena_printf(arena, "--nodelist=%s",
                                hostlist_compress(arena, &request->nodes)));
    for (size_t i = 0; i < COUNT_OF(passed); i++)
        if (pairs_get(&site->options, passed[i]))
            VEC_PUSH(arena, &argv,
                     arena_printf(arena, "--%s=%s", passed[i],
                                  pairs_get(&site->options, passed[i])));
    if (request->gpus)
        VEC_PUSH(arena, &argv,
                 arena_printf(arena, "--gres=gpu:%lld", (long long)request->gpus));
    /* A minute more, so that Slurm never ends a campaign that keeps to its budget. */
    if (site->budget_ms)
        VEC_PUSH(
            arena, &argv,
            arena_printf(arena, "--time=%lld",
                         (long long)(site->budget_ms + MINUTE_MS - 1) / MINUTE_MS + 1));
    slurm_add_words(site, &argv, site_values(site, "salloc-option"));
    slurm_add_words(site, &argv,
                    TASK_WORDS(arena, arena_printf(arena, "--job-name=%s", site->tag),
                               "sh", "-c", hold));
    return argv;
}

/* The live jobs of this campaign and user, each as "ID REASON". */
static int own_jobs(struct site *site, string_list *jobs, struct error *err)
{
    struct arena *arena = &site->arena;
    return slurm_ask(site,
                     TASK_WORDS(arena, "squeue", "--all", "--noheader",
                                "--format=%i %r",
                                "--states=PENDING,CONFIGURING,RUNNING,SUSPENDED",
                                arena_printf(arena, "--name=%s", site->tag),
                                arena_printf(arena, "--user=%u", (unsigned)getuid())),
                     jobs, err);
}

static int cancel_own_jobs(struct site *site, bool are_stale, struct error *err)
{
    string_list jobs, ignored;
    if (own_jobs(site, &jobs, err) < 0)
        return -1;
    VEC_EACH(job, &jobs) {
        const char *id = text_word(&site->arena, *job);
        if (are_stale)
            site_say(site, "cancelling Slurm job %s, left by an earlier run", id);
        if (slurm_ask(site, TASK_WORDS(&site->arena, "scancel", "--quiet", id),
                      &ignored, err) < 0)
            return -1;
    }
    return 0;
}

void slurm_release(struct site *site)
{
    struct allocation *allocation = site->state;
    struct error err;
    site->state = NULL;
    if (!allocation || !allocation->holder)
        return;
    int64_t until_us = clock_steady_us() + LET_GO_US;
    while (!channel_end(allocation->holder, 0) && clock_steady_us() < until_us)
        usleep(10000);
    while (!channel_end(allocation->holder, SIGKILL) &&
           clock_steady_us() < until_us + LET_GO_US)
        usleep(10000);
    if (cancel_own_jobs(site, false, &err) < 0)
        site_say(site, "the allocation may remain; end it with `scancel --name=%s`: %s",
                 site->tag, err.text);
}

/* When our end of its input closes, however we end, salloc gets SIGHUP. That gives
 * up an allocation, and also a place in the queue. */
static void submit(struct site *site, const struct request *request)
{
    struct allocation *allocation = ARENA_NEW(&site->arena, struct allocation);
    string_list argv = TASK_WORDS(
        &site->arena, "sh", "-c",
        "exec 3<&0; { read -r _ <&3; kill -HUP 0; } >/dev/null 2>&1 & exec \"$@\" 3<&-",
        "sh");
    slurm_add_words(site, &argv, salloc_words(site, request));
    allocation->holder = channel_open(&site->arena, &argv);
    site->state = allocation;
}

static bool take_grant(void *context, struct channel *channel, const char *line)
{
    struct site *site = context;
    struct allocation *allocation = site->state;
    (void)channel;
    if (!text_starts(line, GRANTED))
        return false;
    allocation->id = text_word(&site->arena, line + strlen(GRANTED));
    return true;
}

static const char *explain_pending(struct site *site)
{
    static const struct pair meanings[] = {
        {"Resources", "other jobs are using its nodes"},
        {"Priority", "jobs of higher priority are ahead of it"},
        {"ReqNodeNotAvail", "a node is in use, reserved or out of service"},
        {"Reservation", "its reservation has not begun"},
        {"PartitionTimeLimit", "the partition allows less time; lower --budget"},
        {"Partition", "the partition is closed, or does not allow such a job"},
        {"Assoc", "a limit of the account holds it back"},
        {"QOS", "a limit of its quality of service holds it back"},
        {"JobHeld", "it is held"},
    };
    string_list jobs;
    struct error ignored;
    if (own_jobs(site, &jobs, &ignored) < 0 || jobs.count == 0)
        return NULL;
    const char *id = text_word(&site->arena, jobs.items[0]),
               *reason = text_skip_space(strchrnul(jobs.items[0], ' ')),
               *meaning = "it has not started";
    for (size_t i = COUNT_OF(meanings); i-- > 0;)
        meaning = text_starts(reason, meanings[i].key) ? meanings[i].value : meaning;
    return arena_printf(&site->arena, "Slurm job %s is waiting: %s (%s)", id, meaning,
                        reason);
}

/* A node that fails meanwhile would keep the job in the queue for ever. */
static int follow_nodes(struct site *site, struct request *request, struct error *err)
{
    string_list asked = request->nodes;
    struct error cause;
    if (plan_request(site, &asked, request, &cause) < 0)
        return request->nodes.count ? 0 : error_set(err, "%s", cause.text);
    if (request->nodes.count < asked.count) {
        slurm_release(site);
        submit(site, request);
    }
    return 0;
}

static int await_grant(struct site *site, struct request *request, struct error *err)
{
    int64_t limit_ms = site->budget_ms ? site->budget_ms : QUEUE_MS,
            until_us = clock_steady_us() + limit_ms * 1000, pause_us = FIRST_LOOK_US,
            look_us = clock_steady_us() + pause_us;
    const char *told = NULL;
    while (!interrupt_requested()) {
        struct allocation *allocation = site->state;
        struct channel *holder = allocation->holder;
        struct pollfd watched[2];
        channel_flush(holder, watched);
        poll(watched, 2, TICK_MS);
        channel_read(holder, watched, take_grant, site);
        if (allocation->id)
            return 0;
        if (holder->errors < 0)
            return error_set(err, "Slurm gave no allocation: %s", holder->said);
        if (clock_steady_us() > until_us)
            return error_set(err, "Slurm gave no allocation within %lld s%s%s",
                             (long long)limit_ms / 1000, told ? ". " : "",
                             told ? told : "");
        if (clock_steady_us() < look_us)
            continue;
        const char *why = explain_pending(site);
        if (why && !text_equal(why, told))
            site_say(site, "%s; giving up at %s", told = why,
                     clock_format(clock_now_us() + until_us - clock_steady_us()).text);
        if (follow_nodes(site, request, err) < 0)
            return -1;
        pause_us = 2 * pause_us < LONGEST_PAUSE_US ? 2 * pause_us : LONGEST_PAUSE_US;
        look_us = clock_steady_us() + pause_us;
    }
    return error_set(err, "interrupted while waiting for an allocation");
}

int slurm_allocate(struct site *site, const string_list *nodes, struct error *err)
{
    struct allocation *allocation = site->state;
    struct request request = {0};
    if (plan_request(site, nodes, &request, err) < 0)
        return -1;
    if (site->dry_run) {
        string_list argv = salloc_words(site, &request);
        site_say(site, "%s", task_describe_command(&site->arena, &argv));
        allocation->id = "JOB";
        return 0;
    }
    /* The folder's lock is ours, so a job of this name has no controller. */
    if (cancel_own_jobs(site, true, err) < 0)
        return -1;
    submit(site, &request);
    return await_grant(site, &request, err);
}
