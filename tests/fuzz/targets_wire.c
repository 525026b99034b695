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

#define ADDRESS "n1"
enum { FIRST_SPARE_FD = 3, SPARE_FDS = 64 };

/* A line that starts with @ travels as it is, with a right checksum. The others are the
 * bytes of messages, and travel in frames. */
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
    bool was_open[SPARE_FDS];
    for (int fd = FIRST_SPARE_FD; fd < SPARE_FDS; fd++)
        was_open[fd] = fcntl(fd, F_GETFD) >= 0;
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
    for (int fd = FIRST_SPARE_FD; fd < SPARE_FDS; fd++)
        if (!was_open[fd])
            close(fd);
    buffer_release(&stream);
}

/* A fleet of one node, which has been asked to start two members. */
void fuzz_controller(struct buffer *input)
{
    struct site site = {.launcher = &(struct launcher){.is_shared = true}};
    struct fleet fleet = {.site = &site, .arena = &site.arena};
    struct channel channel = {.users = 1};
    struct peer peer = {.node = ADDRESS,
                        .state = PEER_CONNECTING,
                        .channel = &channel,
                        .link.address = ADDRESS};
    struct member member = {0};
    struct execution executions[] = {{&member, .output_limit = 64},
                                     {&member, .is_streamed = true}};
    struct buffer stream = {0}, answer = {0};
    VEC_PUSH(fleet.arena, &fleet.images,
             (struct agent_image){"x86_64", .digest = {"ours"}});
    map_put(fleet.arena, &fleet.by_address, ADDRESS, &peer);
    for (size_t i = 0; i < COUNT_OF(executions); i++)
        peer_start(&fleet, &peer, &executions[i]);
    frame_lines(input, &stream);
    const char *at = stream.data, *line;
    while ((line = line_reader_next(&channel.readers[0], &at, &stream.length))) {
        peer_take_line(&fleet, &channel, line);
        link_write_frames(&peer.link, &answer, false);
    }
    fuzz_require(executions[0].result.out.length + executions[0].result.err.length <=
                     64,
                 "output keeps to its limit");
    for (size_t i = 0; i < COUNT_OF(executions); i++)
        process_result_release(&executions[i].result);
    link_reset(&peer.link);
    buffer_release(&stream);
    buffer_release(&answer);
    arena_release(&site.arena);
}
