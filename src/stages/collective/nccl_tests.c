/* SPDX-License-Identifier: Apache-2.0 */
/* The driver of nccl-tests and rccl-tests, whose programs and flags are the same. */

#include "base/files.h"
#include "base/text.h"
#include "stages/collective/outside.h"

/* A site's own choice of log would hide the transport. nccl.conf sets what is unset. */
#define LOG_TO_OUTPUT "export NCCL_DEBUG_FILE=; "
/* NCCL refuses two ranks of one host on one GPU. */
#define POSE_AS_HOST "export NCCL_HOSTID=\"$(uname -n)-" OUTSIDE_RANK "\"; "

static const char *decimal(struct arena *arena, int64_t number)
{
    return arena_printf(arena, "%lld", (long long)number);
}

/* Where both builds are installed, the one with MPI has the suffix. */
static void find_program(struct arena *arena, const struct collective_method *method,
                         struct outside_start *start)
{
    const char *name = arena_printf(arena, "%s_perf", start->op);
    const char *plain = method->folder ? path_join(arena, method->folder, name) : name,
               *with_mpi = arena_printf(arena, "%s_mpi", plain);
    start->programs = start->needs_starter ? TASK_WORDS(arena, with_mpi, plain)
                                           : TASK_WORDS(arena, plain, with_mpi);
    start->missing = arena_printf(arena, "%s of %s is not %s%s; see collectives.folder",
                                  name, collective_engine_names[method->engine],
                                  method->folder ? "in " : "on the PATH",
                                  method->folder ? method->folder : "");
}

static void set_sizes(struct arena *arena, const struct collective_method *method,
                      const struct progression *progression,
                      struct outside_start *start)
{
    const size_list *sizes = &progression->sizes;
    struct sweep all = {.sizes = *sizes, .repeats = 1}, last = all;
    last.sizes = (size_list){.items = VEC_LAST(sizes), .count = 1};
    /* -T bounds the wait for all iterations of a size at once. */
    int64_t wait_ms =
        method->wait_ms + engine_sweep_ms(method, &last, OUTSIDE_SLOWEST_GBYTE_S) / 2;
    start->name = outside_name(arena, start->op, sizes);
    start->usual_ms = engine_sweep_ms(method, &all, OUTSIDE_USUAL_GBYTE_S);
    start->slowest_ms = engine_sweep_ms(method, &all, OUTSIDE_SLOWEST_GBYTE_S);
    start->arguments = TASK_WORDS(
        arena, "-b", decimal(arena, sizes->items[0]), "-e",
        decimal(arena, *VEC_LAST(sizes)), progression->step ? "-i" : "-f",
        decimal(arena, progression->step ? progression->step : progression->factor),
        "-g", decimal(arena, start->ranks_per_node / start->processes_per_node), "-w",
        decimal(arena, method->warmup), "-n", decimal(arena, method->iterations), "-c",
        decimal(arena, method->checks), "-T", decimal(arena, wait_ms / 1000));
}

static int processes_per_node(const struct collective_method *method,
                              const struct collective_job *job, int ranks)
{
    if (job->shares_gpus)
        return ranks;
    if (job->nodes.count == 1 || ranks <= method->gpus_per_process)
        return 1;
    return ranks % method->gpus_per_process ? 0 : ranks / method->gpus_per_process;
}

const char *nccl_tests_plan(struct arena *arena, const struct contract *contract,
                            const struct collective_job *job, task_list *tasks)
{
    const struct collective_method *method = &contract->collectives;
    int ranks = outside_ranks_per_node(contract, job);
    struct outside_start start = {
        .prelude = job->shares_gpus ? LOG_TO_OUTPUT POSE_AS_HOST : LOG_TO_OUTPUT,
        .environment = engine_environment(arena, job),
        .labels = engine_labels(arena, contract, job),
        .tool = "nccl-tests",
        .processes_per_node = processes_per_node(method, job, ranks),
        .ranks_per_node = ranks,
        .needs_starter = job->nodes.count > 1 || job->shares_gpus};
    if (start.processes_per_node == 0)
        return arena_printf(arena,
                            "collectives.gpus_per_process is %d, which does not divide "
                            "the %d ranks of a node",
                            method->gpus_per_process, ranks);
    VEC_PUSH(arena, &start.environment, "NCCL_DEBUG=INFO");
    VEC_PUSH(arena, &start.environment, "NCCL_DEBUG_SUBSYS=INIT,ENV,NET");
    if (job->shares_gpus)
        VEC_PUSH(arena, &start.environment, "NCCL_TESTS_DEVICE=0");
    VEC_EACH(sweep, &job->sweeps) {
        progression_list starts = outside_progressions(arena, &sweep->sizes, false);
        start.op = sweep->op;
        find_program(arena, method, &start);
        for (size_t i = 0; i < starts.count; i++) {
            set_sizes(arena, method, &starts.items[i], &start);
            outside_add_repeats(arena, contract, job, &start, sweep->repeats, tasks);
        }
    }
    return NULL;
}
