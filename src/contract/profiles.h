/* SPDX-License-Identifier: Apache-2.0 */
/* The profiles that are built into the executable, from profiles/. */
#pragma once

#include "contract/contract.h"

/* Generated at build time; ends with a NULL name. */
extern const struct profile_text builtin_profiles[];

/* Fails naming the nearest. */
const char *profile_builtin(const char *name, struct error *err);
/* Whether a name is a path to a user's own profile. */
bool profile_is_path(const char *name);
