/* SPDX-License-Identifier: Apache-2.0 */
/* The sampler: a thread for each thing that is watched, since any of them may hang. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "probes/inventory/capture.h"
#include "tools/telemetry/columns.h"

enum { UNKNOWN = -1, NO_GPU = -1, MOST_GPUS = 128, SECOND_US = 1000000 };

struct watcher {
    const char *what;
    int gpu; /* whose rows it prints, or NO_GPU */
    int64_t interval_us;
    void (*sample)(struct watcher *watcher);
    void (*close)(struct watcher *watcher); /* optional; once all have ended */
    void *context;

    struct sampler *sampler;
    /* Its arena is released after each sample; `kept` lasts. */
    struct capture capture;
    struct arena kept;
    bool is_last; /* this sample */
    char complaint[200];
    pthread_t thread;
    atomic_llong steps; /* odd during a sample */
    atomic_bool is_done;

    /* The main thread's own. */
    long long seen_steps;
    int64_t stalled_us, blank_us;
    bool is_hung;
};

struct sampler {
    FILE *out;
    const char *root;
    int64_t began_us, interval_us, port_interval_us;
    pthread_mutex_t lock;
    pthread_cond_t stop;
    bool is_stopping;
    struct watcher watchers[MOST_GPUS + 4];
    atomic_size_t count;
    atomic_bool nvml_shows_xids, kernel_shows_xids;
};

/* watcher.c. Start a copy of `watcher`, of which the first six members are set. */
void watcher_start(struct sampler *sampler, const struct watcher *watcher);
/* For events, which should not wait for the next sample. */
int64_t watcher_event_interval(const struct sampler *sampler);

/* rows.c. Any thread may print. Times are taken there, so that they never go back. */
void row_clear(int64_t *values, size_t count);
/* Add to a value that may be UNKNOWN so far. An UNKNOWN amount adds nothing. */
void row_add(int64_t *value, int64_t amount);
void row_print(struct sampler *sampler, char kind, size_t part, const int64_t *values,
               size_t count);
/* These release `fields`. An event has a time. */
void row_print_fact(struct sampler *sampler, const char *kind, json_t *fields);
void row_print_event(struct sampler *sampler, const char *kind, json_t *fields);
void row_print_trouble(struct sampler *sampler, int gpu, const char *text);
/* Print trouble unless it is the watcher's last one over again. NULL: all is well. */
void watcher_complain(struct watcher *watcher, const char *text);
/* The whole number that a file starts with, or UNKNOWN. */
int64_t peek_count(struct capture *capture, const char *folder, const char *name);

/* Keeps a flood of one kind of event from filling the evidence. Zeroed at first. */
struct ration {
    struct arena arena;
    struct map counts;
    int64_t began_us;
};
bool ration_allows(struct ration *ration, uint64_t kind);

/* Each starts its watchers. */
bool watch_amd_gpus(struct sampler *sampler); /* false if there are none */
void watch_nvidia_gpus(struct sampler *sampler);
void watch_ports(struct sampler *sampler);
void watch_host(struct sampler *sampler);
void watch_kernel_log(struct sampler *sampler);
