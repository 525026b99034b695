/* SPDX-License-Identifier: Apache-2.0 */
/* The launcher for Slurm: one job step of agents, in the user's allocation or ours. */

#include <stdlib.h>
#include <string.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "launch/slurm/slurm.h"

static const char *outer_job(void)
{
    const char *id = getenv("SLURM_JOB_ID");
    return id && *id ? id : NULL;
}

static int nodes_of_job(struct site *site, const char *id, string_list *nodes,
                        struct error *err)
{
    const char *line = slurm_job_field(site, id, "--format=%T %N", err),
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

static bool asked_for_gpus(struct site *site, const char *id, const char *format,
                           bool if_unknown)
{
    struct error ignored;
    const char *asked = slurm_job_field(site, id, format, &ignored);
    return asked ? strstr(asked, "gpu") != NULL : if_unknown;
}

/* A step repeats its job's request. With --gpus-per-task an agent would get one task's
 * share, and with --gpus a step on some of the nodes would ask for the GPUs of all. */
static void find_gpus(struct site *site, struct allocation *allocation)
{
    const char *id = allocation->id;
    int64_t fewest, most;
    if (!asked_for_gpus(site, id,
                        "--Format=tres-per-job:99,tres-per-task:99,tres-per-socket:99",
                        false)) {
        if (!asked_for_gpus(site, id, "--Format=tres-per-node:99", true))
            site_say(site,
                     "Slurm job %s asked for no GPUs, so Slurm may hide them from the "
                     "tests. If it has whole nodes, give --gpus N",
                     id);
        return;
    }
    slurm_job_gpus(site, id, &fewest, &most);
    if (fewest)
        allocation->gpus = arena_printf(&site->arena, "%lld", (long long)fewest);
    if (!fewest || fewest < most)
        site_say(
            site,
            "Slurm does not show the same number of GPUs on each node of job %s, "
            "so it may hide some from the tests. Ask for them with --gpus-per-node",
            id);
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
        slurm_read_nodes(site, &known, err) < 0)
        return -1;
    VEC_EACH(name, nodes) {
        const struct node *node = map_get(&known, *name);
        has_gpus |= node && node->gpus;
        slurm_leave_out(site, *name, slurm_out_of_service(site, node, true));
        if (!list_has(&granted, *name))
            slurm_leave_out(site, *name,
                            arena_printf(&site->arena,
                                         "it is not in Slurm job %s, which has %s",
                                         allocation->id,
                                         hostlist_compress(&site->arena, &granted)));
    }
    allocation->gpus = pairs_get(&site->options, "gpus");
    if (has_gpus && !allocation->gpus)
        find_gpus(site, allocation);
    return slurm_remaining(site, nodes, &left, err);
}

static int acquire(struct site *site, const string_list *nodes, struct error *err)
{
    int64_t count;
    const char *gpus = pairs_get(&site->options, "gpus");
    site->state = ARENA_NEW(&site->arena, struct allocation);
    if (gpus && (!integer_parse(gpus, &count) || count < 0))
        return error_set(err, "--gpus takes the number of GPUs on each node, not '%s'",
                         gpus);
    if (outer_job())
        return join_allocation(site, nodes, err);
    return slurm_allocate(site, nodes, err);
}

/* Slurm takes a node that failed out of its job for good. Only an allocation of our
 * own can be asked for again, and we let go of it only for a node that is back. */
static bool needs_anew(struct site *site, const string_list *lost)
{
    const struct allocation *allocation = site->state;
    string_list granted = {0};
    struct map known = {0};
    struct error err;
    bool is_worth_it = false;
    if (!allocation || !allocation->id)
        return true;
    if (slurm_read_nodes(site, &known, &err) < 0) {
        VEC_EACH(name, lost)
            slurm_leave_out(site, *name, arena_strdup(&site->arena, err.text));
        return false;
    }
    nodes_of_job(site, allocation->id, &granted, &err);
    VEC_EACH(name, lost) {
        bool is_held = list_has(&granted, *name);
        const char *problem =
            slurm_out_of_service(site, map_get(&known, *name), is_held);
        is_worth_it |= !problem && !is_held && !outer_job();
        if (!problem && !is_held)
            problem = arena_printf(&site->arena, "it is no longer in Slurm job %s",
                                   allocation->id);
        slurm_leave_out(site, *name, problem);
    }
    return is_worth_it;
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
    "SLURM_UNBUFFEREDIO SLURM_STDINMODE SLURM_STDOUTMODE SLURM_STDERRMODE "
    "SRUN_INPUT SRUN_OUTPUT SRUN_ERROR SLURM_DEBUG SLURM_GPUS SLURM_GPUS_PER_NODE "
    "SLURM_GPUS_PER_SOCKET SLURM_GPUS_PER_TASK SLURM_NTASKS_PER_TRES SLURM_TRES_BIND";

/* srun passes input on as it comes, and output by whole lines. --unbuffered would mix
 * the lines of different nodes, and put a terminal in their way. */
static string_list command(struct site *site, const string_list *nodes,
                           const char *script)
{
    struct arena *arena = &site->arena;
    const struct allocation *allocation = site->state;
    string_list argv = TASK_WORDS(arena, "env"),
                variables = text_split(arena, inherited, ' '), usable = {0};
    VEC_EACH(name, &variables)
        if (getenv(*name))
            slurm_add_words(site, &argv, TASK_WORDS(arena, "-u", *name));
    /* As a variable, it reaches the steps that the agents start too. */
    if (allocation->gpus)
        VEC_PUSH(arena, &argv,
                 arena_printf(arena, "SLURM_GRES=gpu:%s", allocation->gpus));
    VEC_EACH(node, nodes)
        if (!site->dry_run || !pairs_get(&site->unreachable, *node))
            VEC_PUSH(arena, &usable, *node);
    argv.count = argv.count == 1 ? 0 : argv.count;
    slurm_add_words(
        site, &argv,
        TASK_WORDS(
            arena, "srun", arena_printf(arena, "--jobid=%s", allocation->id),
            arena_printf(arena, "--job-name=%s", site->tag),
            arena_printf(arena, "--nodelist=%s", hostlist_compress(arena, &usable)),
            arena_printf(arena, "--nodes=%zu", usable.count),
            arena_printf(arena, "--ntasks=%zu", usable.count), "--ntasks-per-node=1",
            "--overlap", "--no-kill", "--kill-on-bad-exit=0", "--wait=0", "--input=all",
            "--mem=0", "--cpu-bind=none", "--mpi=none", "--export=ALL", "--chdir=/",
            "--quiet"));
    slurm_add_words(site, &argv, site_values(site, "srun-option"));
    slurm_add_words(site, &argv,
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
    .needs_anew = needs_anew,
    .command = command,
    .release = slurm_release,
};
