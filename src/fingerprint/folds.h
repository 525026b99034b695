/* SPDX-License-Identifier: Apache-2.0 */
/* Changes that tell one story, as one line. */
#pragma once

#include "fingerprint/compare.h"

/* A line for each story among the shifts of kinds `first` to `last`; the worst figures
 * first. Unless `is_terse`, each figure has its own. */
string_list shifts_fold(struct arena *arena, const struct comparison *comparison,
                        enum shift_kind first, enum shift_kind last, bool is_terse);
