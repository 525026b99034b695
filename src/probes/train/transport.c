/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/train/transport.h"

#include "tools/nccl/channels.h"

bool train_transport_is_news(struct train_transport *transport, const char *line)
{
    struct arena scratch = {0};
    struct nccl_channels alone = {0};
    nccl_channels_read(&scratch, &alone, line);
    const bool traits[TRAIN_TRANSPORT_TRAITS] = {
        alone.network,       alone.gpudirect, alone.unknown,
        alone.libfabric,     alone.inside,    alone.multi_node_nvlink,
        alone.using_sockets, alone.provider,  nccl_shows_sockets(&scratch, line)};
    arena_release(&scratch);
    size_t kind = 0;
    for (size_t i = 0; i < TRAIN_TRANSPORT_TRAITS; i++)
        kind = 2 * kind + traits[i];
    bool is_news = kind && !transport->is_seen[kind];
    transport->is_seen[kind] = true;
    return is_news;
}
