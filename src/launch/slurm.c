/* SPDX-License-Identifier: Apache-2.0 */
/* The launcher for Slurm: one job step of agents, in the user's allocation or ours. */

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hostlist.h"
#include "base/interrupt.h"
#include "base/map.h"
#include "base/text.h"
#include "launch/channel.h"

enum {
    CLIENT_MS = 60000,
    MINUTE_MS = 60000,
    QUEUE_MS = 30 * MINUTE_MS, /* the wait for an allocation, without a budget */
    TICK_MS = 100,
    FIRST_LOOK_US = 1000000, /* at the queue; each pause is twice the last */
    LONGEST_PAUSE_US = 30000000,
    LET_GO_US = 5000000,
};

#define GRANTED "@sd-job "

struct allocation {
    const char *id;
    struct channel *holder; /* salloc, if the allocation is ours */
};

/* A node as sinfo has it. */
struct node {
    const char *state, *reason;
    int64_t gpus;
    bool is_in_partition;
};

static void add_all(struct site *site, string_list *list, string_list more)
{
    VEC_EACH(word, &more)
        VEC_PUSH(&site->arena, list, *word);
}

/* Returns the lines that a client prints; none if it fails. */
static int ask(struct site *site, string_list argv, string_list *lines,
               struct error *err)
{
    /* These would filter what the clients list, or make them ask a question. */
    string_list whole = TASK_WORDS(
        &site->arena, "sh", "-c",
        "unset SINFO_PARTITION SQUEUE_ACCOUNT SQUEUE_LICENSES SQUEUE_NAMES "
        "SQUEUE_PARTITION SQUEUE_QOS SQUEUE_STATES SQUEUE_USERS SCANCEL_ACCOUNT "
        "SCANCEL_INTERACTIVE SCANCEL_NAME SCANCEL_PARTITION SCANCEL_QOS SCANCEL_STATE "
        "SCANCEL_USER SCANCEL_WCKEY; exec \"$0\" \"$@\"");
    add_all(site, &whole, argv);
    const char *output = site_ask(site, &whole, NULL, CLIENT_MS, err);
    *lines = (string_list){0};
    if (!output) {
        struct error cause = *err;
        return error_set(err, "%s%.900s", argv.items[0], cause.text + strlen("sh"));
    }
    string_list all = text_split(&site->arena, output, '\n');
    VEC_EACH(line, &all)
        if (**line)
            VEC_PUSH(&site->arena, lines, *line);
    return 0;
}

static const char *outer_job(void)
{
    const char *id = getenv("SLURM_JOB_ID");
    return id && *id ? id : NULL;
}

/* One field of a job that has not ended, or NULL. */
static const char *job_field(struct site *site, const char *id, const char *format,
                             struct error *err)
{
    struct arena *arena = &site->arena;
    string_list lines;
    if (ask(site,
            TASK_WORDS(arena, "squeue", "--noheader",
                       arena_printf(arena, "--jobs=%s", id), format),
            &lines, err) == 0 &&
        lines.count == 0)
        error_format(err, "it has ended");
    return lines.count ? lines.items[0] : NULL;
}

static int nodes_of_job(struct site *site, const char *id, string_list *nodes,
                        struct error *err)
{
    const char *line = job_field(site, id, "--format=%T %N", err),
               *list = line ? text_after(line, "RUNNING ") : NULL;
    if (line && !list)
        error_format(err, "it is %s", text_lower(text_word(&site->arena, line)));
    return !list || hostlist_expand(&site->arena, list, nodes, err) < 0
               ? error_wrap(err, "cannot use Slurm job %s (SLURM_JOB_ID)", id)
               : 0;
}

static int default_nodes(struct site *site, string_list *nodes, struct error *err)
{
    /* The variable still names a node that has failed since, which is then missed. */
    const char *granted = getenv("SLURM_JOB_NODELIST");
    if (!outer_job())
        return error_set(err,
                         "outside an allocation, the slurm launcher needs --nodes, "
                         "or a contract that names them");
    return granted && *granted ? hostlist_expand(&site->arena, granted, nodes, err)
                               : nodes_of_job(site, outer_job(), nodes, err);
}

/* From a list such as gpu:h100:8(S:0,1),nic:4. */
static int64_t count_gpus(struct arena *arena, const char *resources)
{
    string_list entries = text_split(arena, resources, ',');
    int64_t total = 0, count;
    VEC_EACH(entry, &entries) {
        const char *bare = arena_strndup(arena, *entry, strcspn(*entry, "("));
        if (text_starts(bare, "gpu:") &&
            integer_parse(strrchr(bare, ':') + 1, &count) && count > 0 &&
            count < INT32_MAX)
            total += count;
    }
    return total;
}

static int read_nodes(struct site *site, struct map *known, struct error *err)
{
    struct arena *arena = &site->arena;
    const char *partition = pairs_get(&site->options, "partition");
    string_list lines, partitions = text_split(arena, partition ? partition : "", ',');
    if (ask(site,
            TASK_WORDS(arena, "sinfo", "--all", "--Node", "--noheader",
                       "--format=%N|%R|%T|%G|%E"),
            &lines, err) < 0)
        return -1;
    VEC_EACH(line, &lines) {
        string_list fields = text_split(arena, *line, '|');
        if (fields.count < 5)
            continue;
        struct node *node = map_get(known, fields.items[0]);
        if (!node) {
            string_list reason = {fields.items + 4, fields.count - 4, 0};
            node = ARENA_NEW(arena, struct node);
            *node = (struct node){.state = fields.items[2],
                                  .reason = text_join(arena, &reason, "|"),
                                  .gpus = count_gpus(arena, fields.items[3])};
            map_put(arena, known, fields.items[0], node);
        }
        node->is_in_partition |= !partition || list_has(&partitions, fields.items[1]);
    }
    return 0;
}

/* Why Slurm will start nothing on it, or NULL. A job keeps a node that is draining. */
static const char *out_of_service(struct site *site, const struct node *node,
                                  bool is_allocated)
{
    static const char *const dead[] = {"down", "future", "inval", "unknown", "*", NULL},
                             *const closed[] = {"drain", "fail", NULL};
    if (!node)
        return "Slurm has no node of that name in any partition";
    if (!text_has_any(node->state, dead) &&
        (is_allocated || !text_has_any(node->state, closed)))
        return NULL;
    bool has_reason = *node->reason && !text_equal(node->reason, "none");
    return arena_printf(&site->arena, "Slurm has it as %.*s%s%s%s",
                        (int)strcspn(node->state, "*"), node->state,
                        strchr(node->state, '*') ? " and not responding" : "",
                        has_reason ? ": " : "", has_reason ? node->reason : "");
}

/* The nodes that have no problem yet; it is an error if there is none. */
static int remaining(struct site *site, const string_list *nodes, string_list *left,
                     struct error *err)
{
    *left = (string_list){0};
    VEC_EACH(node, nodes)
        if (!pairs_get(&site->unreachable, *node))
            VEC_PUSH(&site->arena, left, *node);
    return left->count ? 0
                       : error_set(err, "no node can be had; %s: %s", nodes->items[0],
                                   pairs_get(&site->unreachable, nodes->items[0]));
}

static void leave_out(struct site *site, const char *node, const char *problem)
{
    if (!problem || pairs_get(&site->unreachable, node))
        return;
    VEC_PUSH(&site->arena, &site->unreachable,
             (struct pair){arena_strdup(&site->arena, node), problem});
    if (site->dry_run)
        site_say(site, "%s would be left out: %s", node, problem);
}

static int join_allocation(struct site *site, const string_list *nodes,
                           struct error *err)
{
    struct allocation *allocation = site->state;
    string_list granted = {0}, left;
    struct map known = {0};
    bool has_gpus = false;
    allocation->id = outer_job();
    if (nodes_of_job(site, allocation->id, &granted, err) < 0 ||
        read_nodes(site, &known, err) < 0)
        return -1;
    VEC_EACH(name, nodes) {
        const struct node *node = map_get(&known, *name);
        has_gpus |= node && node->gpus;
        leave_out(site, *name, out_of_service(site, node, true));
        if (!list_has(&granted, *name))
            leave_out(site, *name,
                      arena_printf(
                          &site->arena, "it is not in Slurm job %s, which has %s",
                          allocation->id, hostlist_compress(&site->arena, &granted)));
    }
    const char *asked = job_field(
        site, allocation->id,
        "--Format=tres-per-node:99,tres-per-job:99,tres-per-task:99,tres-per-socket:99",
        err);
    if (has_gpus && asked && !strstr(asked, "gpu") &&
        !pairs_get(&site->options, "gpus"))
        site_say(site,
                 "Slurm job %s asked for no GPUs, so Slurm may hide them from the "
                 "tests. If it has whole nodes, give --gpus N",
                 allocation->id);
    return remaining(site, nodes, &left, err);
}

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
    if (read_nodes(site, &known, err) < 0)
        return -1;
    request->gpus = 0;
    VEC_EACH(name, nodes) {
        const struct node *node = map_get(&known, *name);
        leave_out(site, *name, out_of_service(site, node, false));
        if (node && !node->is_in_partition)
            leave_out(site, *name,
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
            leave_out(site, *name,
                      arena_printf(arena,
                                   "Slurm offers %lld GPUs on it, and the allocation "
                                   "takes %lld on each node (--gpus)",
                                   (long long)node->gpus, (long long)request->gpus));
    }
    return remaining(site, nodes, &request->nodes, err);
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
    add_all(site, &argv, site_values(site, "salloc-option"));
    add_all(site, &argv,
            TASK_WORDS(arena, arena_printf(arena, "--job-name=%s", site->tag), "sh",
                       "-c", hold));
    return argv;
}

/* The live jobs of this campaign and user, each as "ID REASON". */
static int own_jobs(struct site *site, string_list *jobs, struct error *err)
{
    struct arena *arena = &site->arena;
    return ask(site,
               TASK_WORDS(arena, "squeue", "--all", "--noheader", "--format=%i %r",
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
        if (ask(site, TASK_WORDS(&site->arena, "scancel", "--quiet", id), &ignored,
                err) < 0)
            return -1;
    }
    return 0;
}

static void release(struct site *site)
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
    add_all(site, &argv, salloc_words(site, request));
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
        release(site);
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

static int acquire(struct site *site, const string_list *nodes, struct error *err)
{
    struct allocation *allocation = ARENA_NEW(&site->arena, struct allocation);
    struct request request = {0};
    const char *gpus = pairs_get(&site->options, "gpus");
    site->state = allocation;
    if (gpus && (!integer_parse(gpus, &request.gpus) || request.gpus < 0))
        return error_set(err, "--gpus takes the number of GPUs on each node, not '%s'",
                         gpus);
    if (outer_job())
        return join_allocation(site, nodes, err);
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

/* How a step is bound, which the steps that it starts must not take over. */
#define BINDING                                                                        \
    "SLURM_CPU_BIND SLURM_CPU_BIND_LIST SLURM_CPU_BIND_TYPE SLURM_CPU_BIND_VERBOSE"

/* What an enclosing job or step has set, and would reshape ours or edit its streams. */
static const char inherited[] = BINDING
    " SLURM_CPUS_PER_TASK SRUN_CPUS_PER_TASK SLURM_TRES_PER_TASK SLURM_CPUS_PER_GPU "
    "SLURM_NTASKS_PER_CORE SLURM_NTASKS_PER_GPU SLURM_NTASKS_PER_SOCKET "
    "SLURM_DISTRIBUTION SLURM_EXACT SLURM_EXCLUSIVE SLURM_GPU_BIND SLURM_MEM_BIND "
    "SLURM_MEM_PER_CPU SLURM_MEM_PER_GPU SLURM_MEM_PER_NODE SLURM_LABELIO "
    "SLURM_UNBUFFEREDIO SLURM_STDINMODE SLURM_STDOUTMODE SLURM_STDERRMODE";

/* srun passes input on as it comes, and output by whole lines. --unbuffered would mix
 * the lines of different nodes, and put a terminal in their way. */
static string_list command(struct site *site, const string_list *nodes,
                           const char *script)
{
    struct arena *arena = &site->arena;
    const struct allocation *allocation = site->state;
    const char *gpus = pairs_get(&site->options, "gpus");
    string_list argv = TASK_WORDS(arena, "env"),
                variables = text_split(arena, inherited, ' '), usable = {0};
    VEC_EACH(name, &variables)
        if (getenv(*name))
            add_all(site, &argv, TASK_WORDS(arena, "-u", *name));
    /* As a variable, it reaches the steps that the agents start too. */
    if (gpus && outer_job())
        VEC_PUSH(arena, &argv, arena_printf(arena, "SLURM_GRES=gpu:%s", gpus));
    VEC_EACH(node, nodes)
        if (!site->dry_run || !pairs_get(&site->unreachable, *node))
            VEC_PUSH(arena, &usable, *node);
    argv.count = argv.count == 1 ? 0 : argv.count;
    add_all(site, &argv,
            TASK_WORDS(
                arena, "srun", arena_printf(arena, "--jobid=%s", allocation->id),
                arena_printf(arena, "--job-name=%s", site->tag),
                arena_printf(arena, "--nodelist=%s", hostlist_compress(arena, &usable)),
                arena_printf(arena, "--nodes=%zu", usable.count),
                arena_printf(arena, "--ntasks=%zu", usable.count),
                "--ntasks-per-node=1", "--overlap", "--no-kill", "--kill-on-bad-exit=0",
                "--wait=0", "--input=all", "--mem=0", "--cpu-bind=none", "--mpi=none",
                "--export=ALL", "--chdir=/", "--quiet"));
    add_all(site, &argv, site_values(site, "srun-option"));
    add_all(site, &argv,
            TASK_WORDS(arena, "sh", "-c",
                       arena_printf(arena, "unset " BINDING "; %s", script)));
    return argv;
}

const struct launcher launcher_slurm = {
    .name = "slurm",
    .options = (const char *const[]){"partition", "account", "reservation", "gpus",
                                     "salloc-option", "srun-option", NULL},
    .is_shared = true,
    .node_variable = "SLURMD_NODENAME",
    .default_nodes = default_nodes,
    .acquire = acquire,
    .command = command,
    .release = release,
};
