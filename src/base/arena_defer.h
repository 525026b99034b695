/* SPDX-License-Identifier: Apache-2.0 */
/* Lets an arena own what a library allocated. */
#pragma once

#include "base/arena.h"

/* `release` is called with `object` when the arena is released. */
void arena_defer(struct arena *arena, void (*release)(void *object), void *object);
