/* SPDX-License-Identifier: Apache-2.0 */
/* The probes `telemetry` and `aftermath`, as a simulated node answers them. */

#include <math.h>
#include <stdlib.h>

#include "sim/programs/sensors.h"

enum { VERSION = 1, READY_US = 200000 };

struct sampler {
    struct sim_sequel sequel;
    struct sim_sensors sensors;
    double began_s; /* since the soak began */
    int64_t interval_ms, port_interval_ms, gpus_due_ms, ports_due_ms, printed_ms;
};

static double soak_time(const struct sampler *sampler, int64_t ms)
{
    return sampler->began_s + (double)ms / 1e3;
}

static const struct sim_mishap *mishap_of(const struct sampler *sampler,
                                          enum sim_mishap_kind kind)
{
    return sim_soak_mishap(sampler->sensors.cluster, kind, sampler->sensors.node, -1);
}

static void tell_xid(struct sampler *sampler, int64_t until_ms, struct buffer *out)
{
    const struct sim_mishap *xid = mishap_of(sampler, SIM_XID);
    long long ms = xid ? llround(1e3 * (xid->from_s - sampler->began_s)) : -1;
    struct sim_capture capture = {.out = out};
    if (xid && ms > sampler->printed_ms && ms <= until_ms) {
        sim_observe(&capture, "'telemetry': 'xid', 't': %lld, 'part': %d, 'xid': %d",
                    ms, xid->part, SIM_SOAK_XID);
        sim_observe(&capture,
                    "'telemetry': 'kernel', 't': %lld, 'text': 'NVRM: Xid "
                    "(PCI:0000:%02x:00): %d, pid=4410, name=shakedown'",
                    ms, sim_root_bus(xid->part) + SIM_GPU_BUS, SIM_SOAK_XID);
    }
    sampler->printed_ms = until_ms;
}

static void sample(struct sampler *sampler, int64_t ms, bool is_last,
                   struct buffer *out)
{
    double at_s = soak_time(sampler, ms);
    bool is_heard = !sim_mishap_is_on(mishap_of(sampler, SIM_SILENCE), at_s);
    tell_xid(sampler, ms, out);
    if (is_last || ms >= sampler->gpus_due_ms) {
        if (is_heard)
            sim_sensors_read_gpus(&sampler->sensors, at_s,
                                  (double)sampler->interval_ms / 1e3, ms, out);
        sampler->gpus_due_ms += sampler->interval_ms;
    }
    if (is_last || ms >= sampler->ports_due_ms) {
        if (is_heard)
            sim_sensors_read_ports(&sampler->sensors, at_s, ms, out);
        sampler->ports_due_ms += sampler->port_interval_ms;
    }
}

static int64_t next_due_ms(const struct sampler *sampler)
{
    return sampler->gpus_due_ms < sampler->ports_due_ms ? sampler->gpus_due_ms
                                                        : sampler->ports_due_ms;
}

static void print_samples(struct sim_sequel *self, int64_t until_us, struct buffer *out)
{
    struct sampler *sampler = (struct sampler *)self;
    while (next_due_ms(sampler) <= until_us / 1000)
        sample(sampler, next_due_ms(sampler), false, out);
}

static void end_samples(struct sim_sequel *self, int64_t at_us, struct buffer *out)
{
    if (!out)
        return;
    sample((struct sampler *)self, at_us / 1000, true, out);
    sim_observe(&(struct sim_capture){.out = out}, "'end': 'telemetry'");
}

static void introduce_parts(struct sim_capture *capture)
{
    sim_observe(capture, "'telemetry': 'watch', 'xid': 'both'");
    for (int gpu = 0; gpu < SIM_GPUS; gpu++)
        if (!capture->node->gpus[gpu].lost)
            sim_observe(capture,
                        "'telemetry': 'gpu', 'part': %d, 'uuid': '%s', 'pci': "
                        "'0000:%02x:00.0', 'model': '" SIM_GPU_MODEL "'",
                        gpu,
                        sim_gpu_uuid(capture->call->cluster, capture->node, gpu).text,
                        sim_root_bus(gpu) + SIM_GPU_BUS);
    for (int rail = 0; rail < SIM_RAILS; rail++)
        sim_observe(capture,
                    "'telemetry': 'port', 'part': %d, 'name': 'mlx5_%d/1', 'kind': "
                    "'rdma', 'saturated': []",
                    rail, rail);
}

static int64_t interval_ms(const struct sim_call *call, const char *name,
                           double usual_s)
{
    return llround(1e3 * fmax(0.1, sim_option_seconds(call, name, usual_s)));
}

static void watch(struct sim_call *call, struct sim_answer *answer)
{
    if (call->history->began_us < 0)
        call->history->began_us = call->steady_us;
    struct sampler *sampler = memory_required(malloc(sizeof *sampler));
    *sampler = (struct sampler){{print_samples, end_samples},
                                .began_s = sim_soak_now(call),
                                .interval_ms = interval_ms(call, "--interval=", 60),
                                .port_interval_ms =
                                    interval_ms(call, "--port-interval=", 300)};
    sim_sensors_open(&sampler->sensors, call, sampler->began_s);
    struct arena arena = {0};
    struct sim_capture capture = sim_begin(
        call, answer, "telemetry", VERSION,
        arena_printf(&arena,
                     ", 'boot_id': '%s', 'uptime': %.0f, 'columns': {'g': [%s], "
                     "'p': [%s], 'h': [%s]}",
                     call->node->boot_ids[sampler->sensors.booted_s > 0],
                     sampler->began_s - sampler->sensors.booted_s, SIM_GPU_COLUMNS,
                     SIM_PORT_COLUMNS, SIM_HOST_COLUMNS));
    arena_release(&arena);
    introduce_parts(&capture);
    sample(sampler, 0, false, &answer->out);
    buffer_puts(&answer->out, "ready\n");
    answer->sequel = &sampler->sequel;
    answer->prints_us = READY_US;
    answer->ends_us = SIM_NEVER;
}

const struct sim_program sim_telemetry = {
    .words = (const char *const[]){TASK_SELF, "probe", "telemetry", NULL},
    .takes_more = true,
    .answer = watch,
};

/* It is asked only after the reboot. */
static void look_back(struct sim_call *call, struct sim_answer *answer)
{
    const struct sim_mishap *reboot = &call->cluster->soak.mishaps[SIM_REBOOT];
    struct arena arena = {0};
    struct sim_capture capture = sim_begin(
        call, answer, "aftermath", VERSION,
        arena_printf(
            &arena,
            ", 'boot_id': '%s', 'uptime': %.0f, 'old_boot_id': '%s', 'rebooted': true",
            call->node->boot_ids[1], sim_soak_now(call) - sim_soak_booted_s(reboot),
            call->node->boot_ids[0]));
    arena_release(&arena);
    sim_observe(&capture, "'source': 'journal', 'lines': []");
    sim_observe(
        &capture,
        "'source': 'pstore', 'lines': ['Kernel panic - not syncing: Fatal exception']");
    sim_observe(&capture, "'source': 'bmc', 'lines': []");
    sim_observe(&capture, "'end': 'aftermath'");
    answer->prints_us = answer->ends_us = READY_US;
}

const struct sim_program sim_aftermath = {
    .words = (const char *const[]){TASK_SELF, "probe", "aftermath", NULL},
    .takes_more = true,
    .answer = look_back,
};
