/* SPDX-License-Identifier: Apache-2.0 */
/* Addresses: this machine's own, and those of a name. */

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "probes/tcp/tcp.h"

enum { READ_STEP = 4096 };

bool tcp_endpoint(const char *address, int port, struct endpoint *endpoint)
{
    memset(endpoint, 0, sizeof *endpoint);
    if (strchr(address, ':')) {
        endpoint->v6.sin6_family = AF_INET6;
        endpoint->v6.sin6_port = htons((uint16_t)port);
        endpoint->length = sizeof endpoint->v6;
        return inet_pton(AF_INET6, address, &endpoint->v6.sin6_addr) == 1;
    }
    endpoint->v4.sin_family = AF_INET;
    endpoint->v4.sin_port = htons((uint16_t)port);
    endpoint->length = sizeof endpoint->v4;
    return inet_pton(AF_INET, address, &endpoint->v4.sin_addr) == 1;
}

const char *tcp_address_text(struct arena *arena, const struct sockaddr *address)
{
    char text[INET6_ADDRSTRLEN];
    const void *bytes =
        address->sa_family == AF_INET
            ? (const void *)&((const struct sockaddr_in *)address)->sin_addr
            : (const void *)&((const struct sockaddr_in6 *)address)->sin6_addr;
    return inet_ntop(address->sa_family, bytes, text, sizeof text)
               ? arena_strdup(arena, text)
               : NULL;
}

/* A link-local IPv6 address means nothing without the name of an interface. */
static bool reaches_out(const char *address)
{
    return !text_starts(address, "127.") && strcmp(address, "::1") != 0 &&
           !text_starts(address, "fe80:");
}

string_list tcp_own_addresses(struct arena *arena, bool with_ipv6)
{
    string_list addresses = {0};
    struct ifaddrs *all;
    if (getifaddrs(&all) < 0)
        return addresses;
    for (int ipv6 = 0; ipv6 <= with_ipv6; ipv6++) {
        for (const struct ifaddrs *each = all; each; each = each->ifa_next) {
            if (!each->ifa_addr || !(each->ifa_flags & IFF_UP) ||
                each->ifa_addr->sa_family != (ipv6 ? AF_INET6 : AF_INET))
                continue;
            const char *address = tcp_address_text(arena, each->ifa_addr);
            if (reaches_out(address) && !list_has(&addresses, address))
                VEC_PUSH(arena, &addresses, address);
        }
    }
    freeifaddrs(all);
    return addresses;
}

/* Writes one line: addresses between commas, or "!" and why there are none. */
static _Noreturn void look_up(struct arena *arena, const char *name, int fd)
{
    struct addrinfo *all = NULL;
    string_list addresses = {0};
    int code =
        getaddrinfo(name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &all);
    for (const struct addrinfo *each = code ? NULL : all; each; each = each->ai_next) {
        const char *address = tcp_address_text(arena, each->ai_addr);
        if (address && !list_has(&addresses, address))
            VEC_PUSH(arena, &addresses, address);
    }
    const char *line =
        code ? arena_printf(arena, "!%s\n", gai_strerror(code))
             : arena_printf(arena, "%s\n", text_join(arena, &addresses, ","));
    _exit(file_write_all(fd, line, strlen(line)) < 0);
}

static char *read_until(struct arena *arena, int fd, int64_t until_us)
{
    struct buffer text = {0};
    char data[READ_STEP];
    ssize_t got;
    while (tcp_await(fd, POLLIN, until_us) && (got = read(fd, data, sizeof data)) > 0)
        buffer_add(&text, data, (size_t)got);
    return buffer_finish(&text, arena);
}

/* In a child, since getaddrinfo() takes no deadline and a dead name server holds it. */
int tcp_resolve(struct arena *arena, const char *name, int64_t wait_ms,
                string_list *addresses, struct error *err)
{
    int ends[2];
    if (pipe(ends) < 0)
        return error_set(err, "cannot ask the resolver: %s", strerror(errno));
    pid_t child = fork();
    int cause = errno;
    if (child == 0)
        look_up(arena, name, ends[1]);
    close(ends[1]);
    char *answer = read_until(arena, ends[0], clock_steady_us() + wait_ms * 1000);
    close(ends[0]);
    if (child < 0)
        return error_set(err, "cannot ask the resolver: %s", strerror(cause));
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    if (!text_ends(answer, "\n"))
        return error_set(err, "the resolver does not answer in time");
    if (*answer == '!')
        return error_set(err, "%s", text_trim(answer + 1));
    *addresses = text_split(arena, text_trim(answer), ',');
    return 0;
}
