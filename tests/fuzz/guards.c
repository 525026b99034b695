/* SPDX-License-Identifier: Apache-2.0 */
/* Keeps a target in its scratch folder. The linker sends the product's calls here. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "base/files.h"
#include "base/scratch.h"
#include "base/text.h"
#include "fuzz.h"
#include "peers.h"

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
static const char *confinement;

void guards_confine(const char *folder)
{
    confinement = folder;
}

static bool allows(bool is_harmless)
{
    if (!confinement || is_harmless)
        return true;
    errno = EACCES;
    return false;
}

static bool may_reach(const char *path)
{
    if (!confinement || !*path || text_equal(path, "/dev/null"))
        return true;
    const char *below =
        text_starts(path, confinement) ? path + strlen(confinement) : NULL;
    if (below && (!*below || *below == '/'))
        path = below + strspn(below, "/");
    return allows(!*path || path_is_inside(path));
}

/* The product makes a folder by way of all those above it. */
static bool is_above(const char *path)
{
    return confinement && text_starts(confinement, path) &&
           confinement[strlen(path)] == '/';
}

/* Input may name any file to read. That it gets one written is a fault. */
static void check_write(const char *path)
{
    fuzz_require(may_reach(path), "files are written only in the scratch folder");
}

WRAP(pid_t, fork, void)
{
    return allows(false) ? __real_fork() : -1;
}

WRAP(int, posix_spawnp, pid_t *pid, const char *file,
     const posix_spawn_file_actions_t *actions, const posix_spawnattr_t *attributes,
     char *const *argv, char *const *environment)
{
    return allows(false)
               ? __real_posix_spawnp(pid, file, actions, attributes, argv, environment)
               : EACCES;
}

/* A library's own calls, such as libcurl's, would not come through here. */
WRAP(void *, dlopen, const char *path, int flags)
{
    return __real_dlopen(allows(false) ? path : "/dev/null", flags);
}

WRAP(int, socket, int domain, int type, int protocol)
{
    if (peers_are_on())
        return peers_socket(domain);
    return allows(false) ? __real_socket(domain, type, protocol) : -1;
}

WRAP(int, kill, pid_t pid, int signal)
{
    if (peers_are_on() && peers_kill(pid))
        return 0;
    fuzz_require(!confinement, "only a process that was started is signalled");
    return __real_kill(pid, signal);
}

WRAP(int, open, const char *path, int flags, ...)
{
    va_list args;
    va_start(args, flags);
    mode_t mode = flags & O_CREAT ? va_arg(args, mode_t) : 0;
    va_end(args);
    if (flags & (O_CREAT | O_WRONLY | O_RDWR))
        check_write(path);
    return may_reach(path) ? __real_open(path, flags, mode) : -1;
}

WRAP(FILE *, fopen, const char *path, const char *mode)
{
    if (strpbrk(mode, "wa+"))
        check_write(path);
    return may_reach(path) ? __real_fopen(path, mode) : NULL;
}

WRAP(DIR *, opendir, const char *path)
{
    return may_reach(path) ? __real_opendir(path) : NULL;
}

WRAP(int, stat, const char *path, struct stat *info)
{
    return is_above(path) || may_reach(path) ? __real_stat(path, info) : -1;
}

WRAP(int, mkdir, const char *path, mode_t mode)
{
    check_write(path);
    return __real_mkdir(path, mode);
}

/* The product's has a process of its own to remove it. */
WRAP(int, scratch_make, struct scratch *scratch, struct error *err)
{
    if (!confinement)
        return __real_scratch_make(scratch, err);
    *scratch = (struct scratch){0};
    snprintf(scratch->path, sizeof scratch->path, "%s/inner-XXXXXX", confinement);
    return mkdtemp(scratch->path) ? 0 : error_set(err, "%s", strerror(errno));
}

WRAP(void, scratch_remove, struct scratch *scratch)
{
    if (confinement && *scratch->path)
        folder_remove(scratch->path);
    __real_scratch_remove(scratch);
}

/* No case needs to outlast a loss of power. */
WRAP(int, fsync, int fd)
{
    return confinement ? 0 : __real_fsync(fd);
}

/* The agent's session and a probe's secret are then 0, which a seed can name. */
WRAP(ssize_t, getrandom, void *bytes, size_t length, unsigned flags)
{
    if (!confinement)
        return __real_getrandom(bytes, length, flags);
    memset(bytes, 0, length);
    return (ssize_t)length;
}

/* It is always 2027-01-01, so that a case, and the demo for the seeds, repeat. */
WRAP(int, clock_gettime, clockid_t clock, struct timespec *now)
{
    if (clock == CLOCK_REALTIME)
        *now = (struct timespec){.tv_sec = 1798761600};
    else if (peers_are_on())
        *now = peers_time();
    else
        return __real_clock_gettime(clock, now);
    return 0;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
