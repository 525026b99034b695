/* SPDX-License-Identifier: Apache-2.0 */
/* Asks the kernel for its interfaces, routes and queues, which needs no privilege. */

#include <linux/if.h>
#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/text.h"
#include "probes/telemetry/interfaces.h"

enum { REPLY_BYTES = 1 << 16 };

struct bytes {
    const char *data;
    size_t length;
};

struct dump {
    struct arena *arena;
    interface_list *list;
};

/* Copy out a value that may be unaligned, or shorter in an older kernel. */
static void unpack(void *value, size_t size, struct bytes from)
{
    memset(value, 0, size);
    if (from.data)
        memcpy(value, from.data, from.length < size ? from.length : size);
}

static struct bytes skip(struct bytes all, size_t length)
{
    length = NLMSG_ALIGN(length);
    return all.data && length < all.length
               ? (struct bytes){all.data + length, all.length - length}
               : (struct bytes){0};
}

static struct bytes attribute(struct bytes all, unsigned type)
{
    for (struct rtattr head; all.length >= sizeof head; all = skip(all, head.rta_len)) {
        unpack(&head, sizeof head, all);
        if (head.rta_len < sizeof head || head.rta_len > all.length)
            break;
        if ((head.rta_type & NLA_TYPE_MASK) == type)
            return skip((struct bytes){all.data, head.rta_len}, sizeof head);
    }
    return (struct bytes){0};
}

static int64_t number(struct bytes all, unsigned type)
{
    struct bytes found = attribute(all, type);
    uint32_t value;
    unpack(&value, sizeof value, found);
    return found.data ? (int64_t)value : UNKNOWN;
}

static const char *word(struct arena *arena, struct bytes all, unsigned type)
{
    struct bytes found = attribute(all, type);
    return found.data
               ? arena_strndup(arena, found.data, strnlen(found.data, found.length))
               : "";
}

static void take_link(struct dump *dump, struct bytes body)
{
    struct ifinfomsg link;
    struct rtnl_link_stats64 stats;
    struct bytes all = skip(body, sizeof link), counts = attribute(all, IFLA_STATS64);
    unpack(&link, sizeof link, body);
    unpack(&stats, sizeof stats, counts);
    /* Interfaces that are made in software have a kind, and so has IPoIB. */
    const char *kind = word(dump->arena, attribute(all, IFLA_LINKINFO), IFLA_INFO_KIND);
    struct interface interface = {word(dump->arena, all, IFLA_IFNAME), link.ifi_index,
                                  (link.ifi_flags & IFF_LOOPBACK) != 0,
                                  !*kind || text_equal(kind, "ipoib")};
    row_clear(interface.values, P_COLUMNS);
    interface.values[P_UP] = (link.ifi_flags & (IFF_LOWER_UP | IFF_RUNNING)) != 0;
#define STATISTIC(name) .name = counts.data ? (int64_t)stats.name : UNKNOWN
    interface_count(&interface,
                    &(struct interface_counts){
                        STATISTIC(rx_bytes), STATISTIC(tx_bytes), STATISTIC(rx_errors),
                        STATISTIC(tx_errors), STATISTIC(rx_crc_errors),
                        STATISTIC(rx_missed_errors), STATISTIC(tx_dropped),
                        .carrier_down_count = number(all, IFLA_CARRIER_DOWN_COUNT),
                        .carrier_changes = number(all, IFLA_CARRIER_CHANGES)});
#undef STATISTIC
    VEC_PUSH(dump->arena, dump->list, interface);
}

static struct interface *numbered(const struct dump *dump, int64_t index)
{
    VEC_EACH(interface, dump->list)
        if (interface->index == index)
            return interface;
    return NULL;
}

/* Every interface has a link-local route, and a pod's has one to that pod alone. */
static void take_route(struct dump *dump, struct bytes body)
{
    struct rtmsg route;
    unsigned char to[2];
    struct bytes all = skip(body, sizeof route);
    unpack(&route, sizeof route, body);
    unpack(to, sizeof to, attribute(all, RTA_DST));
    bool is_v6 = route.rtm_family == AF_INET6;
    struct interface *interface = numbered(dump, number(all, RTA_OIF));
    if (interface && route.rtm_type == RTN_UNICAST &&
        route.rtm_dst_len < (is_v6 ? 128 : 32) && !(is_v6 && to[0] >= 0xfe))
        interface->has_route = true;
}

/* A multiqueue root only adds up its children. */
static void take_queue(struct dump *dump, struct bytes body)
{
    struct tcmsg queue;
    struct tc_stats stats;
    struct bytes all = skip(body, sizeof queue);
    unpack(&queue, sizeof queue, body);
    unpack(&stats, sizeof stats, attribute(all, TCA_STATS));
    struct interface *interface = numbered(dump, queue.tcm_ifindex);
    if (interface && !text_starts(word(dump->arena, all, TCA_KIND), "mq"))
        row_add(&interface->values[P_WAITS], stats.overlimits);
}

static bool read_replies(struct dump *dump, int fd,
                         void (*take)(struct dump *, struct bytes))
{
    char *reply = arena_alloc(dump->arena, REPLY_BYTES);
    for (ssize_t length; (length = recv(fd, reply, REPLY_BYTES, 0)) > 0;) {
        struct bytes rest = {reply, (size_t)length};
        for (struct nlmsghdr head; rest.data; rest = skip(rest, head.nlmsg_len)) {
            unpack(&head, sizeof head, rest);
            if (head.nlmsg_len < sizeof head || head.nlmsg_len > rest.length ||
                head.nlmsg_type == NLMSG_ERROR)
                return false;
            if (head.nlmsg_type == NLMSG_DONE)
                return true;
            take(dump, skip((struct bytes){rest.data, head.nlmsg_len}, sizeof head));
        }
    }
    return false;
}

static bool ask(struct dump *dump, unsigned short type, size_t body_size,
                void (*take)(struct dump *, struct bytes))
{
    struct {
        struct nlmsghdr head;
        struct tcmsg body; /* the largest; all zeros ask for everything */
    } request = {{(uint32_t)NLMSG_LENGTH(body_size), type, NLM_F_REQUEST | NLM_F_DUMP}};
    int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (fd < 0)
        return false;
    bool is_whole = send(fd, &request, request.head.nlmsg_len, 0) > 0 &&
                    read_replies(dump, fd, take);
    close(fd);
    return is_whole;
}

bool interfaces_ask_kernel(struct arena *arena, interface_list *list)
{
    struct dump dump = {arena, list};
    if (!ask(&dump, RTM_GETLINK, sizeof(struct ifinfomsg), take_link))
        return false;
    ask(&dump, RTM_GETROUTE, sizeof(struct rtmsg), take_route);
    ask(&dump, RTM_GETQDISC, sizeof(struct tcmsg), take_queue);
    return true;
}
