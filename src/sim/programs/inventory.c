/* SPDX-License-Identifier: Apache-2.0 */
/* `shakedown probe node --raw`, as a simulated node answers it. */

#include <math.h>

#include "base/clock.h"
#include "base/json.h"
#include "sim/program.h"

enum { CAPTURE_VERSION = 1, TAKES_US = 600000, PCI_DEVICES = 412 };

/* NVML's own numbers. */
enum {
    GPU_IS_LOST = 15,
    EVENT_IDLE = 0x1,
    EVENT_HARDWARE_SLOWDOWN = 0x8,
    EVENT_POWER_BRAKE = 0x80
};

#define MIB 1048576.0

static const int gpu_buses[SIM_GPUS] = {0x18, 0x2a, 0x3a, 0x5d, 0x9a, 0xab, 0xba, 0xdb};

struct capture {
    struct sim_call *call;
    struct buffer *out;
    struct arena arena;
};

struct nvml_answer {
    const char *key, *text;
    double number; /* if there is no text */
};

static void print(struct capture *capture, json_t *observation)
{
    json_add_line(capture->out, observation);
    buffer_putc(capture->out, '\n');
    json_decref(observation);
}

static void print_file(struct capture *capture, const char *folder, const char *name,
                       const char *text)
{
    print(capture, json_pack("{ss+ ss}", "file", folder, name, "text", text));
}

static void print_host(struct capture *capture)
{
    static const char *const files[][2] = {
        {"proc/cpuinfo", "processor\t: 0\nvendor_id\t: GenuineIntel\n"
                         "model name\t: Intel(R) Xeon(R) Platinum 8480C"},
        {"proc/meminfo", "MemTotal:       2113412344 kB\nSwapTotal:             0 kB"},
        {"proc/sys/kernel/osrelease", "5.15.0-131-generic"},
        {"etc/os-release", "PRETTY_NAME=\"Ubuntu 22.04.5 LTS\"\nID=ubuntu"},
        {"sys/devices/system/cpu/online", "0-223"},
        {"sys/devices/system/node/online", "0-1"},
        {"sys/class/net/eth0/operstate", "up"},
        {"sys/class/net/eth0/speed", "100000"},
        {"sys/class/net/eth0/mtu", "9000"}};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        print_file(capture, "/", files[i][0], files[i][1]);
}

static void print_rdma(struct capture *capture)
{
    const char *devices[SIM_RAILS];
    for (int rail = 0; rail < SIM_RAILS; rail++) {
        devices[rail] =
            arena_printf(&capture->arena, "/sys/class/infiniband/mlx5_%d/", rail);
        print_file(capture, devices[rail], "fw_ver", "28.39.3560");
    }
    for (int rail = 0; rail < SIM_RAILS; rail++) {
        double gbps = capture->call->node->ports[rail].gbps;
        print_file(capture, devices[rail], "ports/1/state",
                   gbps > 0 ? "4: ACTIVE" : "1: DOWN");
        print_file(capture, devices[rail], "ports/1/rate",
                   gbps > 0 ? arena_printf(&capture->arena, "%.0f Gb/sec (%.0fX NDR)",
                                           gbps, 4 * gbps / SIM_PORT_GBPS)
                            : "10 Gb/sec (4X SDR)");
        print_file(capture, devices[rail], "ports/1/link_layer", "InfiniBand");
    }
}

/* Linux keeps the entry of a GPU that has fallen off the bus. */
static void print_pci(struct capture *capture)
{
    for (int gpu = 0; gpu < SIM_GPUS; gpu++) {
        const char *folder = arena_printf(
            &capture->arena, "/sys/bus/pci/devices/0000:%02x:00.0/", gpu_buses[gpu]);
        print_file(capture, folder, "class", "0x030200");
        print_file(capture, folder, "device", "0x2330");
    }
    print(capture, json_pack("{ss si}", "listed", "/sys/bus/pci/devices", "number",
                             PCI_DEVICES));
}

/* `gpu` is -1 for an answer about the whole node. */
static void print_nvml(struct capture *capture, int gpu, struct nvml_answer answer)
{
    json_t *json = json_pack("{ss}", "nvml", answer.key);
    if (gpu >= 0)
        json_put_number(json, "gpu", gpu);
    if (gpu >= 0 && capture->call->node->gpus[gpu].lost) {
        json_put_text(json, "error", "GPU is lost");
        json_put_number(json, "code", GPU_IS_LOST);
    } else if (answer.text) {
        json_put_text(json, "text", answer.text);
    } else {
        json_put_number(json, "number", answer.number);
    }
    print(capture, json);
}

static const char *make_uuid(struct arena *arena, struct sim_random *identity)
{
    unsigned long long high = sim_random_bits(identity),
                       low = sim_random_bits(identity);
    return arena_printf(arena, "GPU-%08llx-%04llx-%04llx-%04llx-%012llx", high >> 32,
                        high >> 16 & 0xffff, high & 0xffff, low >> 48,
                        low & 0xffffffffffff);
}

static void print_gpu(struct capture *capture, int index)
{
    struct arena *arena = &capture->arena;
    struct sim_call *call = capture->call;
    const struct sim_gpu *gpu = &call->node->gpus[index];
    int number = call->node->index * SIM_GPUS + index;
    struct sim_random identity =
        sim_random_for(call->cluster->seed, "gpu", (uint64_t)number);
    const char *uuid = make_uuid(arena, &identity);
    /* A few corrected errors are no fault, and must not be taken for one. */
    int corrected = sim_random_below(&identity, 50) == 0;
    double celsius = round(32 * sim_random_noise(&call->random, 0.08));
    double milliwatts = round(72000 * sim_random_noise(&call->random, 0.04));
    const struct nvml_answer answers[] = {
        {"name", "NVIDIA H100 80GB HBM3"},
        {"uuid", uuid},
        {"serial", arena_printf(arena, "16500000%05d", number)},
        {"vbios", "96.00.99.00.01"},
        {"bus_id", arena_printf(arena, "00000000:%02X:00.0", gpu_buses[index])},
        {"memory_total", NULL, 81559 * MIB},
        {"memory_used", NULL, MIB},
        {"bar1_total", NULL, 131072 * MIB},
        {"persistence", NULL, 1},
        {"mig", NULL, 0},
        {"ecc", NULL, 1},
        {"ecc_corrected", NULL, corrected},
        {"ecc_uncorrected", NULL, gpu->ecc_uncorrected},
        {"remap_pending", NULL, gpu->remap_pending},
        {"remap_failed", NULL, 0},
        {"temperature", NULL, celsius},
        {"power", NULL, milliwatts},
        {"power_limit", NULL, 700000},
        {"clock_max", NULL, 1980},
        {"memory_clock_max", NULL, 2619},
        {"clock_events", NULL,
         gpu->power_brake ? EVENT_IDLE | EVENT_HARDWARE_SLOWDOWN | EVENT_POWER_BRAKE
                          : EVENT_IDLE},
        {"pcie_generation", NULL, 5},
        {"pcie_generation_max", NULL, 5},
        {"pcie_width", NULL, gpu->pcie_width},
        {"pcie_width_max", NULL, SIM_PCIE_LANES}};
    for (size_t i = 0; i < COUNT_OF(answers); i++)
        print_nvml(capture, index, answers[i]);
}

static void print_gpus(struct capture *capture)
{
    const struct nvml_answer answers[] = {
        {"start", "/usr/lib/x86_64-linux-gnu/libnvidia-ml.so.1"},
        {"driver", capture->call->node->driver},
        {"cuda", NULL, 12080},
        {"count", NULL, SIM_GPUS}};
    for (size_t i = 0; i < COUNT_OF(answers); i++)
        print_nvml(capture, -1, answers[i]);
    for (int gpu = 0; gpu < SIM_GPUS; gpu++)
        print_gpu(capture, gpu);
}

static void take_inventory(struct sim_call *call, struct sim_answer *answer)
{
    struct capture capture = {call, &answer->out};
    print(&capture, json_pack("{ss si ss ss ss}", "shakedown", "inventory", "version",
                              CAPTURE_VERSION, "time", clock_format(call->time_us).text,
                              "host", call->node->name, "architecture", "x86_64"));
    print_host(&capture);
    print_rdma(&capture);
    print_pci(&capture);
    if (!call->node->hangs) {
        print_gpus(&capture);
        print(&capture, json_pack("{ss}", "end", "inventory"));
    }
    answer->prints_us = (int64_t)(TAKES_US * sim_random_noise(&call->random, 0.05));
    answer->ends_us = call->node->hangs ? SIM_NEVER : answer->prints_us;
    arena_release(&capture.arena);
}

const struct sim_program sim_inventory = {
    .words = (const char *const[]){TASK_SELF, "probe", "node", "--raw", NULL},
    .answer = take_inventory,
};
