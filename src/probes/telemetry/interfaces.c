/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/telemetry/interfaces.h"

#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"

#define NET "/sys/class/net"
/* The kernel writes as many counters as there are by then, whatever room it is told. */
enum { SPARE_COUNTERS = 16384 };

/* rx_dropped is left out: it counts frames of protocols that the host does not speak.
 */
void interface_count(struct interface *interface, const struct interface_counts *counts)
{
    int64_t *values = interface->values, crc = counts->rx_crc_errors;
    values[P_SENT] = counts->tx_bytes;
    values[P_RECEIVED] = counts->rx_bytes;
    values[P_BIT_ERRORS] = crc;
    values[P_ERRORS] =
        counts->rx_errors - (crc > 0 && crc <= counts->rx_errors ? crc : 0);
    row_add(&values[P_ERRORS], counts->rx_missed_errors);
    row_add(&values[P_ERRORS], counts->tx_errors);
    row_add(&values[P_ERRORS], counts->tx_dropped);
    values[P_FLAPS] = counts->carrier_down_count;
    /* Before Linux 4.16, going down and coming up are counted together. */
    if (values[P_FLAPS] < 0 && counts->carrier_changes >= 0)
        values[P_FLAPS] = (counts->carrier_changes + (values[P_UP] == 0)) / 2;
}

struct interface interface_from_sysfs(struct capture *capture, const char *name)
{
    const char *folder = path_join(&capture->arena, NET, name),
               *routes = capture_peek(capture, "/proc/net/route");
    struct interface interface = {
        name, .is_loopback = text_equal(name, "lo"),
        .has_device = capture_has(capture, folder, "device"),
        .has_route =
            routes && strstr(routes, arena_printf(&capture->arena, "\n%s\t", name))};
    row_clear(interface.values, P_COLUMNS);
    interface.values[P_UP] = peek_count(capture, folder, "carrier") == 1;
    interface.values[P_RATE] = peek_count(capture, folder, "speed");
#define STATISTIC(name) .name = peek_count(capture, folder, "statistics/" #name)
    interface_count(
        &interface,
        &(struct interface_counts){
            STATISTIC(rx_bytes), STATISTIC(tx_bytes), STATISTIC(rx_errors),
            STATISTIC(tx_errors), STATISTIC(rx_crc_errors), STATISTIC(rx_missed_errors),
            STATISTIC(tx_dropped),
            .carrier_down_count = peek_count(capture, folder, "carrier_down_count"),
            .carrier_changes = peek_count(capture, folder, "carrier_changes")});
#undef STATISTIC
    return interface;
}

interface_list interfaces_list(struct capture *capture)
{
    interface_list list = {0};
    if (!*capture->root && interfaces_ask_kernel(&capture->arena, &list))
        return list;
    list.count = 0;
    string_list folders = capture_find(capture, NET "/*");
    VEC_EACH(folder, &folders)
        VEC_PUSH(&capture->arena, &list,
                 interface_from_sysfs(capture, path_name(*folder)));
    return list;
}

static bool ask(int fd, const struct interface *interface, void *command)
{
    struct ifreq request = {.ifr_data = command};
    snprintf(request.ifr_name, sizeof request.ifr_name, "%s", interface->name);
    return ioctl(fd, SIOCETHTOOL, &request) == 0;
}

/* The counters of all priorities together: of mlx5, of bnxt_en, and of igb and ixgbe.
 */
static bool counts_pauses(const char *name)
{
    static const char *const names[] = {"pause_ctrl_phy", "pause_frames", "pfc_frames",
                                        "flow_control_xoff", NULL};
    return (text_starts(name, "rx_") || text_starts(name, "tx_")) &&
           text_index(name + strlen("rx_"), names) >= 0;
}

static void add_pauses(struct arena *arena, int fd, struct interface *interface)
{
    struct ethtool_drvinfo driver = {.cmd = ETHTOOL_GDRVINFO};
    if (!ask(fd, interface, &driver) || !driver.n_stats)
        return;
    size_t room = (size_t)driver.n_stats + SPARE_COUNTERS;
    struct ethtool_gstrings *names =
        arena_alloc(arena, sizeof *names + room * ETH_GSTRING_LEN);
    struct ethtool_stats *counts =
        arena_alloc(arena, sizeof *counts + room * sizeof *counts->data);
    names->cmd = ETHTOOL_GSTRINGS;
    names->string_set = ETH_SS_STATS;
    counts->cmd = ETHTOOL_GSTATS;
    if (!ask(fd, interface, names) || !ask(fd, interface, counts) ||
        names->len != counts->n_stats) {
        interface->values[P_WAITS] = UNKNOWN;
        return;
    }
    for (size_t i = 0; i < names->len; i++) {
        char name[ETH_GSTRING_LEN + 1] = "";
        memcpy(name, names->data + i * ETH_GSTRING_LEN, ETH_GSTRING_LEN);
        if (counts_pauses(name))
            row_add(&interface->values[P_WAITS], (int64_t)counts->data[i]);
    }
}

void interface_ask_driver(struct arena *arena, struct interface *interface)
{
    struct ethtool_cmd link = {.cmd = ETHTOOL_GSET};
    int fd = interface->index ? socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0) : -1;
    if (fd < 0)
        return;
    uint32_t rate =
        ask(fd, interface, &link) ? (uint32_t)link.speed_hi << 16 | link.speed : 0;
    if (rate && rate != (uint32_t)SPEED_UNKNOWN)
        interface->values[P_RATE] = rate;
    if (interface->has_device)
        add_pauses(arena, fd, interface);
    close(fd);
    interface->index = 0; /* so that a second asking adds nothing */
}
