/* SPDX-License-Identifier: Apache-2.0
 * What the files of the section on the soak share. */
#pragma once

#include "report/sections/figures/services.h"

/* soak_timeline.c; `figures` are those of one run. */
void soak_add_timeline(struct showcase *s, const char *load,
                       const service_list *figures);
