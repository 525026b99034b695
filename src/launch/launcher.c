/* SPDX-License-Identifier: Apache-2.0 */
#include "launch/launcher.h"

#include <string.h>
#include <sys/utsname.h>

#include "base/text.h"

extern const struct launcher launcher_local;

static const struct launcher *const launchers[] = {&launcher_local};

const struct launcher *launcher_find(const char *name, struct error *err)
{
    struct nearest nearest = {.word = name};
    for (size_t i = 0; i < COUNT_OF(launchers); i++) {
        if (strcmp(launchers[i]->name, name) == 0)
            return launchers[i];
        nearest_offer(&nearest, launchers[i]->name);
    }
    error_format(err, "unknown launcher '%s'; the nearest is '%s'", name, nearest.best);
    return NULL;
}

const char *launcher_own_host(struct arena *arena)
{
    struct utsname system = {0};
    return uname(&system) == 0 && *system.nodename
               ? arena_strdup(arena, system.nodename)
               : "localhost";
}
