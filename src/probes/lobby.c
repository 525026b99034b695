/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/lobby.h"

#include <sys/resource.h>

#include "base/clock.h"

enum { WATCHED_CALLERS = 64, SPARE_FILES = TCP_DOOR_WATCHES + 32 };
enum { FIRST_PAUSE_MS = 100, LONGEST_PAUSE_MS = 5000, STALL_US = 1000000 };

void lobby_prepare(struct lobby *lobby, size_t seats, int version)
{
    *lobby = (struct lobby){
        .version = version, .count = seats, .pumped_us = clock_steady_us()};
    lobby->seats = ARENA_ARRAY(&lobby->arena, struct lobby_seat, seats);
    lobby->watched = ARENA_ARRAY(&lobby->arena, struct pollfd,
                                 seats + TCP_DOOR_WATCHES + WATCHED_CALLERS);
}

void lobby_reserve(struct lobby *lobby, size_t seat, struct mail *mail)
{
    *mail = (struct mail){.fd = -1};
    lobby->seats[seat].mail = mail;
}

int lobby_open(struct lobby *lobby, FILE *out, const char *bind, struct error *err)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    if (files.rlim_max < lobby->count + SPARE_FILES)
        return error_set(err, "%zu nodes need %zu open files, and `ulimit -Hn` is %llu",
                         lobby->count, lobby->count + SPARE_FILES,
                         (unsigned long long)files.rlim_max);
    return tcp_door_open(&lobby->door, out, bind, err);
}

void lobby_add(struct lobby *lobby, const struct mail *caller)
{
    VEC_PUSH(&lobby->arena, &lobby->callers, *caller);
}

bool lobby_expects_more(const struct lobby *lobby)
{
    return lobby->seated < lobby->count &&
           (lobby->door.is_open || lobby->callers.count);
}

/* Callers beyond those that are watched are heard after each wait all the same. */
static void await_news(struct lobby *lobby, int wait_ms)
{
    struct pollfd *door = lobby->watched + lobby->count;
    size_t count = lobby->count + TCP_DOOR_WATCHES;
    for (size_t i = 0; i < lobby->count; i++)
        lobby->watched[i] = mail_watched(lobby->seats[i].mail);
    tcp_door_watch(&lobby->door, door);
    for (size_t i = 0; i < lobby->callers.count && i < WATCHED_CALLERS; i++)
        lobby->watched[count++] = mail_watched(&lobby->callers.items[i]);
    poll(lobby->watched, count, wait_ms);
    for (int fd; (fd = tcp_door_admit(&lobby->door, door)) >= 0;)
        lobby_add(lobby, &(struct mail){.fd = fd});
    VEC_EACH(caller, &lobby->callers)
        mail_pump(caller);
}

/* Returns NULL, or why not. */
static const char *take_seat(struct lobby *lobby, const json_t *hello)
{
    int64_t position = json_get_integer(hello, "position", -1);
    if (json_get_integer(hello, "version", 0) != lobby->version)
        return "it is of another release";
    if (position < 0 || position >= (int64_t)lobby->count)
        return "its hosts have no such position";
    if (lobby->seats[position].is_taken)
        return "another node has that position";
    lobby->seats[position].is_taken = true;
    if (++lobby->seated == lobby->count)
        tcp_door_close(&lobby->door);
    return NULL;
}

/* The first words of the next caller that gets a seat, or NULL. */
static json_t *admit_next(struct lobby *lobby, struct mail *mail)
{
    for (size_t i = 0; i < lobby->callers.count;) {
        struct mail *caller = &lobby->callers.items[i];
        json_t *hello = mail_take(caller);
        if (!hello && caller->fd >= 0) {
            i++;
            continue;
        }
        *mail = *caller;
        *caller = lobby->callers.items[--lobby->callers.count];
        const char *refusal = take_seat(lobby, hello);
        if (!refusal)
            return hello;
        mail_send(mail, json_pack("{ss}", "refused", refusal));
        mail_release(mail);
        json_decref(hello);
    }
    return NULL;
}

static void hear_seat(struct lobby *lobby, size_t seat, const struct lobby_ears *ears,
                      void *hub)
{
    struct mail *mail = lobby->seats[seat].mail;
    if (mail_pump(mail))
        lobby->seats[seat].heard_us = clock_steady_us();
    for (json_t *message; (message = mail_take(mail)); json_decref(message))
        if (ears->hear)
            ears->hear(hub, seat, message);
    if (mail->fd < 0 && ears->lose)
        ears->lose(hub, seat);
}

static void forgive_stall(struct lobby *lobby)
{
    int64_t now_us = clock_steady_us(), away_us = now_us - lobby->pumped_us;
    lobby->pumped_us = now_us;
    lobby->stall_us = away_us > STALL_US ? away_us : 0;
    for (size_t i = 0; i < lobby->count && lobby->stall_us; i++)
        lobby->seats[i].heard_us = now_us;
}

void lobby_pump(struct lobby *lobby, int wait_ms, const struct lobby_ears *ears,
                void *hub)
{
    struct mail mail;
    await_news(lobby, wait_ms);
    for (size_t i = 0; i < lobby->count; i++)
        if (lobby->watched[i].revents)
            hear_seat(lobby, i, ears, hub);
    for (json_t *hello; (hello = admit_next(lobby, &mail)); json_decref(hello)) {
        size_t seat = (size_t)json_get_integer(hello, "position", 0);
        *lobby->seats[seat].mail = mail;
        lobby->seats[seat].heard_us = clock_steady_us();
        if (ears->greet)
            ears->greet(hub, seat, hello);
        hear_seat(lobby, seat, ears, hub);
    }
    forgive_stall(lobby);
}

int64_t lobby_silence_us(const struct lobby *lobby, size_t seat)
{
    return lobby->pumped_us - lobby->seats[seat].heard_us;
}

void lobby_release(struct lobby *lobby)
{
    tcp_door_close(&lobby->door);
    VEC_EACH(caller, &lobby->callers)
        mail_release(caller);
    arena_release(&lobby->arena);
}

int lobby_reach(const struct probe_request *request, int64_t attempt_ms,
                int64_t patience_ms, struct mail *mail, struct error *err)
{
    int64_t until_us = clock_steady_us() + patience_ms * 1000;
    for (int pause_ms = FIRST_PAUSE_MS;; pause_ms *= 2) {
        struct stream stream = {-1, attempt_ms};
        if (tcp_call(request, &stream, err) == 0) {
            mail->fd = stream.fd;
            return 0;
        }
        if (clock_steady_us() >= until_us)
            return -1;
        if (pause_ms == FIRST_PAUSE_MS)
            fprintf(stderr, "shakedown: %s; trying again\n", err->text);
        pause_ms = pause_ms < LONGEST_PAUSE_MS ? pause_ms : LONGEST_PAUSE_MS;
        poll(NULL, 0, pause_ms);
    }
}
