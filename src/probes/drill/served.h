/* SPDX-License-Identifier: Apache-2.0
 * The agreed inference traffic, which runs from before the fault until after it. */
#pragma once

#include "probes/drill/course.h"

/* It is watched beside `others`. */
struct subject *served_new(struct arena *arena, struct subject *others);
void served_release(struct subject *subject);
