/* SPDX-License-Identifier: Apache-2.0 */
#include "report/sections/symptoms.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

#define REPLACE_GPU "Drain the node and have the GPU diagnosed or replaced"
#define RESEAT "Reseat the card or its riser, and check the slot's settings"
#define CABLE "Check the port's cable, transceiver and switch port"
#define COOLING "Check the node's cooling and power supply"
#define ALIGN "Bring the node to the agreed version or setting"
#define NVLINK "Check the node's GPU links, NVSwitches and fabric manager"

/* The first that fits counts. */
static const struct {
    const char *metrics;
    struct symptom symptom;
    bool is_any_difference; /* the phrase also fits a node that only differs */
} known[] = {
    {"gpu.count", {"the number of GPUs is wrong", "Find the missing GPU on the bus"}},
    {"gpu.pci_count",
     {"the number of GPUs is wrong", "Find the missing GPU on the bus"}},
    {"gpu.ecc_uncorrected*", {"uncorrectable memory errors", REPLACE_GPU}},
    {"gpu.remap_pending",
     {"a memory repair is waiting for a reset", "Drain the node and reset the GPU"}},
    {"gpu.remap_failed", {"a memory repair failed", REPLACE_GPU}},
    {"burn.wrong", {"wrong results under load", REPLACE_GPU}},
    {"vram.wrong", {"GPU memory returns wrong data", REPLACE_GPU}},
    {"copy.wrong", {"copies corrupt data", REPLACE_GPU}},
    {"collective.wrong", {"collectives return wrong data"}},
    {"gpu.slowdown", {"slowed by heat or power", COOLING}},
    {"burn.slowdown", {"slowed by heat or power under load", COOLING}},
    {"burn.temperature", {"too hot under load", COOLING}},
    {"burn.rate", {"computes too slowly", COOLING}},
    {"pcie.downgraded", {"a PCIe link runs below its capacity", RESEAT}},
    {"gpu.pcie_width*", {"a PCIe link runs below its capacity", RESEAT}},
    {"gpu.pcie_generation*", {"a PCIe link runs below its capacity", RESEAT}},
    {"pcie.acs_redirects",
     {"PCIe access control diverts GPU traffic",
      "Ask the platform's owner whether ACS is meant to be on"}},
    {"copy.bandwidth", {"copies are too slow"}},
    {"gpu.links_active", {"a link between GPUs is down", NVLINK}},
    {"gpu.link_*", {"a link between GPUs is degraded", NVLINK}},
    {"xid.*", {"the driver logged a GPU fault"}},
    {"port.state", {"a network port is down", CABLE}},
    {"port.active_count", {"too few network ports are up", CABLE}},
    {"gpu.nic_active_ports", {"no working network port beside the GPU", CABLE}},
    {"port.rate", {"a network port runs below its rate", CABLE}},
    {"port.errors", {"a network link counts errors", CABLE}},
    {"driver.version", {"the GPU driver's version is out of line", ALIGN}, true},
    {"kernel.version", {"the kernel's version is out of line", ALIGN}, true},
    {"host.bios", {"the BIOS version is out of line", ALIGN}, true},
    {"gpu.vbios", {"the GPU firmware is out of line", ALIGN}, true},
    {"port.firmware", {"the network card's firmware is out of line", ALIGN}, true},
    {"train.throughput", {"the job is too slow"}},
    {"train.step_time", {"the job is too slow"}},
    {"train.mfu", {"the job gets too little out of its GPUs"}},
    {"train.step_variation", {"the steps' times vary too much"}},
    {"train.scaling_efficiency", {"the job scales badly"}},
    {"train.bad_steps", {"the loss is not finite"}},
    {"train.loss_drop", {"the model does not learn"}},
    {"checkpoint.restore_time", {"a restore takes too long"}},
    {"goodput.unexplained", {"some of the job's time has no cause"}},
    {"contention.collective_kept", {"collectives lose too much beside a load"}},
    {"contention.busbw", {"collectives are too slow beside a load"}},
    {"contention.slow_iterations", {"collectives stall beside a load"}},
    {"contention.compute_kept", {"compute is too slow beside collectives"}},
    {"contention.storage_*", {"the storage is too slow beside collectives"}},
    {"soak.decline", {"the load slowed over time"}},
    {"soak.clock_decline", {"its clock fell during the soak", COOLING}},
    {"soak.straggle", {"the others came to wait for it"}},
    {"soak.ecc_creep",
     {"correctable memory errors keep coming", "Plan to replace the GPU"}},
    {"soak.memory_growth",
     {"the load's memory keeps growing",
      "Look for a leak in NCCL, the framework, the workload or its loader"}},
    {"soak.checkpoint_growth",
     {"checkpoints take longer and longer",
      "Check how full the storage is, and what else uses it"}},
    {"soak.deviation", {"the load's rate varies too much"}},
    {"soak.failed_iterations", {"the load failed or hung"}},
    {"soak.gap", {"it went unwatched for too long"}},
    {"soak.reboots", {"it rebooted under load", "Read its kernel and BMC logs"}},
    {"soak.outages", {"it stopped answering under load"}},
    {"soak.ecc_uncorrected", {"uncorrectable memory errors", REPLACE_GPU}},
    {"soak.xid", {"the driver logged a GPU fault"}},
    {"soak.throttled", {"slowed by heat or power under load", COOLING}},
    {"soak.flaps", {"a network link went down under load", CABLE}},
    {"soak.bit_error_rate", {"a network link counts errors", CABLE}},
    {"rdma.bandwidth", {"network transfers are too slow"}},
    {"collective.busbw", {"collectives are too slow"}},
};

bool symptom_is_error(const struct observation *failure)
{
    return text_equal(failure->value.text, "failed");
}

static bool is_wrong_transport(const struct gate *gate,
                               const struct observation *failure)
{
    return gate->transport && text_equal(failure->limit.text, gate->transport);
}

struct symptom symptom_of(struct draft *d, const struct gate *gate,
                          const struct observation *failure)
{
    const char *metric = failure->metric ? failure->metric : gate->metric;
    if (failure->likely && failure->likely->phrase)
        return (struct symptom){failure->likely->phrase, failure->likely->text};
    if (symptom_is_error(failure) && gate->purpose != GATE_STATEMENT)
        return (struct symptom){"a test ended in an error"};
    if (is_wrong_transport(gate, failure))
        return (struct symptom){SAY(d, "traffic goes over %s, not %s",
                                    failure->value.text, gate->transport)};
    if (!metric)
        return (struct symptom){
            SAY(d, "not met: %s", gate->statement ? gate->statement : gate->id)};
    if (gate->has_spread)
        return (struct symptom){SAY(d, "%s varies too much", metric)};
    if (text_equal(metric, "collective.busbw") &&
        labels_integer(failure->labels, "nodes", 0) == 1)
        return (struct symptom){"collectives inside the node are too slow"};
    bool is_comparison = gate->same || gate_is_drift(gate);
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (metric_matches(known[i].metrics, metric) &&
            (!is_comparison || known[i].is_any_difference))
            return known[i].symptom;
    if (is_comparison)
        return (struct symptom){SAY(d, "%s differs between nodes", metric), ALIGN};
    return (struct symptom){SAY(d, "%s is not as agreed", metric)};
}

unsigned symptom_line(struct draft *d, const struct gate *gate,
                      const struct observation *failure)
{
    if (!is_wrong_transport(gate, failure) || !failure->labels)
        return failure->line;
    string_list hosts = labels_hosts(d->arena, failure->labels);
    unsigned line = 0;
    VEC_EACH(finding, &d->verdict->findings)
        if (finding->line > line && finding->line < failure->line && finding->part &&
            text_starts(finding->text, "its NCCL used sockets") &&
            text_equal(finding->file, failure->file) && list_has(&hosts, finding->part))
            line = finding->line;
    return line ? line : failure->line;
}

const char *symptom_value(struct draft *d, const struct observation *failure)
{
    enum { FEWEST_DIGITS = 4, MOST_DIGITS = 6 };
    const char *text = failure->value.text;
    if (!text || !failure->value.is_number || !failure->limit.is_number ||
        !strstr(failure->limit.text, "at "))
        return text;
    size_t length = number_length(text), whole = strcspn(text, ".");
    double shown, rounded, value = failure->value.number, limit = failure->limit.number;
    /* The limit is itself rounded, to MOST_DIGITS. */
    if (whole >= length || fabs(value - limit) <= 1e-4 * fabs(limit) ||
        !number_parse(arena_strndup(d->arena, text, length), &shown) || shown == 0)
        return text;
    for (size_t digits = whole > FEWEST_DIGITS ? whole : FEWEST_DIGITS;
         digits <= MOST_DIGITS; digits++) {
        struct number_text number = number_format(shown, (int)digits);
        if (number_parse(number.text, &rounded) &&
            fabs(value * (rounded / shown - 1)) < fabs(value - limit) / 2)
            return SAY(d, "%s%s", number.text, text + length);
    }
    return text;
}

const char *symptom_figures(struct draft *d, const struct gate *gate,
                            const struct observation *failure)
{
    if ((symptom_is_error(failure) || !failure->metric) && failure->cause)
        return failure->cause;
    const char *counter = failure->where ? labels_get(failure->where, "counter") : NULL;
    const char *name = is_wrong_transport(gate, failure) ? "the transport"
                       : counter                         ? counter
                       : failure->metric                 ? failure->metric
                                                         : "the result";
    const char *note = failure->job ? labels_get(failure->labels, "note") : NULL,
               *part = failure->job ? labels_get(failure->labels, "part") : NULL;
    return SAY(d, "%s%s is %s%s (required: %s)", name,
               part ? SAY(d, " (%s)", part) : "", symptom_value(d, failure),
               note ? SAY(d, ": %s", note) : "", failure->limit.text);
}

const char *symptom_part(struct draft *d, const struct observation *failure)
{
    const char *gpu = failure->where ? labels_get(failure->where, "gpu") : NULL,
               *device = failure->where ? labels_get(failure->where, "device") : NULL;
    /* A mount is the whole node's. */
    bool is_of_rank =
        failure->likely && text_equal(failure->likely->layer, "hardware") &&
        text_equal(labels_get(failure->labels, "node"), failure->likely->node);
    const char *rank = is_of_rank ? labels_get(failure->labels, "rank") : NULL;
    return gpu      ? SAY(d, " GPU %s", gpu)
           : device ? SAY(d, " %s", device)
           : rank   ? SAY(d, " rank %s", rank)
                    : "";
}
