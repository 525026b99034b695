/* SPDX-License-Identifier: Apache-2.0
 * A soak over time, in a size that does not depend on its length. */
#pragma once

#include <stdint.h>

#include "base/arena.h"

/* All series of a course share their bins. When time outruns them, pairs are merged. */
enum { COURSE_BINS = 128 };

/* A level is the mean of a bin's samples, and a count how much a counter rose in it.
 * NAN where there was no sample. */
struct soak_series {
    float bins[COURSE_BINS];
};

enum gpu_series {
    GPU_CLOCK,       /* levels, under load and after the warm-up */
    GPU_TEMPERATURE, /* C */
    GPU_POWER,       /* W */
    GPU_THROTTLED,   /* % of samples, by heat or a brake */
    GPU_MEMORY,      /* MiB */
    GPU_CORRECTED,   /* counts, at any time */
    GPU_LINK_ERRORS,
    GPU_SERIES
};
enum port_series {
    PORT_RATE,    /* levels: Mb/s of the link */
    PORT_TRAFFIC, /* Mb/s sent */
    PORT_ERRORS,  /* counts, bit errors among them */
    PORT_WAITS,
    PORT_RESENT,
    PORT_FLAPS,
    PORT_SERIES
};
enum node_series {
    NODE_MEMORY,     /* levels: MiB of the load's largest process */
    NODE_ALL_MEMORY, /* MiB of all its processes */
    NODE_LAST,       /* % of the passes or steps in which the others waited for it */
    NODE_SERIES
};

struct course_gpu {
    int index;
    struct soak_series series[GPU_SERIES];
};
struct course_port {
    const char *name;
    struct soak_series series[PORT_SERIES];
};
struct course_node {
    const char *name;
    struct soak_series series[NODE_SERIES];
    VEC(struct course_gpu *) gpus;
    VEC(struct course_port *) ports;
};

/* Something that happened between two times, in seconds since the soak began. */
struct course_event {
    const char *metric; /* that counts it, such as soak.flaps or soak.gap */
    double from_s, until_s;
    const char *node, *port, *text; /* may be NULL */
    int gpu;                        /* or -1 */
    bool is_planned;
};

/* One launch of the load. Memory starts anew with each. */
struct course_life {
    double from_s, until_s;
};

struct soak_course {
    const char *load;
    int64_t began_us; /* since 1970 */
    double bin_s;
    size_t bins; /* in use */
    struct soak_series rate,
        checkpoint_s; /* levels: GB/s or tokens/s; seconds of a save */
    VEC(struct course_node) nodes;
    VEC(struct course_life) lives;
    VEC(struct course_event) events; /* a part's first few */
};
