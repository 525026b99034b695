/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/inference/outlet.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* About 200 MiB of requests. Waiting for room then shows as lag, and as blindness. */
enum { MOST_WAITING = 100000 };

struct outlet {
    FILE *out;
    pthread_t writer;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    json_t *waiting;
    bool is_closing;
    int problem; /* the errno of the first write that failed */
};

/* NULL once there is no more. */
static json_t *take_lines(struct outlet *outlet)
{
    json_t *lines = NULL;
    pthread_mutex_lock(&outlet->lock);
    while (!json_array_size(outlet->waiting) && !outlet->is_closing)
        pthread_cond_wait(&outlet->changed, &outlet->lock);
    if (json_array_size(outlet->waiting)) {
        lines = outlet->waiting;
        outlet->waiting = memory_required(json_array());
    }
    pthread_mutex_unlock(&outlet->lock);
    pthread_cond_broadcast(&outlet->changed);
    return lines;
}

static void *write_lines(void *context)
{
    struct outlet *outlet = context;
    for (json_t *lines; (lines = take_lines(outlet)); json_decref(lines)) {
        for (size_t i = 0; i < json_array_size(lines); i++)
            json_print(outlet->out, json_incref(json_array_get(lines, i)));
        if ((fflush(outlet->out) == 0 && !ferror(outlet->out)) || outlet->problem)
            continue;
        outlet->problem = errno ? errno : EIO;
        kill(getpid(), SIGTERM); /* traffic that nobody records must not go on */
    }
    return NULL;
}

static void release(struct outlet *outlet)
{
    json_decref(outlet->waiting);
    free(outlet);
}

struct outlet *outlet_open(FILE *out, struct error *err)
{
    struct outlet *outlet = memory_required(malloc(sizeof *outlet));
    *outlet = (struct outlet){out, .lock = PTHREAD_MUTEX_INITIALIZER,
                              .changed = PTHREAD_COND_INITIALIZER,
                              .waiting = memory_required(json_array())};
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int problem = pthread_create(&outlet->writer, NULL, write_lines, outlet);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!problem)
        return outlet;
    error_format(err, "no thread can be started: %s", strerror(problem));
    release(outlet);
    return NULL;
}

void outlet_put(struct outlet *outlet, json_t *line)
{
    pthread_mutex_lock(&outlet->lock);
    while (json_array_size(outlet->waiting) >= MOST_WAITING)
        pthread_cond_wait(&outlet->changed, &outlet->lock);
    json_array_append_new(outlet->waiting, line);
    pthread_mutex_unlock(&outlet->lock);
    pthread_cond_broadcast(&outlet->changed);
}

bool outlet_close(struct outlet *outlet)
{
    pthread_mutex_lock(&outlet->lock);
    outlet->is_closing = true;
    pthread_mutex_unlock(&outlet->lock);
    pthread_cond_broadcast(&outlet->changed);
    pthread_join(outlet->writer, NULL);
    int problem = outlet->problem;
    release(outlet);
    errno = problem;
    return !problem;
}
