/* SPDX-License-Identifier: Apache-2.0 */
/* The fake NCCL's log, in the forms of the real one's. */

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fake_nccl.h"

__attribute__((format(printf, 2, 3))) static void say(const char *subsystem,
                                                      const char *format, ...)
{
    const char *level = getenv("NCCL_DEBUG"), *chosen = getenv("NCCL_DEBUG_SUBSYS");
    char text[256];
    va_list args;
    if (!level || strcmp(level, "INFO") != 0 || !chosen || !strstr(chosen, subsystem))
        return;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    printf("fake:%d:%d [0] NCCL INFO %s\n", getpid(), getpid(), text);
}

static bool uses_sockets(void)
{
    return fake_is_listed("FAKE_SOCKET_NODES") || getenv("NCCL_HOSTID");
}

void fake_log_start(nccl_comm comm)
{
    for (char **entry = environ; *entry; entry++)
        if (!strncmp(*entry, "NCCL_", 5) && strncmp(*entry, "NCCL_DEBUG", 10) != 0)
            say("ENV", "%.*s set by environment to %s", (int)strcspn(*entry, "="),
                *entry, strchr(*entry, '=') + 1);
    say("INIT", "NCCL version 2.27.7+cuda12.8");
    say("INIT", "Using network %s", uses_sockets() ? "Socket" : "IB");
    say("INIT", "NVLS multicast support is %savailable on dev 0",
        fake_setting("FAKE_NVLS", 0) ? "" : "not ");
    if (getenv("NCCL_COLLNET_ENABLE"))
        say("INIT",
            "1 nodes which is less than CollNet node threshold 2, disabling CollNet");
    for (long i = 0; i < fake_setting("FAKE_CHATTER", 0); i++)
        say("INIT", "comm %p rank %d chatter %ld", (void *)comm, comm->rank, i);
}

/* The ranks of a node are children of one process. */
static bool is_on_this_node(int pid)
{
    char path[64], text[256] = "";
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    FILE *file = fopen(path, "r");
    const char *state =
        file && fgets(text, sizeof text, file) ? strrchr(text, ')') : NULL;
    if (file)
        fclose(file);
    return state && strtol(state + strlen(") S "), NULL, 10) == getppid();
}

static void log_channels(nccl_comm comm)
{
    int next = (comm->rank + 1) % comm->ranks;
    const char *path = getenv("FAKE_NETWORK");
    path = uses_sockets() ? "NET/Socket/0" : path ? path : "NET/IB/0/GDRDMA";
    bool is_inside =
        !getenv("NCCL_HOSTID") && is_on_this_node(comm->fabric->pids[next]);
    for (int channel = 0; channel < 2; channel++)
        say("INIT", "Channel %02d/0 : %d[0] -> %d[0] %svia %s", channel, comm->rank,
            next, is_inside ? "" : "[send] ", is_inside ? "P2P/CUMEM" : path);
}

/* Like the real one, it connects at the first call. */
void fake_log_call(nccl_comm comm, const char *function, size_t bytes)
{
    const char *forced = getenv("NCCL_ALGO");
    if (!comm->is_connected)
        log_channels(comm);
    comm->is_connected = true;
    if (function && comm->rank == 0)
        say("TUNING", "%s: %zu Bytes -> Algo %s proto SIMPLE channel{Lo..Hi}={0..1}",
            function, bytes,
            forced && strcasestr(forced, "tree")      ? "TREE"
            : !forced && fake_setting("FAKE_NVLS", 0) ? "NVLS"
                                                      : "RING");
}
