/* SPDX-License-Identifier: Apache-2.0
 * A node's end of a storage job: starts the workers of each step, and watches them. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "probes/storage/storage.h"
#include "probes/storage/worker.h"

enum { SECOND_US = 1000000, FIRST_LOOK_MS = 10 };
#define FOR_EVER_S 1e12

struct crew {
    struct mail *mail;
    int position;
    struct storage_job job;
    struct storage_site site;
    /* Of the step in hand: */
    struct gang gang;
    struct worker *workers;
    int count;
    int64_t began_us; /* 0 until it is told to go */
    int64_t due_us, counted_bytes;
    bool is_set, is_moving;
};

/* Workers may be stuck, so they are not waited for. */
static _Noreturn void give_up(struct crew *crew, const char *kind, const char *text)
{
    mail_send(crew->mail,
              json_pack("{ss so}", "problem", kind, "text", json_text(text)));
    mail_flush(crew->mail);
    _exit(0);
}

static const char *call_of(struct crew *crew, const struct worker *worker)
{
    int64_t index = worker->object;
    return arena_printf(
        &crew->job.arena, "%s %s%s%s", worker->call, crew->site.home,
        index < 0 ? "" : "/",
        index < 0 ? ""
                  : shelf_object(&crew->gang.work.shelf, worker->owner, index).text);
}

static void check_worker(struct crew *crew, const struct worker *worker)
{
    struct arena *arena = &crew->job.arena;
    int failure = worker->failure;
    int64_t called_us = worker->called_us;
    double wait_s = crew->job.method.wait_s;
    if (failure == STORAGE_UNSEEN)
        give_up(crew, "unseen", worker->err.text);
    if (failure)
        give_up(crew,
                failure == STORAGE_FULL      ? "full"
                : failure == STORAGE_REFUSED ? "refused"
                : worker->object < 0         ? "setup"
                                             : "error",
                arena_printf(arena, "cannot %s: %s", call_of(crew, worker),
                             worker->err.text));
    if (called_us && (double)(clock_steady_us() - called_us) > wait_s * SECOND_US)
        give_up(crew, "hung",
                arena_printf(arena, "a call to %s has not returned after %g s",
                             call_of(crew, worker), wait_s));
}

static void begin_step(struct crew *crew, const json_t *order)
{
    struct gang *gang = &crew->gang;
    int bell = gang->bell;
    *gang = (struct gang){storage_backend_of(&crew->job.method), &crew->site,
                          .position = crew->position, .bell = bell};
    if (crew->workers || !crew->site.home || !work_from_json(order, &gang->work))
        give_up(crew, "setup", "the leader's order makes no sense");
    gang->stops_at_wrong_data = crew->job.is_load;
    struct shelf *shelf = &gang->work.shelf;
    shelf->name = arena_strdup(&crew->job.arena, shelf->name);
    gang->owner = (int)(((int64_t)crew->position + gang->work.shift) %
                        (int64_t)crew->job.hosts.count);
    if (gang->work.is_sampled)
        gang->file_times =
            memory_required(calloc((size_t)shelf->files, sizeof *gang->file_times));
    sem_init(&gang->go, 0, 0);
    crew->count = shelf->threads;
    crew->workers = memory_required(aligned_alloc(
        _Alignof(struct worker), (size_t)crew->count * sizeof(struct worker)));
    crew->began_us = crew->counted_bytes = 0;
    crew->due_us = clock_steady_us() + SECOND_US;
    crew->is_set = crew->is_moving = false;
    for (int i = 0; i < crew->count; i++) {
        struct worker *worker = &crew->workers[i];
        *worker = (struct worker){.gang = gang, .index = i, .object = -1};
        int cause = pthread_create(&worker->thread, NULL, worker_main, worker);
        if (cause)
            give_up(crew, "setup",
                    arena_printf(&crew->job.arena, "cannot start %d threads: %s",
                                 crew->count, strerror(cause)));
    }
}

static void go(struct crew *crew)
{
    struct gang *gang = &crew->gang;
    crew->began_us = clock_steady_us();
    crew->due_us = crew->began_us + SECOND_US;
    gang->until_us = gang->work.seconds > 0 && gang->work.seconds < FOR_EVER_S
                         ? crew->began_us + (int64_t)(gang->work.seconds * SECOND_US)
                         : INT64_MAX;
    for (int i = 0; i < crew->count; i++)
        sem_post(&gang->go);
}

static int64_t bytes_moved(const struct crew *crew)
{
    int64_t bytes = 0;
    for (int i = 0; i < crew->count; i++)
        bytes += crew->workers[i].bytes;
    return bytes;
}

/* Seconds that passed while we were not running share the bytes. */
static void tell_seconds(struct crew *crew, int64_t seconds)
{
    for (int64_t bytes = bytes_moved(crew); seconds > 0; seconds--) {
        int64_t share = (bytes - crew->counted_bytes) / seconds;
        crew->counted_bytes += share;
        crew->due_us += SECOND_US;
        mail_send(crew->mail, json_pack("{sI}", crew->began_us ? "second" : "alive",
                                        (json_int_t)share));
    }
}

static void end_step(struct crew *crew)
{
    tell_seconds(crew, bytes_moved(crew) > crew->counted_bytes);
    mail_send(crew->mail,
              json_pack("{so}", "done",
                        gang_answer(&crew->gang, crew->workers, crew->began_us)));
    for (int i = 0; i < crew->count; i++)
        pthread_join(crew->workers[i].thread, NULL);
    free(crew->workers);
    free(crew->gang.file_times);
    crew->workers = NULL;
}

/* At once, since a commit may take longer than a stopped process is given. The workers
 * are left to the end of the process, which comes next. */
static void stop_step(struct crew *crew)
{
    crew->gang.is_stopped = true;
    if (!crew->workers)
        return;
    tell_seconds(crew, 1);
    mail_send(crew->mail,
              json_pack("{s{sI sf}}", "done", "bytes", (json_int_t)crew->counted_bytes,
                        "seconds", (double)(clock_steady_us() - crew->began_us) / 1e6));
    mail_flush(crew->mail);
    mail_await(crew->mail);
    _exit(0);
}

static void watch_step(struct crew *crew)
{
    /* Read first, so that the failure of a worker that is counted is seen. */
    int ready = crew->gang.ready, finished = crew->gang.finished;
    int64_t late_us = clock_steady_us() - crew->due_us;
    for (int i = 0; i < crew->count; i++)
        check_worker(crew, &crew->workers[i]);
    if (!crew->is_set && ready == crew->count) {
        crew->is_set = true;
        mail_send(crew->mail, json_pack("{sb}", "set", true));
    }
    if (crew->job.is_load && !crew->is_moving && bytes_moved(crew)) {
        crew->is_moving = true;
        mail_send(crew->mail, json_pack("{sb}", "moving", true));
    }
    if (late_us >= 0)
        tell_seconds(crew, 1 + late_us / SECOND_US);
    if (finished == crew->count)
        end_step(crew);
}

static void take_job(struct crew *crew, const json_t *order)
{
    struct error err;
    if (storage_job_parse(json_incref(json_object_get(order, "job")), "the job",
                          &crew->job, &err) < 0)
        give_up(crew, "setup", err.text);
    crew->site = (struct storage_site){&crew->job.method,
                                       json_copy_text(&crew->job.arena, order, "home")};
}

static void obey(struct crew *crew, const json_t *order)
{
    if (json_object_get(order, "job"))
        take_job(crew, order);
    else if (json_object_get(order, "work"))
        begin_step(crew, json_object_get(order, "work"));
    else if (json_object_get(order, "go") && crew->workers)
        go(crew);
    else if (json_object_get(order, "stop"))
        stop_step(crew);
    else
        _exit(0);
}

static int pause_ms(const struct crew *crew)
{
    if (!crew->workers)
        return -1;
    if (crew->job.is_load && !crew->is_moving)
        return FIRST_LOOK_MS;
    int64_t left_us = crew->due_us - clock_steady_us();
    return left_us > 0 ? (int)(left_us / 1000) + 1 : 0;
}

void storage_crew_serve(struct mail *mail, int position)
{
    struct crew crew = {mail, position};
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    pattern_prepare();
    if ((crew.gang.bell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) < 0)
        give_up(&crew, "setup", strerror(errno));
    while (mail->fd >= 0) {
        struct pollfd watched[] = {mail_watched(mail), {crew.gang.bell, POLLIN}};
        eventfd_t rings;
        poll(watched, COUNT_OF(watched), pause_ms(&crew));
        eventfd_read(crew.gang.bell, &rings);
        mail_pump(mail);
        for (json_t *order; (order = mail_take(mail)); json_decref(order))
            obey(&crew, order);
        if (crew.workers)
            watch_step(&crew);
    }
    _exit(0);
}

int storage_crew_start(int position, struct mail *crew)
{
    int child = mail_fork_apart(crew);
    if (child == 0)
        storage_crew_serve(crew, position);
    return child;
}
