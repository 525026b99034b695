/* SPDX-License-Identifier: Apache-2.0 */
/* What the sensors and counters of a simulated node read during a soak. */
#pragma once

#include "sim/programs/node.h"

#define SIM_GPU_COLUMNS                                                                \
    "'clock', 'memory_clock', 'temperature', 'memory_temperature', 'power', "          \
    "'throttle', 'busy', 'memory', 'ecc_corrected', 'ecc_uncorrected', 'link_errors'"
#define SIM_PORT_COLUMNS                                                               \
    "'up', 'rate', 'sent', 'received', 'flaps', 'bit_errors', 'errors', 'waits', "     \
    "'resent'"
#define SIM_HOST_COLUMNS "'memory', 'load_memory', 'load_total'"

/* A counter of harmless events that come by chance. */
struct sim_trickle {
    struct sim_random random;
    double mean_gap_s, next_s, count;
};

struct sim_gpu_sensors {
    double usual_mhz, usual_celsius;
    struct sim_wander clock, heat;
    struct sim_trickle corrected, replays;
};

struct sim_port_sensors {
    double old_flaps, old_errors, old_kb, waits_a_gb;
    struct sim_trickle symbols, resent;
};

struct sim_sensors {
    const struct sim_cluster *cluster;
    const struct sim_node *node;
    struct sim_history *history;
    struct sim_random random;
    double booted_s; /* negative, unless it has rebooted */
    double room_gain, settles_s, process_kib, ports_read_s;
    struct sim_wander memory;
    struct sim_gpu_sensors gpus[SIM_GPUS];
    struct sim_port_sensors ports[SIM_RAILS];
};

void sim_sensors_open(struct sim_sensors *sensors, struct sim_call *call, double at_s);
/* Print the rows of the GPUs and the host, or of the ports. `ms` is their stamp. */
void sim_sensors_read_gpus(struct sim_sensors *sensors, double at_s, double interval_s,
                           int64_t ms, struct buffer *out);
void sim_sensors_read_ports(struct sim_sensors *sensors, double at_s, int64_t ms,
                            struct buffer *out);
