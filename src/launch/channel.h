/* SPDX-License-Identifier: Apache-2.0 */
/* One process of a launcher, whose streams reach one agent or many. */
#pragma once

#include <poll.h>
#include <sys/types.h>

#include "evidence/wire.h"
#include "launch/bootstrap.h"

struct upload {
    const struct agent_image *image;
    size_t portion, sent;
    size_t allowed; /* 0 until it has been announced */
};

struct channel {
    pid_t pid;
    int stream, errors; /* its standard input and output; its standard error */
    struct line_reader readers[2];
    struct buffer unwritten;
    /* An image goes out when `unwritten` is empty; nothing else does until it has. */
    VEC(struct upload) uploads;
    size_t uploads_done;
    char said[400]; /* the last lines that were not ours: why it failed */
    size_t users;   /* nodes that it is the way to */
    bool ended;
};

/* Each takes two descriptors, and the usual soft limit is 1,024. */
void channel_allow_many(void);
/* One that cannot start has ended, and says why. */
struct channel *channel_open(struct arena *arena, const string_list *argv);
/* Send an image, unless it has been, waiting for BOOTSTRAP_MORE after each portion. */
void channel_offer(struct arena *arena, struct channel *channel,
                   const struct agent_image *image, size_t portion);
bool channel_takes_frames(const struct channel *channel);

/* Write what can be, and say what to poll for. */
void channel_flush(struct channel *channel, struct pollfd watched[2]);
/* Read what poll found. `take` returns whether a line was ours. */
void channel_read(struct channel *channel, const struct pollfd watched[2],
                  bool (*take)(void *context, struct channel *channel,
                               const char *line),
                  void *context);

/* Close its streams and signal it. Returns whether its process is gone. */
bool channel_end(struct channel *channel, int signal);
