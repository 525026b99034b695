/* SPDX-License-Identifier: Apache-2.0 */
#include "stages/needs.h"

#include "base/text.h"
#include "contract/inference.h"
#include "contract/scheduler.h"
#include "contract/soak.h"
#include "contract/storage.h"
#include "stages/node/outside.h"
#include "stages/rdma/tests.h"
#include "stages/storage/outside.h"

#define ON(name) STAGE_BIT(STAGE_##name)
#define PROGRAMS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define BUILD_IOR "build github.com/hpc/ior, 4.0 or later, and put src/ on the PATH"

enum { DEADLINE_MS = 30000, OUTPUT_LIMIT = 1 << 16 };

/* Programs in a folder that the contract names are not looked for. */
static stage_set of_nccl_tests(const struct contract *contract)
{
    const struct collective_method *method = &contract->collectives;
    return (method->engine == ENGINE_NCCL_TESTS ||
            method->engine == ENGINE_RCCL_TESTS) &&
                   !method->folder
               ? STAGES_COLLECTIVE | ON(CONTENTION)
               : 0;
}

static stage_set with_osu(const struct contract *contract)
{
    stage_set stages = contract->collectives.engine == ENGINE_OSU
                           ? STAGES_COLLECTIVE | ON(CONTENTION)
                           : 0;
    VEC_EACH(gate, &contract->gates)
        if (gate->purpose == GATE_JUDGES && gate->metric &&
            text_starts(gate->metric, "mpi."))
            stages |= gate->stages & STAGES_COLLECTIVE;
    return stages;
}

static stage_set of_osu(const struct contract *contract)
{
    return contract->collectives.folder ? 0 : with_osu(contract);
}

static stage_set of_fio(const struct contract *contract)
{
    return storage_uses_engine(contract, STORAGE_FIO) ? ON(STORAGE) : 0;
}

static stage_set of_ior(const struct contract *contract)
{
    return storage_uses_engine(contract, STORAGE_IOR) ? ON(STORAGE) : 0;
}

static stage_set of_mdtest(const struct contract *contract)
{
    return storage_uses_engine(contract, STORAGE_MDTEST) ? ON(STORAGE) : 0;
}

static stage_set of_mpirun(const struct contract *contract)
{
    const struct collective_method *method = &contract->collectives;
    return method->uses_srun
               ? 0
               : with_osu(contract) | of_ior(contract) | of_mdtest(contract) |
                     (method->engine == ENGINE_OWN
                          ? 0
                          : ON(PAIRS) | ON(SCALE) | ON(CONTENTION));
}

/* torchrun only shows that the Python on the PATH has PyTorch. */
static bool names_its_python(const struct contract *contract)
{
    const string_list *python = &contract->train.workload.python;
    return (contract->described & ON(TRAIN)) &&
           !(python->count == 1 && text_equal(python->items[0], "python3"));
}

static stage_set of_torchrun(const struct contract *contract)
{
    return contract->soak && contract->soak->loads[SOAK_TRAIN] ? ON(SOAK) : 0;
}

const struct outside_tool outside_tools[] = {
    {"perftest", PROGRAMS("ib_write_bw", "ib_write_lat"), ON(RDMA),
     "install the package perftest", .is_spared = tests_spare_perftest},
    {"nccl-tests", PROGRAMS("all_reduce_perf"), 0,
     "build github.com/NVIDIA/nccl-tests with MPI=1, and put build/ on the PATH",
     .other_name = "all_reduce_perf_mpi", .collective_stages = of_nccl_tests},
    {"osu", PROGRAMS("osu_allreduce"), 0,
     "build the OSU micro-benchmarks, and name their folder in collectives.folder",
     .collective_stages = of_osu},
    {"mpirun", PROGRAMS("mpirun"), 0, "install Open MPI, or start the ranks with srun",
     outside_wants_mpirun, .collective_stages = of_mpirun},
    {"torchrun", PROGRAMS("torchrun"), ON(TRAIN), "pip install torch",
     .is_spared = names_its_python, .collective_stages = of_torchrun},
    {"dcgmi", PROGRAMS("dcgmi"), 0, "install NVIDIA's DCGM", outside_wants_dcgm},
    {"nvbandwidth", PROGRAMS("nvbandwidth"), 0,
     "build github.com/NVIDIA/nvbandwidth, with -DMULTINODE=1 for NVLink between "
     "nodes, and put it on the PATH",
     outside_wants_nvbandwidth},
    {"gpu-burn", PROGRAMS("gpu_burn"), 0,
     "build github.com/wilicc/gpu-burn, and put its folder on the PATH",
     outside_wants_gpu_burn, "gpu-burn"},
    {"fio", PROGRAMS("fio"), 0, "install the package fio", .collective_stages = of_fio},
    {"ior", PROGRAMS("ior"), 0, BUILD_IOR, .collective_stages = of_ior},
    {"mdtest", PROGRAMS("mdtest"), 0, BUILD_IOR, .collective_stages = of_mdtest},
    {0},
};

stage_set stages_on_gpus(const struct contract *contract)
{
    stage_set placed = 0;
    bool trains_on_cpus = contract && contract->train.workload.on_cpu;
    for (int kind = 0; contract && contract->scheduler && kind < SCHEDULER_COUNT;
         kind++)
        if (scheduler_tests(&contract->scheduler->sites[kind], TEST_BANDWIDTH))
            placed = ON(SCHEDULER);
    return placed | STAGES_COLLECTIVE | ON(CONTENTION) |
           (trains_on_cpus && contract->soak && !contract->soak->loads[SOAK_COLLECTIVE]
                ? 0
                : ON(SOAK)) |
           (contract && contract->inference ? 0 : ON(INFERENCE)) |
           (trains_on_cpus ? 0 : ON(TRAIN));
}
stage_set stages_on_rdma(const struct contract *contract)
{
    return contract && text_equal(contract->cluster.fabric_type, "tcp") ? 0 : ON(RDMA);
}

stage_set outside_tool_stages(const struct outside_tool *tool,
                              const struct contract *contract)
{
    if (contract && tool->is_spared && tool->is_spared(contract))
        return 0;
    bool wanted = contract && tool->is_wanted && tool->is_wanted(contract);
    return tool->stages | (wanted ? ON(NODE) : 0) |
           (contract && tool->collective_stages ? tool->collective_stages(contract)
                                                : 0);
}

const char *stage_lacks_client(const struct contract *contract,
                               bool (*is_there)(const char *program))
{
    const char *const *const clients[] = {
        [SCHEDULER_SLURM] = PROGRAMS("sbatch", "squeue", "sinfo", "scancel"),
        [SCHEDULER_KUBERNETES] = PROGRAMS("kubectl")};
    /* Under a PATH of the contract's, ours says nothing. */
    if (!contract || !contract->scheduler || pairs_get(&contract->environment, "PATH"))
        return NULL;
    for (int kind = 0; kind < SCHEDULER_COUNT; kind++)
        for (const char *const *client = clients[kind]; *client; client++)
            if (contract->scheduler->sites[kind].settings && !is_there(*client))
                return *client;
    return NULL;
}

/* Printed in one piece, since half a table is an error to its reader. */
static const char search[] =
    "t=$(echo metric,value,unit,program; for p; do "
    "if command -v \"$p\" >/dev/null; then n=1; else n=0; fi; "
    "echo \"" NEEDS_FOUND ",$n,count,$p\"; done; "
    "if [ \"${AWS_ACCESS_KEY_ID:+1}${AWS_SECRET_ACCESS_KEY:+1}\" = 11 ]; then "
    "echo " NEEDS_FOUND ",1,count," NEEDS_S3_KEYS "; fi); echo \"$t\"";

void stage_plan_search(struct arena *arena, const string_list *nodes, task_list *tasks)
{
    string_list argv = TASK_WORDS(arena, "/bin/sh", "-c", search, "sh");
    for (const struct outside_tool *tool = outside_tools; tool->name; tool++) {
        for (const char *const *program = tool->programs; *program; program++)
            VEC_PUSH(arena, &argv, *program);
        if (tool->other_name)
            VEC_PUSH(arena, &argv, tool->other_name);
    }
    VEC_EACH(node, nodes) {
        struct task task = {.name = arena_printf(arena, "search %s", *node),
                            .deadline_ms = DEADLINE_MS,
                            .output_limit = OUTPUT_LIMIT};
        VEC_PUSH(arena, &task.members,
                 (struct member){.node = *node, .argv = argv, .tool = "csv"});
        VEC_PUSH(arena, tasks, task);
    }
}

stage_set stages_on_s3(const struct contract *contract)
{
    return contract && contract->storage && contract->storage->s3
               ? ON(STORAGE) | (contract->described & ON(CONTENTION))
               : 0;
}

bool stage_sends_from(const struct contract *contract, const char *node)
{
    return contract && contract->inference &&
           list_has(&contract->inference->clients, node);
}

void stage_plan_libcurl(struct arena *arena, const char *node, task_list *tasks)
{
    struct task task = {.name = arena_printf(arena, "libcurl %s", node),
                        .deadline_ms = DEADLINE_MS,
                        .output_limit = OUTPUT_LIMIT};
    struct member member = {
        .node = node,
        .argv = TASK_WORDS(arena, TASK_SELF, "probe", "libcurl", "--raw"),
        .tool = "csv"};
    VEC_PUSH(arena, &task.members, member);
    VEC_PUSH(arena, tasks, task);
}
