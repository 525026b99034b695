/* SPDX-License-Identifier: Apache-2.0
 * The transport of a job, from the lines of NCCL's log that the probe kept. */
#include "base/text.h"
#include "tools/nccl/channels.h"
#include "tools/train/stream.h"

void transport_note(struct train_stream *stream, struct life_events *kept, int rank,
                    const char *text)
{
    const char *host = stream_host(stream, rank);
    if (!host || !text)
        return;
    struct nccl_channels *channels = map_get(&kept->channels, host);
    if (!channels) {
        channels = ARENA_NEW(stream->arena, struct nccl_channels);
        map_put(stream->arena, &kept->channels, host, channels);
    }
    nccl_channels_read(stream->arena, channels, text);
}

/* Sockets on one node are enough, but any other transport must show on every node, in
 * every launch that did a step. */
const char *transport_of_job(const struct train_stream *stream)
{
    const char *found = NULL;
    bool has_gap = false;
    for (size_t i = 0; stream->plan && i < stream->lives.count; i++) {
        const struct train_life *life = &stream->job.lives.items[i];
        size_t nodes = (size_t)life->nodes;
        for (size_t at = 0; at < nodes && at < stream->hosts.count; at++) {
            const struct nccl_channels *channels =
                map_get(&stream->lives.items[i].channels, stream->hosts.items[at]);
            const char *own =
                channels ? nccl_channels_transport(channels, nodes) : NULL;
            if (life->steps.count == 0)
                continue;
            if (text_equal(own, "socket"))
                return own;
            has_gap |= !own && life->ranks > 1;
            found = own && !text_equal(found, "rdma") ? own : found;
        }
    }
    return has_gap ? NULL : found;
}
