/* SPDX-License-Identifier: Apache-2.0
 * The section `soak` in words, and what it means for the gates. */
#include "contract/load.h"
#include "contract/methods.h"
#include "contract/soak.h"

#include "base/hostlist.h"
#include "base/text.h"
#include "evidence/task.h"

static string_list load_names(struct arena *arena, const struct soak_method *method)
{
    string_list names = {0};
    for (int load = 0; load < SOAK_LOADS; load++)
        if (method->loads[load])
            VEC_PUSH(arena, &names, soak_load_names[load]);
    return names;
}

static const char *describe(struct arena *arena, const struct contract *contract)
{
    const struct soak_method *method = contract->soak;
    string_list loads = {0};
    if (method->loads[SOAK_COLLECTIVE])
        VEC_PUSH(arena, &loads,
                 arena_printf(arena, "%s of %s, in passes of %d", method->collective.op,
                              bytes_format(arena, (double)method->collective.size),
                              method->collective.iterations));
    if (method->loads[SOAK_TRAIN])
        VEC_PUSH(arena, &loads, "the training job");
    return arena_printf(
        arena,
        "%.9g s of %s; a sample every %.9g s, and of ports every %.9g s; "
        "a warm-up of %.9g s; up to %d restarts; a wait of %.9g s, and "
        "of %.9g s for a lost node",
        method->duration_s, text_join(arena, &loads, ", and as long of "),
        method->interval_s, method->port_interval_s, method->warmup_s, method->restarts,
        method->wait_s, method->rejoin_s);
}

static void add_terms(struct arena *arena, const struct contract *contract,
                      pair_list *terms)
{
    size_t number = 0;
    VEC_EACH(fault, &contract->soak->planned) {
        struct pair term = {arena_printf(arena, "soak planned %zu", ++number),
                            arena_printf(arena, "%s on %s, from %.9g s until %.9g s",
                                         fault->what,
                                         hostlist_compress(arena, &fault->nodes),
                                         fault->from_s, fault->until_s)};
        VEC_PUSH(arena, terms, term);
    }
}

static bool includes(const struct contract *contract, const char *name)
{
    VEC_EACH(profile, &contract->profiles)
        if (text_equal(profile->name, name))
            return true;
    return false;
}

static bool has_other_accelerators(const struct contract *contract)
{
    return includes(contract, "managed") && !includes(contract, "nvidia") &&
           !includes(contract, "amd");
}

static bool may_have_gpus(const struct contract *contract)
{
    return contract->cluster.gpus_per_node || contract->soak->loads[SOAK_COLLECTIVE] ||
           !contract->train.workload.on_cpu;
}

bool soak_watches_gpus(const struct contract *contract)
{
    bool loads_them =
        contract->soak->loads[SOAK_COLLECTIVE] ||
        (!contract->train.workload.command.count && !contract->train.workload.on_cpu);
    return (contract->cluster.gpus_per_node || loads_them) &&
           !has_other_accelerators(contract);
}

static int has_trait(const struct contract *contract, const char *trait)
{
    const struct soak_method *method = contract->soak;
    int load = text_index(trait, soak_load_names);
    if (text_equal(trait, "gpus"))
        return method && may_have_gpus(contract);
    if (text_equal(trait, "fabric"))
        return contract->cluster.nodes.count > 1;
    return load < 0 ? -1 : method && method->loads[load];
}

/* A limit is meant for each load that has such a figure. */
static void add_defaults(struct contract *contract, struct gate *gate)
{
    static const char *const of_train[] = {"soak.throughput", "soak.checkpoints",
                                           "soak.checkpoint_growth", NULL};
    struct arena *arena = &contract->arena;
    /* AMD's driver has no Xids, and its older firmware does not tell of throttling. */
    bool is_nvidias = text_equal(gate->metric, "soak.xid") ||
                      text_equal(gate->metric, "soak.throttled");
    if (text_equal(gate->workload, "soak.gpus") &&
        (!soak_watches_gpus(contract) || (is_nvidias && includes(contract, "amd"))))
        gate->optional = true;
    if (!metric_find(gate->metric) || gate_term(gate, "load"))
        return;
    string_list loads = text_equal(gate->metric, "soak.busbw")
                            ? TASK_WORDS(arena, soak_load_names[SOAK_COLLECTIVE])
                        : text_index(gate->metric, of_train) >= 0
                            ? TASK_WORDS(arena, soak_load_names[SOAK_TRAIN])
                            : load_names(arena, contract->soak);
    VEC_PUSH(arena, &gate->where,
             (struct term){"load", TERM_VALUES, loads, .is_default = true});
}

static struct gate node_gate(struct contract *contract, const char *id,
                             const char *metric)
{
    struct gate gate = gate_new(id, metric, "soak");
    gate.each = EACH_NODE;
    add_defaults(contract, &gate);
    return gate;
}

/* What our sampler cannot see, the provider must answer for. */
static void derive_statement(struct contract *contract)
{
    struct gate gate =
        node_gate(contract, "soak-accelerators", "soak.accelerator_check");
    gate_allow(&contract->arena, &gate, "passed");
    gate.class = CLASS_COVERAGE;
    gate.attestable = true;
    gate.owner = "provider";
    contract_put_gate(contract, &gate);
}

static void derive_gates(struct contract *contract)
{
    const struct soak_method *method = contract->soak;
    struct gate gate = node_gate(contract, "soak-duration", "soak.duration");
    bool is_hours = (int64_t)method->duration_s % 3600 == 0;
    gate.min = (struct quantity){method->duration_s / (is_hours ? 3600 : 1),
                                 unit_find(is_hours ? "h" : "s")};
    contract_put_gate(contract, &gate);
    /* A gap is as a rule our own trouble, and no fault of the cluster. */
    gate = node_gate(contract, "soak-gaps", "soak.gap");
    gate.max = (struct quantity){method->gaps_s, unit_find("s")};
    gate.critical = false;
    contract_put_gate(contract, &gate);
    if (method->bit_error_rate > 0) {
        gate = node_gate(contract, "soak-bit-errors", "soak.bit_error_rate");
        gate.max = (struct quantity){method->bit_error_rate, unit_find("ratio")};
        contract_put_gate(contract, &gate);
    }
    if (method->loads[SOAK_COLLECTIVE] && cluster_needs_rdma(&contract->cluster)) {
        gate = gate_new("soak-transport", "soak.busbw", "soak");
        gate.min = (struct quantity){0, unit_find("GB/s")};
        gate.transport = "rdma";
        add_defaults(contract, &gate);
        contract_put_gate(contract, &gate);
    }
    if (has_other_accelerators(contract))
        derive_statement(contract);
}

const struct method_section method_soak = {STAGE_SOAK,
                                           SOAK_PROFILE,
                                           soak_read,
                                           describe,
                                           has_trait,
                                           add_defaults,
                                           derive_gates,
                                           .narrows_own_gates = true,
                                           .add_terms = add_terms};
