/* SPDX-License-Identifier: Apache-2.0 */
#include "peers.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/process.h"
#include "base/text.h"
#include "fuzz.h"
#include "probes/mail.h"
#include "probes/tcp/tcp.h"

enum { MOST_PEERS = 10, MOST_FDS = 1024, HEARD_BYTES = 1 << 16 };
enum { PATIENCE_POLLS = 50, LONGEST_PAUSE_POLLS = 2000, POLL_US = 1000 };
/* After the script; but a lobby takes a whole second for a stall of its own. */
enum { IDLE_POLL_MS = 900 };
enum { FIRST_PID = 1 << 30 }; /* above any that Linux gives */

struct scripted_peer {
    struct buffer said, heard;
    bool is_gone, is_blocking;
};

static _Thread_local struct talk {
    struct arena arena;
    const char *script; /* its next line; NULL while there are no peers */
    long waited;        /* polls, on that line */
    struct scripted_peer peers[MOST_PEERS], *by_fd[MOST_FDS];
    int count, listener;
    pid_t unreaped; /* the last command */
    struct endpoint bound;
    int64_t now_us;
} talk;

void peers_begin(const char *script)
{
    talk = (struct talk){.script = script, .listener = -1, .now_us = 1000000000};
}

void peers_end(void)
{
    for (int i = 0; i < MOST_PEERS; i++) {
        buffer_release(&talk.peers[i].said);
        buffer_release(&talk.peers[i].heard);
    }
    arena_release(&talk.arena);
    talk.script = NULL;
}

bool peers_are_on(void)
{
    return talk.script;
}

struct timespec peers_time(void)
{
    return (struct timespec){talk.now_us / 1000000, talk.now_us % 1000000 * 1000};
}

static struct scripted_peer *peer_of(int fd)
{
    return fd >= 0 && fd < MOST_FDS ? talk.by_fd[fd] : NULL;
}

static struct scripted_peer *process_of(pid_t pid)
{
    int number = abs(pid) - FIRST_PID;
    return number >= 0 && number < talk.count ? &talk.peers[number] : NULL;
}

static int open_blank(const char *path)
{
    int fd = open(path, O_RDONLY);
    fuzz_require(fd >= 0 && fd < MOST_FDS, "a probe closes what it opens");
    talk.by_fd[fd] = NULL;
    return fd;
}

static int attach(int fd)
{
    if (talk.count < MOST_PEERS) {
        talk.by_fd[fd] = &talk.peers[talk.count++];
        return 0;
    }
    errno = EAGAIN;
    return -1;
}

int peers_open_file(const char *path)
{
    int fd = open_blank(path);
    if (attach(fd) == 0)
        return fd;
    close(fd);
    return -1;
}

int peers_open(void)
{
    return peers_open_file("/dev/null");
}

const char *peers_heard(int peer)
{
    return buffer_text(&talk.peers[peer].heard);
}

/* The kernel is a peer that needs no call. */
int peers_socket(int domain)
{
    int fd = domain == AF_NETLINK ? peers_open() : open_blank("/dev/null");
    if (peer_of(fd))
        peer_of(fd)->is_blocking = true;
    return fd;
}

bool peers_kill(pid_t pid)
{
    struct scripted_peer *peer = process_of(pid);
    if (peer)
        peer->is_gone = true;
    return peer;
}

static void say(struct buffer *said, char sign, const char *text)
{
    if (sign == '=') {
        for (; text[0] && text[1]; text += 2)
            buffer_putc(said, (char)strtol((char[]){text[0], text[1], 0}, NULL, 16));
        return;
    }
    text = text_replace(&talk.arena, text, "$T",
                        arena_printf(&talk.arena, "%.6f", (double)talk.now_us / 1e6));
    text = text_replace(&talk.arena, text, "$N", "\n");
    if (sign == '#')
        buffer_add(said, &(uint32_t){htonl((uint32_t)strlen(text))}, sizeof(uint32_t));
    buffer_printf(said, "%s%s", text, sign == ' ' ? "\n" : "");
}

static bool has_heard(struct scripted_peer *peer, const char *word)
{
    const char *all = buffer_text(&peer->heard),
               *at = memmem(all, peer->heard.length, word, strlen(word));
    if (at)
        buffer_drop_front(&peer->heard, (size_t)(at - all) + strlen(word));
    return at;
}

/* Returns whether the script has moved on by a line. */
static bool step(void)
{
    const char *line = talk.script, *end = strchrnul(line, '\n');
    for (int i = 0; !*line && i < MOST_PEERS; i++)
        talk.peers[i].is_gone = true;
    if (char_is_digit(*line) && end - line >= 2) {
        struct scripted_peer *peer = &talk.peers[*line - '0'];
        const char *text =
            arena_strndup(&talk.arena, line + 2, (size_t)(end - line) - 2);
        long waited = talk.waited++;
        if (line[1] == '?' && waited < PATIENCE_POLLS && !has_heard(peer, text))
            return false;
        if (line[1] == '~' && waited < LONGEST_PAUSE_POLLS &&
            waited < strtol(text, NULL, 10))
            return false;
        if (strchr(" +#=", line[1]) && !peer->is_gone)
            say(&peer->said, line[1], text);
        peer->is_gone |= line[1] == '!';
    }
    talk.waited = 0;
    talk.script = end + (*end != '\0');
    return *line;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
int __real_poll(struct pollfd *watched, nfds_t count, int timeout_ms);

static int count_ready(struct pollfd *watched, nfds_t count)
{
    int ready = 0;
    for (struct pollfd *one = watched; one < watched + count; one++) {
        const struct scripted_peer *peer = peer_of(one->fd);
        int events = 0;
        if (peer)
            events = POLLOUT | (peer->said.length || peer->is_gone ? POLLIN : 0);
        else if (one->fd >= 0 && one->fd == talk.listener)
            events = talk.count < MOST_PEERS && talk.peers[talk.count].said.length
                         ? POLLIN
                         : 0;
        else if (one->fd >= 0 && __real_poll(one, 1, 0) > 0)
            events = one->revents;
        one->revents = (short)(events & (one->events | POLLHUP));
        ready += one->revents != 0;
    }
    return ready;
}

WRAP(int, poll, struct pollfd *watched, nfds_t count, int timeout_ms)
{
    if (!talk.script)
        return __real_poll(watched, count, timeout_ms);
    bool has_moved;
    int ready;
    do {
        has_moved = count && step();
        ready = count ? count_ready(watched, count) : 0;
    } while (has_moved && !ready);
    if (!*talk.script && timeout_ms < IDLE_POLL_MS)
        timeout_ms = IDLE_POLL_MS;
    talk.now_us += ready || timeout_ms <= 0 ? POLL_US : timeout_ms * 1000LL;
    return ready;
}

WRAP(int, usleep, useconds_t us)
{
    if (!talk.script)
        return __real_usleep(us);
    talk.now_us += us;
    return 0;
}

WRAP(ssize_t, recv, int fd, void *data, size_t room, int flags)
{
    if (!talk.script)
        return __real_recv(fd, data, room, flags);
    struct scripted_peer *peer = peer_of(fd);
    while (peer && peer->is_blocking && !peer->said.length && step())
        continue;
    if (!peer || !peer->said.length) {
        errno = EAGAIN;
        return !peer || peer->is_gone ? 0 : -1;
    }
    size_t length = peer->said.length < room ? peer->said.length : room;
    memcpy(data, peer->said.data, length);
    buffer_drop_front(&peer->said, length);
    return (ssize_t)length;
}

WRAP(ssize_t, send, int fd, const void *data, size_t length, int flags)
{
    if (!talk.script)
        return __real_send(fd, data, length, flags);
    struct scripted_peer *peer = peer_of(fd);
    if (peer && peer->heard.length < HEARD_BYTES)
        buffer_add(&peer->heard, data, length < HEARD_BYTES ? length : HEARD_BYTES);
    return (ssize_t)length;
}

WRAP(int, bind, int fd, const struct sockaddr *address, socklen_t length)
{
    if (!talk.script)
        return __real_bind(fd, address, length);
    memcpy(&talk.bound.any, address, talk.bound.length = length);
    return 0;
}

WRAP(int, getsockname, int fd, struct sockaddr *address, socklen_t *length)
{
    if (!talk.script)
        return __real_getsockname(fd, address, length);
    memcpy(address, &talk.bound.any, *length = talk.bound.length);
    return *length ? 0 : -1;
}

WRAP(int, listen, int fd, int backlog)
{
    talk.listener = fd;
    return talk.script ? 0 : __real_listen(fd, backlog);
}

WRAP(int, accept4, int fd, struct sockaddr *address, socklen_t *length, int flags)
{
    return talk.script ? peers_open() : __real_accept4(fd, address, length, flags);
}

WRAP(int, connect, int fd, const struct sockaddr *address, socklen_t length)
{
    return talk.script ? attach(fd) : __real_connect(fd, address, length);
}

WRAP(int, tcp_resolve, struct arena *arena, const char *name, int64_t wait_ms,
     string_list *addresses, struct error *err)
{
    (void)arena, (void)wait_ms, (void)addresses;
    return error_set(err, "%s is not looked up", name);
}

WRAP(int, mail_fork, struct mail *mail)
{
    if (!talk.script)
        return __real_mail_fork(mail);
    *mail = (struct mail){.fd = peers_open()};
    return mail->fd < 0 ? -1 : FIRST_PID + talk.count - 1;
}

WRAP(int, mail_fork_apart, struct mail *mail)
{
    return __wrap_mail_fork(mail);
}

/* A command prints the case, and has ended already. */
WRAP(int, process_spawn, const struct process_request *request, int pipes[2])
{
    if (!talk.script || talk.count == MOST_PEERS)
        return __real_process_spawn(request, pipes);
    pipes[0] = open_blank(INPUT);
    pipes[1] = open_blank("/dev/null");
    fuzz_require(request->argv[0], "a command has a name");
    talk.peers[talk.count].is_gone = true;
    return talk.unreaped = FIRST_PID + talk.count++;
}

/* To one who waits for any child, a command ends with the script. */
WRAP(pid_t, waitpid, pid_t pid, int *status, int options)
{
    if (talk.script && pid == -1 && talk.unreaped) {
        if (*talk.script)
            return 0;
        pid = talk.unreaped;
        talk.unreaped = 0;
    }
    if (!talk.script || !process_of(pid))
        return __real_waitpid(pid, status, options);
    if (status)
        *status = 0;
    return process_of(pid)->is_gone ? pid : 0;
}

WRAP(int, waitid, idtype_t type, id_t id, siginfo_t *info, int options)
{
    if (!talk.script)
        return __real_waitid(type, id, info, options);
    info->si_pid = __wrap_waitpid((pid_t)id, NULL, WNOHANG);
    info->si_code = CLD_EXITED;
    return 0;
}

/* A signal must still end the fuzzer. */
WRAP(void, interrupt_catch, void)
{
    if (!talk.script)
        __real_interrupt_catch();
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
