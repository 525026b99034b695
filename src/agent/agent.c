/* SPDX-License-Identifier: Apache-2.0 */
#include "agent/agent.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "agent/child.h"
#include "agent/door.h"
#include "base/clock.h"
#include "base/decode.h"
#include "base/digest.h"
#include "base/files.h"
#include "base/text.h"

enum {
    READ_STEP = 65536,
    STOP_GRACE_US = 2000000,
    BUSY_TICK_MS = 50,
    BEATS = 6,           /* in one patience */
    SILENT_PATIENCES = 4 /* the controller may be busy judging */
};

struct agent {
    const struct agent_settings *settings;
    struct link link;
    struct line_reader reader;
    struct buffer unwritten;
    int in, out, visitor, door, signals;
    struct child *children;
    int64_t heard_us, beat_us, progress_us;
    bool quitting, making_way;
    bool evicted; /* by the scheduler, which also ends the tasks: no result of theirs */
};

static void close_streams(struct agent *agent)
{
    int *streams[] = {&agent->in, &agent->out, &agent->visitor};
    for (size_t i = 0; i < COUNT_OF(streams); i++) {
        if (*streams[i] >= 0)
            close(*streams[i]);
        *streams[i] = -1;
    }
    buffer_cut(&agent->unwritten, 0);
}

static void take_streams(struct agent *agent, int in, int out, int visitor)
{
    close_streams(agent);
    agent->in = in;
    agent->out = out;
    agent->visitor = visitor;
    agent->reader = (struct line_reader){0};
    agent->heard_us = clock_steady_us();
    agent->beat_us = 0;
    fcntl(in, F_SETFL, fcntl(in, F_GETFL) | O_NONBLOCK);
    fcntl(out, F_SETFL, fcntl(out, F_GETFL) | O_NONBLOCK);
    buffer_putc(&agent->unwritten, '\n');
    link_rewind(&agent->link);
}

static void quit(struct agent *agent)
{
    agent->quitting = true;
    for (struct child *child = agent->children; child; child = child->next)
        child_stop(child, STOP_GRACE_US);
}

static void obey(struct agent *agent, const json_t *message)
{
    const char *type = json_get_text(message, "type");
    if (text_equal(type, "start") && !agent->quitting) {
        struct child *child = child_start(message);
        child->next = agent->children;
        agent->children = child;
    } else if (text_equal(type, "stop")) {
        for (struct child *child = agent->children; child; child = child->next)
            if (child->id == json_get_integer(message, "id", -1))
                child_stop(child, STOP_GRACE_US);
    } else if (text_equal(type, "ping")) {
        link_send(&agent->link,
                  json_pack("{ss sI sI}", "type", "pong", "sent",
                            (json_int_t)json_get_integer(message, "sent", 0), "time",
                            (json_int_t)clock_now_us()),
                  NULL, 0);
    } else if (text_equal(type, "quit")) {
        quit(agent);
    }
}

/* Always reads, whatever the state of the output: on a shared stream, one agent that
 * does not would stall them all. */
static void read_input(struct agent *agent)
{
    char data[READ_STEP];
    ssize_t got = read(agent->in, data, sizeof data);
    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
        close_streams(agent);
    const char *at = data, *line, *body;
    size_t left = got > 0 ? (size_t)got : 0, length;
    while ((line = line_reader_next(&agent->reader, &at, &left))) {
        struct frame frame;
        if (!frame_parse(line, &frame) || frame.session != agent->link.session)
            continue;
        agent->heard_us = clock_steady_us();
        if (frame.received > agent->link.acknowledged)
            agent->progress_us = agent->heard_us;
        link_accept(&agent->link, &frame);
        for (json_t *message; (message = link_receive(&agent->link, &body, &length));
             json_decref(message))
            obey(agent, message);
    }
}

static void write_output(struct agent *agent)
{
    int64_t now_us = clock_steady_us(),
            interval_us = agent->settings->patience_ms * 1000 / BEATS;
    if (agent->out < 0 || agent->evicted)
        return;
    /* Frames are made only as the stream takes them. An error shows below. */
    buffer_flush(&agent->unwritten, agent->out);
    if (agent->unwritten.length == 0) {
        bool beat = now_us - agent->beat_us >= interval_us;
        if (agent->link.transmitted == agent->link.acknowledged)
            agent->progress_us = now_us;
        if (now_us - agent->progress_us > 2 * interval_us) { /* a line was garbled */
            link_rewind(&agent->link);
            agent->progress_us = now_us;
        }
        link_write_frames(&agent->link, &agent->unwritten, beat);
        agent->beat_us = agent->unwritten.length ? now_us : agent->beat_us;
    }
    if (buffer_flush(&agent->unwritten, agent->out) < 0)
        close_streams(agent);
}

static void answer_door(struct agent *agent)
{
    struct visitor visitor;
    if (!door_answer(agent->door, agent->settings->controller, &visitor))
        return;
    take_streams(agent, visitor.in, visitor.out, visitor.socket);
    if (visitor.is_ours)
        return;
    /* Its streams are not ours to use. The socket stays open until we are gone. */
    agent->visitor = -1;
    close_streams(agent);
    agent->making_way = true;
    quit(agent);
}

static void read_signals(struct agent *agent)
{
    struct signalfd_siginfo info;
    while (read(agent->signals, &info, sizeof info) == sizeof info)
        agent->evicted |= info.ssi_signo == SIGTERM || info.ssi_signo == SIGINT;
    if (agent->evicted)
        quit(agent);
}

static void wait_for_events(struct agent *agent)
{
    struct arena scratch = {0};
    VEC(struct pollfd) watched = {0};
    VEC_PUSH(&scratch, &watched, (struct pollfd){agent->in, POLLIN, 0});
    VEC_PUSH(&scratch, &watched,
             (struct pollfd){agent->quitting ? -1 : agent->door, POLLIN, 0});
    VEC_PUSH(&scratch, &watched, (struct pollfd){agent->signals, POLLIN, 0});
    VEC_PUSH(
        &scratch, &watched,
        (struct pollfd){agent->unwritten.length && !agent->evicted ? agent->out : -1,
                        POLLOUT, 0});
    for (const struct child *child = agent->children; child; child = child->next)
        for (int i = 0; i < 2; i++)
            VEC_PUSH(&scratch, &watched, (struct pollfd){child->pipes[i], POLLIN, 0});
    poll(watched.items, watched.count,
         agent->children ? BUSY_TICK_MS
                         : (int)(agent->settings->patience_ms / BEATS / 2 + 1));
    if (watched.items[0].revents)
        read_input(agent);
    if (watched.items[1].revents)
        answer_door(agent);
    if (watched.items[2].revents)
        read_signals(agent);
    arena_release(&scratch);
}

static void serve(struct agent *agent)
{
    while (!agent->quitting || agent->children) {
        write_output(agent);
        wait_for_events(agent);
        for (struct child **at = &agent->children; *at;) {
            struct child *next = (*at)->next;
            if (child_tend(*at, &agent->link))
                at = &(*at)->next;
            else
                *at = next;
        }
        /* A stream that has closed is either replaced soon, or never. */
        int64_t patience_us = agent->settings->patience_ms * 1000 *
                              (agent->in < 0 ? 1 : SILENT_PATIENCES);
        if (clock_steady_us() - agent->heard_us > patience_us)
            quit(agent);
    }
}

static void say_hello(struct agent *agent)
{
    struct utsname system = {0};
    struct buffer self = {0}, boot = {0};
    struct error ignored;
    uname(&system);
    file_read("/proc/self/exe", INPUT_LIMIT_BYTES, &self, &ignored);
    file_read("/proc/sys/kernel/random/boot_id", READ_STEP, &boot, &ignored);
    link_send(&agent->link,
              json_pack("{ss si so so so ss}", "type", "hello", "version", WIRE_VERSION,
                        "boot", json_text(buffer_text(&boot)), "host",
                        json_text(system.nodename), "architecture",
                        json_text(system.machine), "sha256",
                        digest_of(self.data, self.length).hex),
              NULL, 0);
    buffer_release(&self);
    buffer_release(&boot);
}

static int enter_folder(const char *path, char real[PATH_MAX], struct error *err)
{
    struct stat info;
    mkdir(path, 0700);
    if (lstat(path, &info) < 0 || !realpath(path, real) || chdir(real) < 0)
        return error_set(err, "cannot work in %s: %s", path, strerror(errno));
    /* It is removed at the end, so it must be one that was made for us. */
    if (!S_ISDIR(info.st_mode) || info.st_uid != geteuid() || (info.st_mode & 077) ||
        !text_starts(path_name(real), "shakedown-"))
        return error_set(err, "%s is not a private folder named shakedown-*", path);
    return 0;
}

/* Keep the streams where no child inherits them. */
static int move_stream(int fd, int null)
{
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, 3);
    dup2(null, fd);
    return moved;
}

int agent_serve(const struct agent_settings *settings, struct error *err)
{
    char folder[PATH_MAX];
    if (enter_folder(settings->folder, folder, err) < 0)
        return -1;
    if (door_knock(settings->controller) == KNOCK_SERVED)
        return 0;
    sigset_t caught;
    sigemptyset(&caught);
    static const int signals[] = {SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGPIPE};
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaddset(&caught, signals[i]);
    sigprocmask(SIG_BLOCK, &caught, NULL);
    /* Without a door, a stream that drops cannot be resumed; all else works. */
    struct agent agent = {.settings = settings,
                          .link.address = settings->address,
                          .in = -1,
                          .out = -1,
                          .visitor = -1,
                          .door = door_open(),
                          .signals = signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK)};
    if (getrandom(&agent.link.session, sizeof agent.link.session, GRND_NONBLOCK) < 0)
        agent.link.session = (uint64_t)clock_now_us() ^ (uint64_t)getpid() << 40;
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    take_streams(&agent, move_stream(STDIN_FILENO, null),
                 move_stream(STDOUT_FILENO, null), -1);
    say_hello(&agent);
    serve(&agent);
    if (!agent.making_way)
        folder_remove(folder);
    link_reset(&agent.link);
    buffer_release(&agent.unwritten);
    return 0;
}
