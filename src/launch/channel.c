/* SPDX-License-Identifier: Apache-2.0 */
#include "launch/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"

enum { READ_STEP = 65536 };

/* Children get the user's own limit on open files, which the inventory reports. */
static struct rlimit users_limit, raised_limit;

static void set_file_limit(struct rlimit limit)
{
    if (limit.rlim_max)
        setrlimit(RLIMIT_NOFILE, &limit);
}

void channel_allow_many(void)
{
    if (!users_limit.rlim_max && getrlimit(RLIMIT_NOFILE, &users_limit) == 0)
        raised_limit = (struct rlimit){users_limit.rlim_max, users_limit.rlim_max};
    set_file_limit(raised_limit);
}

/* posix_spawn, since forking a large controller a thousand times is slow. Its own
 * session keeps Ctrl-C for us, who then stop the agents in good order. */
static int spawn(struct channel *channel, char *const *argv, int stream, int errors)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t all;
    sigfillset(&all);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, stream, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, stream, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);
    set_file_limit(users_limit);
    int problem =
        posix_spawnp(&channel->pid, argv[0], &actions, &attributes, argv, environ);
    set_file_limit(raised_limit);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return problem;
}

struct channel *channel_open(struct arena *arena, const string_list *argv)
{
    struct channel *channel = ARENA_NEW(arena, struct channel);
    char **words = ARENA_ARRAY(arena, char *, argv->count + 1);
    int streams[2] = {-1, -1}, errors[2] = {-1, -1};
    memcpy(words, argv->items, argv->count * sizeof *words);
    int problem = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, streams) < 0 ||
                          pipe2(errors, O_CLOEXEC) < 0
                      ? errno
                      : spawn(channel, words, streams[1], errors[1]);
    close(streams[1]);
    close(errors[1]);
    channel->stream = streams[0];
    channel->errors = errors[0];
    fcntl(channel->stream, F_SETFL, O_NONBLOCK);
    fcntl(channel->errors, F_SETFL, O_NONBLOCK);
    if (problem) {
        snprintf(channel->said, sizeof channel->said, "cannot run %s: %s%s", words[0],
                 strerror(problem),
                 problem == EMFILE ? "; raise the hard limit (ulimit -Hn)" : "");
        channel->pid = 0;
        channel_end(channel, 0);
    }
    return channel;
}

void channel_offer(struct arena *arena, struct channel *channel,
                   const struct agent_image *image, size_t portion)
{
    VEC_EACH(upload, &channel->uploads)
        if (upload->image == image)
            return;
    VEC_PUSH(arena, &channel->uploads, ((struct upload){image, portion}));
}

static struct upload *current_upload(const struct channel *channel)
{
    return channel->uploads_done < channel->uploads.count
               ? &channel->uploads.items[channel->uploads_done]
               : NULL;
}

bool channel_takes_frames(const struct channel *channel)
{
    return !channel->ended && !current_upload(channel);
}

static bool can_send(const struct upload *upload)
{
    return upload && (!upload->allowed || upload->sent < upload->allowed);
}

static void send_image(struct channel *channel, struct upload *upload)
{
    const struct buffer *bytes = &upload->image->bytes;
    if (!upload->allowed) {
        bootstrap_announce(upload->image, upload->portion, &channel->unwritten);
        upload->allowed = upload->portion;
        return;
    }
    size_t end = upload->allowed < bytes->length ? upload->allowed : bytes->length;
    ssize_t written = send(channel->stream, bytes->data + upload->sent,
                           end - upload->sent, MSG_NOSIGNAL);
    upload->sent += written > 0 ? (size_t)written : 0;
    if (upload->sent == bytes->length) {
        buffer_putc(&channel->unwritten, '\n');
        channel->uploads_done++;
    }
}

void channel_flush(struct channel *channel, struct pollfd watched[2])
{
    /* A failure to write shows as the end of the stream, when it is read. */
    if (!channel->ended && buffer_flush(&channel->unwritten, channel->stream) < 0)
        buffer_cut(&channel->unwritten, 0);
    if (!channel->ended && channel->unwritten.length == 0 &&
        can_send(current_upload(channel)))
        send_image(channel, current_upload(channel));
    bool has_more = channel->unwritten.length || can_send(current_upload(channel));
    watched[0] =
        (struct pollfd){channel->stream, (short)(POLLIN | (has_more ? POLLOUT : 0)), 0};
    watched[1] = (struct pollfd){channel->errors, POLLIN, 0};
}

static bool take_request(struct channel *channel, const char *line)
{
    struct upload *upload = current_upload(channel);
    if (!upload || !upload->allowed || !text_starts(line, BOOTSTRAP_MORE))
        return false;
    upload->allowed += upload->portion;
    return true;
}

static void remember(struct channel *channel, const char *line)
{
    char joined[sizeof channel->said + WIRE_LINE_LIMIT + 2];
    int length = (int)strcspn(line = text_skip_space(line), "\r");
    if (length == 0)
        return;
    size_t total = (size_t)snprintf(joined, sizeof joined, "%s%s%.*s", channel->said,
                                    *channel->said ? " " : "", length, line);
    size_t kept = total < sizeof channel->said ? total : sizeof channel->said - 1;
    memcpy(channel->said, joined + total - kept, kept + 1);
}

/* Returns false at the end of the stream. */
static bool read_stream(struct channel *channel, int which,
                        bool (*take)(void *, struct channel *, const char *),
                        void *context)
{
    char data[READ_STEP];
    ssize_t got = read(which ? channel->errors : channel->stream, data, sizeof data);
    const char *at = data, *line;
    for (size_t left = got > 0 ? (size_t)got : 0;
         (line = line_reader_next(&channel->readers[which], &at, &left));)
        if (which || !(take_request(channel, line) || take(context, channel, line)))
            remember(channel, line);
    return got > 0 || (got < 0 && (errno == EAGAIN || errno == EINTR));
}

void channel_read(struct channel *channel, const struct pollfd watched[2],
                  bool (*take)(void *context, struct channel *channel,
                               const char *line),
                  void *context)
{
    bool is_open = channel->ended || !(watched[0].revents & ~POLLOUT) ||
                   read_stream(channel, 0, take, context);
    if (channel->errors >= 0 && (watched[1].revents || !is_open) &&
        !read_stream(channel, 1, take, context)) {
        close(channel->errors);
        channel->errors = -1;
    }
    if (!is_open)
        channel_end(channel, SIGTERM);
}

bool channel_end(struct channel *channel, int signal)
{
    if (!channel->ended) {
        close(channel->stream);
        close(channel->errors);
        buffer_release(&channel->unwritten);
    }
    channel->stream = channel->errors = -1;
    channel->ended = true;
    if (channel->pid > 0 && waitpid(channel->pid, NULL, WNOHANG) != 0)
        channel->pid = 0;
    if (channel->pid > 0 && signal)
        kill(channel->pid, signal);
    return channel->pid == 0;
}
