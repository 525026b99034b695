/* SPDX-License-Identifier: Apache-2.0 */
/* What the simulated probes share. Their text is our own, and needs no escaping. */
#pragma once

#include "sim/program.h"
#include "tools/nvidia/state.h"

struct sim_capture {
    struct sim_call *call;
    const struct sim_node *node;
    struct buffer *out;
};

/* Print one observation. Single quotes in the format stand for double ones. */
void sim_observe(struct sim_capture *capture, const char *format, ...)
    PRINTF_LIKE(2, 3);
/* `more` are further members, each after a comma. */
struct sim_capture sim_begin(struct sim_call *call, struct sim_answer *answer,
                             const char *probe, int version, const char *more);
/* What follows the name of an option, such as "--size="; or NULL. */
const char *sim_option(const struct sim_call *call, const char *name);
/* An option that is a time, such as "90s" or "90". */
double sim_option_seconds(const struct sim_call *call, const char *name,
                          double fallback);
/* The seconds since the soak began. */
double sim_soak_now(const struct sim_call *call);

struct sim_uuid {
    char text[48];
};
struct sim_uuid sim_gpu_uuid(const struct sim_cluster *cluster,
                             const struct sim_node *node, int gpu);
/* NVML's reasons for a GPU's clock. */
unsigned sim_clock_events(const struct sim_gpu *gpu, bool is_loaded);

/* Each GPU shares a PCIe switch with the NIC of its rail. Its buses count up from this.
 */
int sim_root_bus(int gpu);
enum { SIM_GPU_BUS = 3, SIM_NIC_BUS = 4 };

/* A port's error counters as members of `files`, each name after `folder`. */
const char *sim_port_counters(struct arena *arena, const struct sim_call *call,
                              int rail, const char *folder);

/* The parts of an inventory. */
void sim_capture_pci(struct sim_capture *capture);
void sim_capture_gpus(struct sim_capture *capture);
