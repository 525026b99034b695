/* SPDX-License-Identifier: Apache-2.0 */
/* Fuzz targets: each end of the wire. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "agent/agent.h"
#include "base/text.h"
#include "fuzz.h"
#include "launch/peer.h"
#include "peers.h"

#define ADDRESS "n1"
enum { IMAGE_BYTES = 1200 << 10 }; /* three portions */

/* A line that starts with @ travels as it is, with a right checksum. After a !, it
 * travels with none. The others are the bytes of messages, and travel in frames. */
static void frame_lines(const struct buffer *input, struct buffer *stream)
{
    struct link link = {.address = ADDRESS};
    buffer_text(stream);
    for (const char *line = input->data, *end; *line; line = end + (*end != '\0')) {
        end = strchrnul(line, '\n');
        int length = (int)(end - line);
        if (*line == '@') {
            buffer_printf(stream, "%.*s %08lx\n", length, line,
                          crc32(0, (const Bytef *)line, (uInt)length));
        } else if (*line == '!') {
            buffer_printf(stream, "%.*s\n", length - 1, line + 1);
        } else {
            buffer_printf(&link.outgoing, "%.*s\n", length, line);
            link_write_frames(&link, stream, false);
        }
    }
    link_reset(&link);
}

/* An agent leaves its descriptors and folder to the end of its process. */
void fuzz_agent(struct buffer *input)
{
    struct buffer stream = {0};
    struct error err;
    uint64_t descriptors = fuzz_open_descriptors();
    frame_lines(input, &stream);
    fuzz_put(INPUT, stream.data, stream.length);
    int out = dup(STDOUT_FILENO);
    dup2(open(INPUT, O_RDONLY), STDIN_FILENO);
    dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
    fuzz_require(
        agent_serve(&(struct agent_settings){"shakedown-agent", ADDRESS, "c", 1},
                    &err) == 0,
        "the agent serves");
    dup2(out, STDOUT_FILENO);
    fuzz_close_others(descriptors);
    buffer_release(&stream);
}

/* Each line comes through a pipe, and is answered before the next. One that starts with
 * a space is on standard error. */
static void converse(struct fleet *fleet, struct peer *peer,
                     const struct buffer *stream)
{
    struct channel *channel = peer->channel;
    struct pollfd watched[2];
    int out[2] = {-1, -1}, errors[2] = {-1, -1};
    fuzz_require(pipe2(out, O_NONBLOCK) == 0 && pipe2(errors, O_NONBLOCK) == 0,
                 "pipes can be made");
    channel->stream = out[0];
    channel->errors = errors[0];
    for (const char *at = stream->data; *at && !channel->ended;) {
        size_t length = strcspn(at, "\n") + 1;
        ssize_t written = write(*at == ' ' ? errors[1] : out[1], at, length);
        fuzz_require(written > 0, "the channel reads what it is sent");
        at += written;
        watched[0].revents = watched[1].revents = POLLIN;
        channel_read(channel, watched, peer_take_line, fleet);
        if (channel_takes_frames(channel))
            link_write_frames(&peer->link, &channel->unwritten, false);
        channel_flush(channel, watched); /* announces an image */
        channel_flush(channel, watched);
    }
    VEC_EACH(upload, &channel->uploads) {
        fuzz_require(upload->sent <= upload->allowed, "no portion is sent unasked");
        printf("%zu bytes sent\n", upload->sent);
    }
    printf("it said: %s\n", channel->said);
    channel_end(channel, 0);
    close(out[1]);
    close(errors[1]);
}

/* A fleet of one node, which has been asked to start two members. Its stream is a
 * shared one unless the case asks for a portion. */
void fuzz_controller(struct buffer *input)
{
    static char image[IMAGE_BYTES];
    struct site site = {.launcher = &(struct launcher){
                            .is_shared = !strstr(input->data, BOOTSTRAP_MORE)}};
    struct fleet fleet = {.site = &site, .arena = &site.arena};
    struct channel channel = {.users = 1};
    struct peer peer = {.node = ADDRESS,
                        .state = PEER_CONNECTING,
                        .channel = &channel,
                        .link.address = ADDRESS};
    struct member member = {0};
    struct execution executions[] = {{&member, .output_limit = 64},
                                     {&member, .is_streamed = true}};
    struct buffer stream = {0};
    VEC_PUSH(fleet.arena, &fleet.images,
             (struct agent_image){"x86_64", {image, sizeof image}, {"ours"}});
    map_put(fleet.arena, &fleet.by_address, ADDRESS, &peer);
    for (size_t i = 0; i < COUNT_OF(executions); i++)
        peer_start(&fleet, &peer, &executions[i]);
    frame_lines(input, &stream);
    peers_begin("");
    converse(&fleet, &peer, &stream);
    peers_end();
    fuzz_require(executions[0].result.out.length + executions[0].result.err.length <=
                     64,
                 "output keeps to its limit");
    for (size_t i = 0; i < COUNT_OF(executions); i++)
        process_result_release(&executions[i].result);
    link_reset(&peer.link);
    buffer_release(&stream);
    arena_release(&site.arena);
}
