/* SPDX-License-Identifier: Apache-2.0 */
/* A thread that samples one thing on schedule. */

#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "probes/telemetry/sampler.h"

/* Turns that were missed are dropped. Returns whether the sampler is stopping. */
static bool await_turn(const struct watcher *watcher)
{
    struct sampler *sampler = watcher->sampler;
    int64_t wait_us = watcher->interval_us -
                      (clock_steady_us() - sampler->began_us) % watcher->interval_us;
    struct timespec due;
    clock_gettime(CLOCK_MONOTONIC, &due);
    wait_us += due.tv_nsec / 1000 + 1;
    due =
        (struct timespec){due.tv_sec + wait_us / SECOND_US, wait_us % SECOND_US * 1000};
    pthread_mutex_lock(&sampler->lock);
    while (!sampler->is_stopping &&
           pthread_cond_timedwait(&sampler->stop, &sampler->lock, &due) == 0)
        continue;
    bool is_stopping = sampler->is_stopping;
    pthread_mutex_unlock(&sampler->lock);
    return is_stopping;
}

static void *run(void *context)
{
    struct watcher *watcher = context;
    for (;; watcher->is_last = await_turn(watcher)) {
        watcher->steps++;
        watcher->sample(watcher);
        arena_release(&watcher->capture.arena);
        watcher->steps++;
        if (watcher->is_last)
            break;
    }
    watcher->is_done = true;
    return NULL;
}

void watcher_start(struct sampler *sampler, const struct watcher *watcher)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_mutex_lock(&sampler->lock);
    struct watcher *own = &sampler->watchers[sampler->count];
    *own = *watcher;
    own->sampler = sampler;
    own->capture.root = sampler->root;
    int cause = pthread_create(&own->thread, NULL, run, own);
    sampler->count += cause == 0;
    pthread_mutex_unlock(&sampler->lock);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!cause)
        return;
    char text[200];
    snprintf(text, sizeof text, "no thread can be started for %s: %s", watcher->what,
             strerror(cause));
    row_print_trouble(sampler, watcher->gpu, text);
}

int64_t watcher_event_interval(const struct sampler *sampler)
{
    return sampler->interval_us < SECOND_US ? sampler->interval_us : SECOND_US;
}
