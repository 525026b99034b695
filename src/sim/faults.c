/* SPDX-License-Identifier: Apache-2.0 */
#include "sim/faults.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "sim/random.h"

#define ODD_DRIVER "570.124.06"

#define ODD_BIOS "1.4.0"
enum { GSP_TIMEOUT = 119, FEWEST_FOR_MORE_FAULTS = 16 };

/* Where a fault goes. */
struct spot {
    struct arena *arena;
    struct sim_leaf *leaves;
    struct sim_node *node;
    int part; /* a GPU, or its rail */
    struct sim_random *random;
    struct sim_cluster *cluster;
    enum sim_mishap_kind mishap;
};

static const char *lose_gpu(const struct spot *at)
{
    at->node->gpus[at->part].lost = true;
    return arena_printf(at->arena, "GPU %d has fallen off the bus", at->part);
}

static const char *add_ecc_errors(const struct spot *at)
{
    int count = 2 + sim_random_below(at->random, 8);
    at->node->gpus[at->part].ecc_uncorrected = count;
    return arena_printf(at->arena, "GPU %d has %d uncorrected ECC errors", at->part,
                        count);
}

static const char *leave_remap_pending(const struct spot *at)
{
    at->node->gpus[at->part].remap_pending = true;
    return arena_printf(at->arena, "GPU %d waits for a reset to remap a row", at->part);
}

static const char *apply_power_brake(const struct spot *at)
{
    at->node->gpus[at->part].power_brake = true;
    return arena_printf(at->arena, "GPU %d is slowed by the power brake", at->part);
}

static const char *narrow_pcie(const struct spot *at)
{
    int width = SIM_PCIE_LANES >> (1 + sim_random_below(at->random, 2));
    at->node->gpus[at->part].pcie_width = width;
    return arena_printf(at->arena, "GPU %d has %d of its %d PCIe lanes", at->part,
                        width, SIM_PCIE_LANES);
}

static const char *kill_port(const struct spot *at)
{
    at->node->ports[at->part].gbps = 0;
    return arena_printf(at->arena, "the port of rail %d is down", at->part);
}

static const char *change_driver(const struct spot *at)
{
    at->node->driver = ODD_DRIVER;
    return "it has driver " ODD_DRIVER ", and the others " SIM_DRIVER;
}

static const char *change_bios(const struct spot *at)
{
    at->node->bios = ODD_BIOS;
    return "it has BIOS " ODD_BIOS ", and the others " SIM_BIOS;
}

static const char *drop_link(const struct spot *at)
{
    at->node->gpus[at->part].links_down = 1;
    return arena_printf(at->arena, "GPU %d has an NVLink down", at->part);
}

static const char *turn_acs_on(const struct spot *at)
{
    at->node->gpus[at->part].acs = true;
    return arena_printf(
        at->arena, "GPU %d reaches its NIC through a bridge with ACS on", at->part);
}

static const char *log_xid(const struct spot *at)
{
    at->node->gpus[at->part].xid = GSP_TIMEOUT;
    return arena_printf(at->arena, "GPU %d has logged Xid %d", at->part, GSP_TIMEOUT);
}

static const char *overheat(const struct spot *at)
{
    at->node->gpus[at->part].overheats = true;
    return arena_printf(at->arena, "GPU %d overheats under load", at->part);
}

static const char *miscompute(const struct spot *at)
{
    at->node->gpus[at->part].miscomputes = true;
    return arena_printf(at->arena, "GPU %d silently computes a wrong product",
                        at->part);
}

static const char *spoil_memory(const struct spot *at)
{
    at->node->gpus[at->part].bad_memory = true;
    return arena_printf(at->arena, "GPU %d has a stuck bit in its memory", at->part);
}

static const char *slow_pcie(const struct spot *at)
{
    at->node->gpus[at->part].slow_pcie = true;
    return arena_printf(at->arena, "GPU %d falls to PCIe 4 under load", at->part);
}

static const char *slow_port(const struct spot *at)
{
    int percent = 20 + sim_random_below(at->random, 50);
    at->node->ports[at->part].loss = percent / 100.0;
    return arena_printf(at->arena, "the port of rail %d is %d%% slow", at->part,
                        percent);
}

static const char *mute_port(const struct spot *at)
{
    at->node->ports[at->part].loss = 1;
    return arena_printf(at->arena, "the port of rail %d is active, but passes nothing",
                        at->part);
}

static const char *flap_port(const struct spot *at)
{
    at->node->ports[at->part].flaps_an_hour = 3600;
    return arena_printf(at->arena, "the port of rail %d keeps retraining", at->part);
}

static const char *weaken_uplinks(const struct spot *at)
{
    at->leaves[at->node->ports[at->part].leaf].uplink_share = 0.5;
    return arena_printf(at->arena,
                        "the uplinks of leaf%d, its leaf on rail %d, carry half",
                        at->node->group + 1, at->part);
}

static const char *weaken_nvswitch(const struct spot *at)
{
    at->node->weak_nvswitch = true;
    return "its NVSwitches give half their rate when all 8 GPUs send";
}

static const char *turn_nvls_off(const struct spot *at)
{
    at->node->nvls_off = true;
    return "its NVSwitches do not reduce: NVLS is off";
}

static const char *fall_back_to_sockets(const struct spot *at)
{
    at->node->uses_sockets = true;
    return "its NCCL falls back to sockets";
}

static const char *lose_gpudirect(const struct spot *at)
{
    at->node->lacks_gpudirect = true;
    return "its NCCL goes through host memory, without GPUDirect";
}

static const char *straggle(const struct spot *at)
{
    at->node->straggles = true;
    return "it slows any group of 3 or more nodes by 30%";
}

static const char *slow_rank(const struct spot *at)
{
    at->node->gpus[at->part].trains_slowly = true;
    return arena_printf(at->arena, "GPU %d takes %.0f%% longer, only in training",
                        at->part, 100 * (SIM_SLOW_RANK - 1));
}

static const char *slow_mount(const struct spot *at)
{
    at->node->slow_mount = true;
    return "its mount of the shared storage is slow";
}

static const char *crash_rank(const struct spot *at)
{
    at->node->gpus[at->part].rank_dies = true;
    return arena_printf(at->arena, "GPU %d crashes the rank that trains on it",
                        at->part);
}

static const char *corrupt_shard(const struct spot *at)
{
    at->node->gpus[at->part].reads_bad_shard = true;
    return arena_printf(at->arena, "GPU %d is fed from a corrupt shard", at->part);
}

static const char *omit_optimizer(const struct spot *at)
{
    at->node->omits_optimizer = true;
    return "its ranks leave the optimizer's state out of checkpoints";
}

static const char *slow_writer(const struct spot *at)
{
    at->node->writes_slowly = true;
    return arena_printf(at->arena,
                        "it writes to the storage at %.0f%% of the usual rate",
                        100 * SIM_SLOW_WRITER);
}

static const char *corrupt_storage(const struct spot *at)
{
    at->node->has_corrupt_file = true;
    return "the storage damages a file of this node, which is itself healthy";
}

static const char *cut_off(const struct spot *at)
{
    at->node->unreachable = true;
    return "it cannot be reached";
}

static const char *hang(const struct spot *at)
{
    at->node->hangs = true;
    return "calls to its GPU driver never return";
}

static const char *leave_gpus_open(const struct spot *at)
{
    at->node->leaves_gpus_open = true;
    return "a job with one of its GPUs can open them all";
}

static const char *split_gangs(const struct spot *at)
{
    at->cluster->site.splits_gangs = true;
    return "the scheduler starts a job's members before all have a node";
}

static const char *share_a_rail(const struct spot *at)
{
    at->cluster->site.shares_a_rail = true;
    return "the storage's traffic is routed over rail 0";
}

static const char *stall_requests(const struct spot *at)
{
    at->cluster->site.stalls_requests = true;
    return arena_printf(at->arena, "%d%% of the requests wait %d ms for a first token",
                        SIM_STALLED_PERCENT, SIM_STALL_MS);
}

static const char *leak_a_reply(const struct spot *at)
{
    at->cluster->site.leaks_replies = true;
    return "the service gives one tenant a piece of another's prompt";
}

static const char *reroute_slowly(const struct spot *at)
{
    at->cluster->site.reroutes_slowly = true;
    return arena_printf(at->arena, "traffic takes %d s to leave a link that is lost",
                        SIM_SLOW_REROUTE_S);
}

static const char *silence_alarm(const struct spot *at)
{
    at->cluster->site.is_silent = true;
    return "no alarm is raised for a link that is lost";
}

static const char *await_soak(const struct spot *at)
{
    return sim_soak_plant(at->cluster, at->mishap, at->node, at->part, at->random);
}

/* When a kind is planted, if none is named. */
enum occasion { IF_DRAWN, BESIDES, NEVER };

static const struct kind {
    const char *name;
    /* Returns what it did, in words. */
    const char *(*plant)(const struct spot *at);
    enum stage stage; /* the first that can find it */
    int fewest_nodes;
    enum occasion occasion;
    enum sim_mishap_kind mishap; /* of a fault in the soak */
    bool is_of_site;             /* and of no node */
} kinds[] = {
    {"gpu-lost", lose_gpu, STAGE_NODE},
    {"ecc-errors", add_ecc_errors, STAGE_NODE},
    {"remap-pending", leave_remap_pending, STAGE_NODE},
    {"power-brake", apply_power_brake, STAGE_NODE},
    {"narrow-pcie", narrow_pcie, STAGE_NODE},
    {"dead-port", kill_port, STAGE_NODE},
    {"odd-driver", change_driver, STAGE_NODE, 3}, /* of two, neither is the odd one */
    {"odd-bios", change_bios, STAGE_NODE, 3},
    {"nvlink-down", drop_link, STAGE_NODE},
    {"acs-on", turn_acs_on, STAGE_NODE},
    {"xid", log_xid, STAGE_NODE},
    {"overheats", overheat, STAGE_NODE},
    {"miscomputes", miscompute, STAGE_NODE},
    {"bad-memory", spoil_memory, STAGE_NODE},
    {"slow-pcie", slow_pcie, STAGE_NODE},
    {"slow-port", slow_port, STAGE_RDMA, 16},
    {"mute-port", mute_port, STAGE_RDMA, 16},
    {"flapping-port", flap_port, STAGE_RDMA, 16},
    {"weak-uplink", weaken_uplinks, STAGE_RDMA,
     24}, /* of two leaves, neither is singled out */
    {"unreachable", cut_off, STAGE_NODE},
    {"hang", hang, STAGE_NODE},
    {"weak-nvswitch", weaken_nvswitch, STAGE_INTRANODE},
    {"nvls-off", turn_nvls_off, STAGE_INTRANODE},
    /* It takes healthy partners to tell which node of a group is at fault. */
    {"socket-fallback", fall_back_to_sockets, STAGE_PAIRS, 8},
    {"no-gpudirect", lose_gpudirect, STAGE_PAIRS, 8},
    {"straggler", straggle, STAGE_SCALE, 16},
    {"slow-rank", slow_rank, STAGE_TRAIN, .occasion = BESIDES},
    {"slow-mount", slow_mount, STAGE_TRAIN, .occasion = BESIDES},
    {"slow-writer", slow_writer, STAGE_STORAGE, .occasion = BESIDES},
    {"soak-decline", await_soak, STAGE_SOAK, 0, BESIDES, SIM_DECLINE},
    {"soak-flap", await_soak, STAGE_SOAK, 0, BESIDES, SIM_FLAP},
    {"soak-ecc", await_soak, STAGE_SOAK, 0, BESIDES, SIM_ECC_CREEP},
    {"soak-slow-link", await_soak, STAGE_SOAK, 0, NEVER, SIM_SLOW_LINK},
    {"soak-leak", await_soak, STAGE_SOAK, 0, NEVER, SIM_LEAK},
    {"soak-reboot", await_soak, STAGE_SOAK, 0, NEVER, SIM_REBOOT},
    {"soak-gap", await_soak, STAGE_SOAK, 0, NEVER, SIM_SILENCE},
    {"soak-xid", await_soak, STAGE_SOAK, 0, NEVER, SIM_XID},
    /* These end the stage, or spoil each restore, and so would hide other faults. */
    {"rank-dies", crash_rank, STAGE_TRAIN, .occasion = NEVER},
    {"corrupt-shard", corrupt_shard, STAGE_TRAIN, .occasion = NEVER},
    {"no-optimizer", omit_optimizer, STAGE_TRAIN, .occasion = NEVER},
    {"corrupt-storage", corrupt_storage, STAGE_STORAGE, .occasion = NEVER},
    {"open-gpus", leave_gpus_open, STAGE_SCHEDULER, .occasion = NEVER},
    {"half-gang", split_gangs, STAGE_SCHEDULER, 0, NEVER, .is_of_site = true},
    {"shared-rail", share_a_rail, STAGE_CONTENTION, 0, NEVER, .is_of_site = true},
    {"slow-tail", stall_requests, STAGE_INFERENCE, 0, NEVER, .is_of_site = true},
    {"tenant-leak", leak_a_reply, STAGE_INFERENCE, 0, NEVER, .is_of_site = true},
    {"slow-reroute", reroute_slowly, STAGE_DRILLS, 0, NEVER, .is_of_site = true},
    {"silent-alarm", silence_alarm, STAGE_DRILLS, 0, NEVER, .is_of_site = true},
};

/* Take one of the first `count` numbers at random, and put the last in its place. */
static int draw(struct sim_random *random, int *numbers, int count)
{
    int at = sim_random_below(random, count), drawn = numbers[at];
    numbers[at] = numbers[count - 1];
    return drawn;
}

static int by_node(const void *a, const void *b)
{
    return strcmp(((const struct sim_fault *)a)->node,
                  ((const struct sim_fault *)b)->node);
}

int sim_faults_check(const string_list *names, int node_count, stage_set stages,
                     struct error *err)
{
    for (size_t at = 0; at < names->count; at++) {
        const char *name = names->items[at];
        const struct kind *kind = NULL;
        struct nearest nearest = {.word = name};
        for (size_t i = 0; i < COUNT_OF(kinds); i++) {
            nearest_offer(&nearest, kinds[i].name);
            kind = strcmp(kinds[i].name, name) ? kind : &kinds[i];
        }
        if (!kind)
            return error_set(err, "unknown fault '%s'; the nearest is '%s'", name,
                             nearest.best);
        if (list_has(&(string_list){names->items, at, at}, name))
            return error_set(err, "the fault %s is named twice", name);
        if (node_count < kind->fewest_nodes)
            return error_set(err, "the fault %s needs %d nodes", name,
                             kind->fewest_nodes);
        if (!(stages & STAGE_BIT(kind->stage)))
            return error_set(err, "the fault %s needs the stage %s", name,
                             stage_names[kind->stage]);
    }
    if (names->count > (size_t)node_count / 4 + 1)
        return error_set(err, "%zu faults need %zu nodes", names->count,
                         4 * (names->count - 1));
    return 0;
}

struct planter {
    struct sim_cluster *cluster;
    struct sim_random random;
    int *healthy; /* the nodes that have no fault yet come first */
    sim_fault_list faults;
};

static void plant(struct planter *planter, const struct kind *kind)
{
    struct sim_cluster *cluster = planter->cluster;
    struct sim_node *node =
        &cluster->nodes[draw(&planter->random, planter->healthy,
                             cluster->node_count - (int)planter->faults.count)];
    struct spot at = {&cluster->arena,
                      cluster->leaves,
                      node,
                      sim_random_below(&planter->random, SIM_GPUS),
                      &planter->random,
                      cluster,
                      kind->mishap};
    VEC_PUSH(&cluster->arena, &planter->faults,
             (struct sim_fault){kind->name, kind->is_of_site ? "(site)" : node->name,
                                kind->plant(&at)});
}

sim_fault_list sim_faults_plant(struct sim_cluster *cluster, stage_set stages,
                                const string_list *names)
{
    int total = cluster->node_count, unused[COUNT_OF(kinds)], left = 0;
    struct planter planter = {cluster, sim_random_for(cluster->seed, "faults", 0),
                              ARENA_ARRAY(&cluster->arena, int, (size_t)total)};
    for (int i = 0; i < total; i++)
        planter.healthy[i] = i;
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if ((stages & STAGE_BIT(kinds[i].stage)) && total >= kinds[i].fewest_nodes &&
            (names->count ? list_has(names, kinds[i].name)
                          : kinds[i].occasion == IF_DRAWN))
            unused[left++] = (int)i;
    for (int planted = 0; left > 0 && planted <= total / 4; planted++, left--)
        plant(&planter, &kinds[draw(&planter.random, unused, left)]);
    bool has_room = total >= FEWEST_FOR_MORE_FAULTS || planter.faults.count == 0;
    for (size_t i = 0; has_room && !names->count && i < COUNT_OF(kinds); i++)
        if (kinds[i].occasion == BESIDES && (stages & STAGE_BIT(kinds[i].stage)) &&
            (int)planter.faults.count < total / 2)
            plant(&planter, &kinds[i]);
    if (planter.faults.count)
        qsort(planter.faults.items, planter.faults.count, sizeof(struct sim_fault),
              by_node);
    return planter.faults;
}
