/* SPDX-License-Identifier: Apache-2.0 */
#include "contract/profiles.h"

#include <string.h>

#include "base/text.h"

const char *profile_builtin(const char *name, struct error *err)
{
    struct nearest nearest = {.word = name};
    for (const struct profile_text *profile = builtin_profiles; profile->name;
         profile++) {
        if (strcmp(profile->name, name) == 0)
            return profile->text;
        nearest_offer(&nearest, profile->name);
    }
    error_format(
        err,
        "unknown profile '%s'; the nearest is '%s' (`shakedown explain` lists them)",
        name, nearest.best);
    return NULL;
}

bool profile_is_path(const char *name)
{
    return strchr(name, '/') || text_ends(name, ".yaml") || text_ends(name, ".yml");
}
